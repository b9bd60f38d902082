"""Large copies to and from a device with its own memory."""

import pytest

import clarray as xp
from tests.support import assert_equal, random


@pytest.mark.parametrize("size", [2**23 - 1, 2**23, 17 * 2**20 + 3])
def test_every_chunk_arrives(separate_memory, size):
    host = random(size, "int32")
    x = xp.asarray(host)
    assert_equal(x, host)
    assert_equal(x[5:], host[5:])
    assert_equal(xp.asarray(host[::-1]), host[::-1])
