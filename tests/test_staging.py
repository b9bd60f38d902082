"""Large copies to and from a device with its own memory."""

import pytest

import clarray as xp
from tests.support import assert_equal, random


@pytest.mark.parametrize("size", [2**21 - 1, 2**21, 5 * 2**20 + 3, 9 * 2**20 + 1])
def test_every_chunk_arrives(separate_memory, size):
    host = random(size, "int32")
    x = xp.asarray(host)
    assert_equal(x, host)
    assert_equal(x[5:], host[5:])
    assert_equal(xp.asarray(host[::-1]), host[::-1])
