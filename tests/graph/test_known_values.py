"""The counts of masks and the elements that were read are kept, but never beyond a write."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clarray as xp
from clarray._runtime.queue import Queue


@pytest.fixture
def reads(monkeypatch):
    made, read = [], Queue.read_settled
    monkeypatch.setattr(Queue, "read_settled", lambda *given: made.append(read(*given)))
    return made


def _mask(size, share, seed=0):
    return np.random.default_rng(seed).random(size) < share


@pytest.mark.parametrize("dtype", ["int16", "complex64"])
def test_masks_of_every_size_and_density(device, dtype):
    for size in (1, 63, 65, 4099, 300_007):
        for share in (0, 0.01, 0.5, 0.999, 1):
            x, mask = np.arange(size + 1).astype(dtype), _mask(size + 3, share)
            # Any byte but 0 is true.
            given = xp.asarray(mask * np.arange(size + 3).clip(1, 255).astype(np.uint8)).view(bool)
            array, picks = xp.asarray(x), np.flatnonzero(mask[3:])
            assert_array_equal(array[1:][given[3:]].get(), x[1:][picks], strict=True)
            assert_array_equal(xp.flatnonzero(given[3:]).get(), picks, strict=True)
            array[1:][given[:size]] = array[:size][given[:size]]
            x[1:][mask[:size]] = x[:size][mask[:size]]
            assert_array_equal(array.get(), x, strict=True)


def test_a_mask_is_counted_once(reads):
    x, y = xp.arange(9), xp.arange(18).reshape(9, 2)
    mask = x > 5
    x[mask] += 1
    picked = x[mask], y[mask], xp.nonzero(mask)[0]
    assert len(reads) == 1
    assert [each.tolist() for each in picked] == [[7, 8, 9], y.tolist()[6:], [6, 7, 8]]


def test_picked_indices_keep_their_bounds(reads):
    ids, table = xp.arange(9), xp.zeros((9, 9), dtype=xp.int64)
    mask = ids > 5
    table[ids[mask], ids[mask]] = ids[mask]
    assert len(reads) == 1
    assert table.tolist() == np.diag([0] * 6 + [6, 7, 8]).tolist()
    with pytest.raises(IndexError, match="index 8"):
        table[:8][ids[mask]]


def test_stretches_of_one_array_of_indices_wait_twice(reads):
    table, ids = xp.arange(9), xp.arange(8) + 1
    picked = [table[ids[start : start + 2]] for start in range(7)]
    assert len(reads) == 2
    assert [each.tolist() for each in picked] == [[n + 1, n + 2] for n in range(7)]
    ids += 1
    assert [table[ids[start : start + 2]].tolist()[1] for start in range(6)] == [*range(3, 9)]
    with pytest.raises(IndexError, match="index 9"):
        table[ids[6:]]


def _clear(x):
    x[1:2] = 0


def _through_numpy(x):
    if x._memory.block.host is None:
        pytest.skip("only a CPU shares its memory")
    np.from_dlpack(x)[1] = 0


_WRITES = {
    "element": lambda x: x.__setitem__(1, x[0]),
    "bytes": lambda x: _clear(x.view(xp.uint8)),
    "fill under a mask": lambda x: x.__setitem__(xp.arange(4) == 1, 0),
    "spread": lambda x: x.__setitem__(xp.arange(4) < 2, xp.zeros(2, dtype=bool)),
    "scatter": lambda x: x.__setitem__(xp.asarray([1, 1]), xp.zeros(2, dtype=bool)),
    "at": lambda x: xp.logical_and.at(x, [1], False),
    "fused": xp.fuse(_clear),
    "compiled": xp.compile(_clear),
    "closed over": lambda x: xp.compile(lambda: _clear(x))(),
    "exported": _through_numpy,
}


@pytest.mark.parametrize("write", _WRITES.values(), ids=_WRITES)
def test_a_write_makes_the_host_look_again(write):
    x = xp.arange(4)
    mask = x > 0
    assert (x[mask].tolist(), bool(mask[1])) == ([1, 2, 3], True)
    earlier = mask[1]
    write(mask)
    assert (bool(mask[1]), bool(earlier), x[mask].tolist()) == (False, True, [2, 3])


def test_an_element_is_read_as_it_was_when_it_was_taken():
    x = xp.arange(4)
    for _ in range(2):
        earlier = x[1]
        x += 10
        assert int(x[1]) == int(earlier) + 10
        earlier, later = x[2], x[3]
        earlier[...] = later
        assert int(earlier) == int(x[3])
    assert x.tolist() == [20, 21, 22, 23]


def test_elements_are_read_a_page_at_a_time(separate_memory, reads):
    values = np.arange(1300) * (1 + 2j)
    x = xp.asarray(values.astype(np.complex64))
    with xp.fusion(True):
        assert [complex(x[place]) for place in range(0, 1300, 7)] == values[::7].tolist()
    assert len(reads) == 3
    assert (float(x[5].imag), float(x[5].real), float(x.imag[-1])) == (10, 5, 2598)


def test_what_is_known_goes_with_the_array():
    xp.synchronize()
    before = xp.memory_info().used
    mask = xp.arange(9) > 5
    assert xp.flatnonzero(mask).size == 3
    del mask
    assert xp.memory_info().used <= before


_KEYS = {
    "pair": lambda i, j: (i, j),
    "crossed": lambda i, j: (i[:, None], j),
    "apart": lambda i, j: (i, slice(None, None, -1), j),
    "last": lambda i, j: (..., i, j),
    "beside an integer": lambda i, _: (slice(1, None), 2, i),
    "apart from an integer": lambda i, _: (2, None, slice(None), i),
    "0-d": lambda i, j: (i[0], slice(None), j.argmax()),
    "0-d only": lambda i, j: (i[0], 1, j[1]),
}


@pytest.mark.parametrize("make", _KEYS.values(), ids=_KEYS)
def test_keys_with_arrays(device, make):
    x = np.arange(4 * 5 * 20, dtype=np.float32).reshape(4, 5, 20)
    i, j = np.array([3, -1, 0, 3], np.int32), np.array([-4, 2, 1, -4])
    key, given = make(i, j), make(xp.asarray(i), xp.asarray(j))
    array, x = xp.asarray(x)[::-1], x[::-1]
    assert_array_equal(array[given].get(), x[key], strict=True)
    values = -np.arange(x[key].size, dtype=np.float32).reshape(x[key].shape)
    for value, there in ((7, 7), (values, xp.asarray(values))):
        x[key], array[given] = value, there
        assert_array_equal(array.get(), x, strict=True)


@pytest.mark.parametrize("step", [2, -2])
@pytest.mark.parametrize("count", [30, 600])
def test_the_last_of_many_repeated_picks_wins(device, step, count):
    x = np.zeros((6, 14), np.float32)
    values = np.arange(1, 1 + 2 * count, dtype=np.float32).reshape(2, count)
    i, j = np.random.default_rng(0).integers(-3, 3, (2, 2, count))
    array = xp.asarray(x)
    for lib, target in ((np, x), (xp, array)):
        target[1:, ::step][lib.asarray(i), lib.asarray(j)] = lib.asarray(values)
        target[0, ::step][lib.asarray(i)] = lib.asarray(values)
    assert_array_equal(array.get(), x)
