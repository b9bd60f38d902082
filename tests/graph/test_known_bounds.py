"""Eager indexing does not wait where the host knows the bounds, and never trusts old ones."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clarray as xp
from clarray._runtime.queue import Queue

_TABLE = np.arange(20, dtype=np.float32).reshape(5, 4) % 7


@pytest.fixture
def reads(monkeypatch):
    made, read = [], Queue.read_settled
    monkeypatch.setattr(Queue, "read_settled", lambda *given: made.append(read(*given)))
    return made


_KNOWN = {
    "list": lambda _: [4, -5],
    "numpy": lambda _: np.array([1, 2], np.uint8),
    "uploaded": lambda _: xp.asarray([[0, -1]], dtype=xp.int32),
    "0-d": lambda _: xp.asarray(3),
    "view of arange": lambda _: xp.arange(5)[::-2],
    "argmax": lambda x: x.argmax(axis=0),
    "0-d argmin": lambda x: x[:, 1].argmin(),
    "argsort": lambda x: xp.argsort(x[:, 0]),
    "nonzero": lambda x: xp.nonzero(x)[0],
    "searchsorted": lambda x: xp.searchsorted(x[0], x[1]),
    "random": lambda _: xp.random.default_rng(0).integers(5, size=7),
}


@pytest.mark.parametrize("make", _KNOWN.values(), ids=_KNOWN)
def test_known_indices_never_wait(reads, make):
    table = xp.asarray(_TABLE)
    ids = make(table)
    reads.clear()
    results = [table[ids], table[ids], xp.take(table, ids, axis=0), table[ids, :]]
    table[ids] = 1
    assert not reads
    for result in results:
        assert_array_equal(result.get(), _TABLE[np.asarray(ids)], strict=True)


def test_other_indices_wait_once(reads):
    table, ids = xp.asarray(_TABLE), xp.arange(3) + 1
    for _ in range(3):
        table[ids]
    assert len(reads) == 1


def _set(ids):
    ids[1:2] = 5


def _through_numpy(ids):
    if ids.device.kind != "cpu":
        pytest.skip("only a CPU shares its memory")
    np.from_dlpack(ids)[1] = 5


_WRITES = {
    "element": lambda ids: ids.__setitem__(1, xp.asarray(5)),
    "in place": lambda ids: ids.__iadd__(3),
    "bytes": lambda ids: ids.view(xp.uint8).fill(1),
    "scatter": lambda ids: ids.__setitem__(ids, 5),
    "scan": lambda ids: xp.cumsum(ids + 2, out=ids),
    "fused": xp.fuse(_set),
    "compiled": xp.compile(_set),
    "closed over": lambda ids: xp.compile(lambda: _set(ids))(),
    "exported": _through_numpy,
}


@pytest.mark.parametrize("write", _WRITES.values(), ids=_WRITES)
@pytest.mark.parametrize("is_checked", [False, True])
def test_a_write_makes_the_host_look_again(write, is_checked):
    table = xp.asarray(_TABLE)
    ids = xp.eye(3, dtype=xp.float32).argmax(axis=0)
    if is_checked:
        ids = ids + 0
        table[ids]
    write(ids)
    with pytest.raises(IndexError, match="has size 5"):
        table[ids]


def test_bounds_hold_only_for_the_elements_and_the_dtype_that_they_were_found_for():
    table, ids = xp.asarray(_TABLE), xp.asarray([1, 9, 2, -1]) + 0
    for good, bad in ((ids[::2], ids[:3]), (ids[2:], ids[1:]), (ids[3:], ids[3:].view(xp.uint64))):
        table[good]
        with pytest.raises(IndexError):
            table[bad]
    with pytest.raises(IndexError):
        table[xp.arange(6)]
