"""Arrays past 2^31 elements, and long runs.

CLARRAY_LARGE=1 runs these at full size, which takes 7 GB of memory and some minutes. Without it
they run on the same offsets in memory that is mostly untouched, and for fewer operations.
"""

import itertools
import json
import os
import sys

import numpy as np
import pytest

import clarray as xp
from tests.processes import output_of
from tests.support import assert_equal

IS_LARGE = bool(os.environ.get("CLARRAY_LARGE"))
large = pytest.mark.skipif(not IS_LARGE, reason="set CLARRAY_LARGE=1")

COLUMNS = 1 << 16
ROWS = (1 << 15) + 3
SIZE = ROWS * COLUMNS
CODES = xp.qasymm8(0.125, 0)


@pytest.fixture
def huge():
    """Uninitialised bytes, more of them than a signed 32-bit index reaches."""
    largest = xp.default_device()._cl_device.max_mem_alloc_size
    if xp.memory_info().total < 4 * SIZE or largest < SIZE:
        pytest.skip("the device is too small")
    yield xp.empty(SIZE, xp.uint8)
    xp.empty_cache()


def test_views_whose_elements_lie_past_2_to_the_31(device, huge):
    host = np.random.default_rng(0).integers(0, 200, (4, 40), np.uint8)
    host[-1, -2] = 250
    view = huge.reshape(ROWS, COLUMNS)[:: (ROWS - 1) // 3][::-1, -40:]
    huge[-40 - 2 * COLUMNS :] = 0
    view[...] = host
    assert_equal(view + view, host + host)
    assert_equal(view.argmax(axis=0), host.argmax(axis=0))
    assert_equal(view.max(axis=1), host.max(axis=1))
    last = (ROWS - 1) // 3 * 3 * COLUMNS + COLUMNS - 1
    assert last > 2**31
    assert_equal(huge[xp.asarray([last, last - 1])], host[0, :-3:-1])


@large
def test_elementwise_work_and_reductions(huge):
    huge[...] = 1
    huge[2**31 + 5] = huge[-1] = 7
    huge[2**31 + 9] = 0
    x = huge + huge
    x += huge[::-1]
    assert int(x.sum()) == 3 * (SIZE + 11)
    assert (int(x.argmax()), int(x.argmin()), int(x.max())) == (2**31 + 5, 2**31 + 9, 15)
    assert int(huge[::-1].argmax()) == 0
    by_row, by_column = np.full(ROWS, COLUMNS, np.uint64), np.zeros(COLUMNS, np.int64)
    by_row[[2**15, -1]] += np.array([5, 6], np.uint64)
    by_column[[5, -1]] = 2**15, ROWS - 1
    assert_equal(huge.reshape(ROWS, COLUMNS).sum(axis=1), by_row)
    assert_equal(huge.reshape(ROWS, COLUMNS).argmax(axis=0), by_column)


@large
def test_indexing(huge):
    places = np.array([3, 2**31 - 1, 2**31, SIZE - 1])
    huge[...] = 0
    huge[xp.asarray(places)] = xp.asarray([1, 2, 3, 4], dtype=xp.uint8)
    assert xp.take(huge, xp.asarray(places - SIZE)).tolist() == [1, 2, 3, 4]
    mask = huge > 0
    assert huge[mask].tolist() == [1, 2, 3, 4]
    assert_equal(xp.nonzero(mask)[0], places)
    del mask
    flipped = huge.reshape(ROWS, COLUMNS)[xp.arange(ROWS - 1, -1, -1)]
    assert (int(flipped[0, -1]), int(flipped[-1, 3]), int(flipped.sum())) == (4, 1, 10)


@large
@pytest.mark.parametrize(("shape", "axis"), [((ROWS, COLUMNS), 1), ((ROWS, COLUMNS), 0), (SIZE, 0)])
def test_softmax(huge, shape, axis):
    """Two elements of one line share it equally; no other element gets as much as one step."""
    huge[...] = 0
    peaks = [SIZE - 1 - (1 if axis else COLUMNS), SIZE - 1]
    huge[xp.asarray(peaks)] = 255
    result = xp.softmax(huge.view(CODES).reshape(shape), axis=axis).reshape(-1)
    assert np.asarray(result[xp.asarray(peaks)]).tolist() == [0.5, 0.5]
    assert int(result.view(xp.uint8).sum()) == 256


@large
@pytest.mark.parametrize("layout", ["NDHWC", "NCDHW"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_convolution_whose_windows_hold_more_than_2_to_the_32(dtype, layout):
    """400,000 windows of 27 x 512 elements, first all ones, then marked by their place."""
    filters, sides = 64 if xp.default_device().kind == "gpu" else 2, (42, 102, 102)
    channels = -1 if layout == "NDHWC" else 1
    weights = xp.ones((3, 3, 3, 512, filters) if channels < 0 else (filters, 512, 3, 3, 3), dtype)
    for marks in (np.ones(sides, int), np.random.default_rng(0).integers(0, 2, sides)):
        one_channel = xp.asarray(np.expand_dims(marks[None], channels), dtype=dtype)
        x = xp.repeat(one_channel, 512, axis=channels)
        result = np.moveaxis(np.asarray(xp.conv3d(x, weights, layout=layout)), channels, 0)
        windows = np.lib.stride_tricks.sliding_window_view(marks, (3, 3, 3))
        expected = np.broadcast_to(512 * windows.sum(axis=(3, 4, 5)), (filters, 1, 40, 100, 100))
        np.testing.assert_array_equal(result, expected)
        del x
    xp.empty_cache()


LONG_RUN = """
import functools, gc, json, mmap, random

draw = random.Random(0)
fused = xp.fuse(lambda x, y: x * y + x)

def ten_operations():
    rows, columns = draw.randint(2, 60), draw.randint(2, 60)
    x = xp.full((rows, columns), draw.random(), dtype=xp.float32)
    y = x + x[0]
    y += x
    z = fused(x, y)[1:].T
    return xp.concat([z.sum(axis=0), z.max(axis=1)]), xp.softmax(y, beta=draw.random())

for _ in range(5):
    for _ in range({rounds}):
        ten_operations()
    xp.synchronize()
    caches = [each for each in gc.get_objects() if type(each) is type(functools.cache(int))]
    sizes = [each.cache_info() for each in caches if each.__module__.startswith("clarray")]
    print(json.dumps({{
        "resident": int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE,
        "used": xp.memory_info().used,
        "cached": xp.memory_info().cached,
        "programs": xp.cache_info().programs,
        "unbounded": sum(each.currsize for each in sizes if each.maxsize is None),
    }}))
"""
# Small plan caches fill at once, so that a short run shows the steady state.
SMALL_CACHES = """
import functools, importlib, sys
lru_cache = functools.lru_cache
functools.lru_cache = lambda maxsize=128, typed=False: lru_cache(
    min(maxsize, 32) if isinstance(maxsize, int) else maxsize, typed
)
for name in [name for name in sys.modules if name.startswith("clarray")]:
    del sys.modules[name]
xp = importlib.import_module("clarray")
sys.modules["clarray._graph.fusing"]._MOST_SEQUENCES = 32
# A compiler keeps some memory, so what is built must not depend on how long the run takes.
sys.modules["clarray._graph.costs"].BUILDING_SHARE = 0
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_and_caches_stay_flat_over_changing_shapes():
    """A million operations at full size, else twenty thousand, looked at after each fifth."""
    code = LONG_RUN.format(rounds=20_000 if IS_LARGE else 400)
    fifths = [json.loads(line) for line in output_of(code if IS_LARGE else SMALL_CACHES + code)]
    print(*fifths, sep="\n")
    for earlier, later in itertools.pairwise(fifths[1:]):
        assert later["used"] == earlier["used"]
        assert later["cached"] < 1 << 23
        assert later["programs"] < 40
        assert later["unbounded"] < 100
    assert fifths[-1]["resident"] - fifths[2]["resident"] < 1 << 22
