"""DLPack, other libraries' arrays, and the tools that work on any Array API namespace."""

import array
import ctypes
import gc
import weakref

import array_api_compat
import array_api_strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.array_api import make_strategies_namespace

import clarray as xp
from tests.device_needs import held
from tests.support import DTYPES, assert_equal, pairs, random, shapes

LARGE = 2_000_000


@pytest.fixture
def cpu():
    if not any(each.kind == "cpu" for each in xp.devices()):
        pytest.skip("only a CPU device shares the host's memory")
    with xp.use_device("cpu") as chosen:
        yield chosen


class Exporter:
    """An array of some library that offers DLPack and nothing else."""

    def __init__(self, inner):
        self.__dlpack__ = inner.__dlpack__
        self.__dlpack_device__ = inner.__dlpack_device__


def capsule_words(capsule, name):
    """Return the start of the struct in a capsule, as 64-bit words."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return list((ctypes.c_uint64 * (10 if b"versioned" in name else 6)).from_address(address))


def flags_of(x, **keywords):
    return capsule_words(x.__dlpack__(max_version=(1, 0), **keywords), b"dltensor_versioned")[3]


@given(data=st.data(), shape=shapes(), dtype=st.sampled_from(DTYPES))
def test_any_view_is_shared_in_both_directions(cpu, data, shape, dtype):
    x = data.draw(pairs(shape, dtype))
    np.testing.assert_array_equal(np.from_dlpack(x.array, copy=False), x.host, strict=True)
    imported = xp.from_dlpack(x.host, copy=False)
    assert_equal(imported, x.host)
    assert np.shares_memory(np.from_dlpack(imported, copy=False), x.host) == bool(x.host.size)


def test_work_on_shared_memory_is_done_when_it_returns(cpu):
    x = xp.zeros(LARGE, xp.float32)
    x += 1
    host = np.from_dlpack(x)
    for count in range(1, 20):
        assert host[-1] == count
        x += 1
    doubled = x + x
    host[::-1] = 0
    assert_equal(doubled, np.full(LARGE, 40, np.float32))
    assert_equal(x, np.zeros(LARGE, np.float32))


def test_an_export_keeps_its_block_from_the_pool(cpu):
    gc.collect()
    used = xp.memory_info().used
    host = np.from_dlpack(xp.full(5000, 7, xp.int32))
    xp.empty_cache()
    assert xp.zeros(5000, xp.int32).tolist() == [0] * 5000
    assert host.tolist() == [7] * 5000
    assert xp.memory_info().used > used
    del host
    assert xp.memory_info().used == used


def test_an_import_keeps_its_owner_just_as_long_as_needed(cpu):
    host = np.ones(LARGE, np.float32)
    owner, before = weakref.ref(host), xp.memory_info().used
    view = xp.from_dlpack(host)[1:]
    del host
    assert owner() is not None
    assert xp.memory_info().used == before
    doubled = view + view
    del view
    assert owner() is None
    assert_equal(doubled, np.full(LARGE - 1, 2, np.float32))


@pytest.mark.parametrize("start", [0, 1, 3, 4, 33])
def test_an_import_may_start_anywhere(cpu, device, start):
    host = random(300)
    expected = host.copy()
    expected[start : start + 256] += 1
    shared = xp.from_dlpack(
        host[start : start + 256], device=device if device.kind == "cpu" else cpu
    )
    shared += 1
    np.testing.assert_array_equal(host, expected)


def test_what_a_kernel_cannot_address_is_copied(cpu):
    misaligned = np.zeros(33, np.uint8)[1:].view(np.float32)
    misaligned[:] = np.arange(8)
    assert_equal(xp.from_dlpack(misaligned), misaligned)
    with pytest.raises(BufferError, match="not aligned to 4 bytes"):
        xp.from_dlpack(misaligned, copy=False)
    with pytest.raises(ValueError, match="another machine's order"):
        xp.asarray(np.zeros(3, np.dtype("i4").newbyteorder()), copy=False)


def test_two_imports_of_one_buffer_overlap(cpu):
    host = np.arange(100_000, dtype=np.int32)
    expected = host.copy()
    earlier, later = xp.from_dlpack(host[:-50]), xp.from_dlpack(host[50:])
    later += earlier
    expected[50:] += expected[:-50]
    later[...] = earlier
    expected[50:] = expected[:-50]
    np.testing.assert_array_equal(host, expected)


def test_an_export_overlaps_its_own_import(cpu):
    x = xp.arange(100_000)
    x[...] = xp.from_dlpack(np.from_dlpack(x)[::-1])
    assert_equal(x, np.arange(100_000)[::-1])


def test_read_only_stays_read_only(cpu):
    frozen = np.arange(4)
    frozen.flags.writeable = False
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(4), 2, writeable=True)
    for host in (frozen, windows):
        with pytest.raises(ValueError, match="read-only"):
            xp.from_dlpack(host)[0] = 1
    stretched = xp.broadcast_to(xp.arange(3), (2, 3))
    assert not np.from_dlpack(stretched).flags.writeable
    with pytest.raises(BufferError, match="max_version"):
        stretched.__dlpack__(copy=False)
    assert (
        capsule_words(stretched.__dlpack__(), b"dltensor")[0]
        != np.from_dlpack(stretched).ctypes.data
    )


def test_copies_are_separate_and_marked(cpu):
    host, x = np.zeros(3), xp.zeros(3)
    xp.from_dlpack(host, copy=True)[...] = 1
    xp.from_dlpack(x, copy=True)[...] = 1
    np.from_dlpack(x, copy=True)[...] = 1
    assert host.tolist() == x.tolist() == [0, 0, 0]
    assert (flags_of(x), flags_of(x, copy=True), flags_of(x[::-1])) == (0, 2, 2)


def test_pytorch_shares_in_both_directions(cpu):
    torch = pytest.importorskip("torch")
    tensor = torch.arange(6.0).reshape(2, 3)
    x = xp.from_dlpack(tensor.T)
    x += 1
    assert tensor.tolist() == [[1, 2, 3], [4, 5, 6]]
    y = xp.zeros((2, 3), xp.float32)
    torch.from_dlpack(y[:, 1:]).add_(1)
    assert y.tolist() == [[0, 1, 1]] * 2
    assert torch.from_dlpack(y[:, ::-1]).tolist() == [[1, 1, 0]] * 2
    assert torch.from_dlpack(y[::-1][:1]).tolist() == [[0, 1, 1]]
    xp.asarray(tensor)[...] = 0
    xp.asarray(tensor, copy=False)[0] = 9
    assert tensor.tolist() == [[9, 9, 9], [4, 5, 6]]


def test_separate_memory_gives_the_host_a_copy_on_request(separate_memory):
    x = xp.arange(6)[::-2]
    assert x.__dlpack_device__()[0] == 4
    assert np.from_dlpack(x, device="cpu").tolist() == [5, 3, 1]
    assert flags_of(x, dl_device=(1, 0)) == 2
    with pytest.raises(BufferError, match="needs a copy to the host"):
        np.from_dlpack(x, device="cpu", copy=False)
    assert_equal(xp.from_dlpack(Exporter(x)), np.array([5, 3, 1]))
    assert_equal(xp.asarray(Exporter(x)), np.array([5, 3, 1]))
    assert_equal(xp.from_dlpack(np.arange(3), device=separate_memory), np.arange(3))
    with pytest.raises(ValueError, match="cannot use host memory"):
        xp.asarray(np.arange(3), copy=False)


def test_separate_memory_exports_its_opencl_buffer(separate_memory):
    x = xp.arange(6)[2:]
    kind, number = x.__dlpack_device__()
    expected = (x._memory.block.buffer.int_ptr, kind | number << 32, 16)
    plain = capsule_words(x.__dlpack__(), b"dltensor")
    versioned = capsule_words(x.__dlpack__(max_version=(1, 0)), b"dltensor_versioned")[4:]
    for data, place, *_, byte_offset in (plain, versioned):
        assert (data, place, byte_offset) == expected
    assert (flags_of(x), flags_of(x, copy=True)) == (0, 2)


def test_dlpack_errors(small_gpu):
    x = xp.zeros(2)
    with pytest.raises(ValueError, match="stream=1"):
        x.__dlpack__(stream=1)
    with pytest.raises(BufferError, match=r"cannot go to device \(2, 0\)"):
        x.__dlpack__(dl_device=(2, 0))
    with pytest.raises(AttributeError, match="list has no __dlpack__"):
        xp.from_dlpack([1, 2])
    with pytest.raises(BufferError, match="needs a copy"):
        xp.from_dlpack(x, device=0, copy=False)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (array_api_strict.asarray([1, 2], dtype=array_api_strict.int8), np.int8([1, 2])),
        (Exporter(np.float32([1, 2])), np.float32([1, 2])),
        (array.array("h", [1, 2]), np.int16([1, 2])),
        (memoryview(np.float32([1, 2, 3]))[::2], np.float32([1, 3])),
        (b"\x01\x02", np.uint8([1, 2])),
        (range(3), np.arange(3)),
        (np.arange(3, dtype=">i4"), np.int32([0, 1, 2])),
    ],
)
def test_asarray_takes_other_arrays_and_buffers(source, expected):
    assert_equal(xp.asarray(source), expected)


def test_asarray_shares_only_when_copy_is_false(cpu):
    for source in (np.zeros(2, np.uint8), bytearray(2), array.array("i", [0, 0])):
        xp.asarray(source)[0] = 1
        xp.asarray(source, copy=False)[1] = 2
        assert list(source) == [0, 2]
    for source in (1, [1], [xp.ones(1)], np.ones(1), xp.ones(1), Exporter(np.ones(1))):
        with pytest.raises(ValueError, match="needs a copy"):
            xp.asarray(source, xp.int64 if isinstance(source, int) else xp.int8, copy=False)


def test_asarray_joins_lists_of_arrays_on_their_device(small_gpu):
    host = np.arange(4, dtype=np.int16)
    # The small GPU's limits would also cover the launches of the GPU that it runs on.
    index = next((at for at, each in enumerate(xp.devices()) if each._traits.is_cpu), 0)
    x = xp.asarray(host, device=index)
    joined = xp.asarray([[x[0], 2**40], x[2:], (7, 8)])
    assert joined.device is x.device
    assert_equal(joined, np.asarray([[host[0], 2**40], host[2:], (7, 8)]))
    assert_equal(xp.asarray([x, x[::-1]], xp.int8), np.int8([host, host[::-1]]))
    assert xp.asarray([x], device=small_gpu).device is small_gpu
    with pytest.raises(ValueError, match="two devices"):
        xp.asarray([x, xp.asarray(host)])
    with pytest.raises(ValueError, match="asarray: shapes"):
        xp.asarray([x, x[1:]])


def test_array_api_compat(small_gpu):
    x = xp.arange(3)
    assert array_api_compat.is_array_api_obj(x)
    assert array_api_compat.array_namespace(x, 1.0, x) is xp
    assert array_api_compat.array_namespace(x, api_version="2023.12") is xp
    with pytest.raises(ValueError, match=r"api_version '2020\.10'"):
        array_api_compat.array_namespace(x, api_version="2020.10")
    assert array_api_compat.device(x) is small_gpu
    moved = array_api_compat.to_device(x, xp.devices()[0])
    assert array_api_compat.device(moved) is xp.devices()[0]
    assert_equal(moved, np.arange(3))


@pytest.mark.filterwarnings("error")
@given(data=st.data())
def test_hypothesis_draws_arrays(data):
    strategies = make_strategies_namespace(xp)
    dtypes = strategies.scalar_dtypes().filter(lambda dtype: held([dtype]))
    dtype, shape = data.draw(dtypes), data.draw(strategies.array_shapes())
    x = data.draw(strategies.arrays(dtype, shape))
    assert (type(x), x.dtype, x.shape) == (xp.CLArray, dtype, shape)
