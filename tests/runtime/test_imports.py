"""Imports of overlapping host memory, which one launch must not get as overlapping buffers."""

import itertools

import numpy as np
import pytest

import clarray as xp
from clarray._runtime.queue import Queue
from tests.io.test_interchange import cpu  # noqa: F401


@pytest.fixture(autouse=True)
def _buffers_kept_apart(cpu, monkeypatch):  # noqa: F811
    def start(queue, command):
        spans = sorted((x.address, x.address + x.size) for x in {*command[1]} if x.shared)
        start_command(queue, command)
        assert all(end <= start for (_, end), (start, _) in itertools.pairwise(spans))

    start_command = Queue._start
    monkeypatch.setattr(Queue, "_start", start)


def work(lib, take, host):
    first, second, third = take(host[:600]), take(host[300:900]), take(host[601:1201])
    lib.add(first[:100], third[:100], out=second[100:200])
    lib.add(second, first, out=third)
    # Its elements are narrower, and its first only shares a cache line with the others' last.
    narrow = take(host[1201:].view(np.int8))
    third[narrow[:600] > 0] = 7
    return first @ second


@pytest.mark.parametrize("wrap", [lambda f: f, xp.fuse], ids=["plain", "fused"])
def test_imports_that_overlap_in_a_chain(wrap):
    host = np.arange(1400, dtype=np.int32) % 251
    expected = host.copy()
    total = wrap(lambda: work(xp, xp.from_dlpack, host))()
    assert int(total) == work(np, np.asarray, expected)
    np.testing.assert_array_equal(host, expected)


def test_an_import_of_an_export():
    x = xp.asarray(np.arange(1000, dtype=np.int32))
    tail = xp.from_dlpack(np.from_dlpack(x)[500:])
    xp.add(tail, tail, out=x[:500])
    assert x.tolist() == [*range(1000, 2000, 2), *range(500, 1000)]
