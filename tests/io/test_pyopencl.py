"""Sharing memory and a queue with pyopencl."""

import gc

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

import clarray as xp
from clarray._runtime.device import Device
from tests.support import assert_equal

HOST = np.arange(24).reshape(4, 6)
SOURCE = "kernel void negate(global long *x) { x[get_global_id(0)] *= -1; }"


@pytest.fixture(scope="module", autouse=True)
def own_device():
    """Sharing a queue changes it for good, so these tests have a device of their own."""
    with xp.use_device(Device(xp.default_device()._cl_device)) as device:
        yield device


def test_a_users_kernel_runs_in_order_with_tiny_launches_and_profiles():
    x = xp.asarray(HOST) + 1
    shared = xp.to_pyopencl(x)
    negate = cl.Program(shared.context, SOURCE).build().negate
    with xp.profile() as profile:
        x += 1
        negate(shared.queue, (x.size,), None, shared.data)
        x += 1
    x += 1
    np.testing.assert_array_equal(shared.get(), -HOST)
    assert_equal(x, -HOST)
    assert [kernel.name for kernel in profile.kernels] == ["add", "add"]
    assert shared.queue == xp.opencl_queue()


@pytest.mark.parametrize("key", [np.s_[1:3], np.s_[::-1, 1::2], np.s_[2, 3, ...], np.s_[:0]])
def test_views_go_there_and_back(key):
    x = xp.asarray(HOST)
    shared = xp.to_pyopencl(x[key])
    back = xp.from_pyopencl(shared)
    assert_equal(back, HOST[key])
    assert xp.shares_memory(back, x) == bool(back.size)


def test_the_pool_does_not_reuse_what_pyopencl_holds():
    rows = xp.to_pyopencl(xp.asarray(HOST))[1:]
    gc.collect()
    others = [xp.zeros_like(HOST) for _ in range(50)]
    np.testing.assert_array_equal(rows.get(), HOST[1:])
    used = xp.memory_info().used
    del rows
    assert xp.memory_info().used < used
    assert not others[-1].any()


@pytest.mark.parametrize("own_queue", [False, True])
def test_pyopencls_memory_is_written_in_place(own_queue):
    queue = cl.CommandQueue(xp.opencl_queue().context) if own_queue else xp.opencl_queue()
    theirs = cla.to_device(queue, HOST)
    later, earlier = xp.from_pyopencl(theirs[1:]), xp.from_pyopencl(theirs[:-1])
    later += earlier
    expected = np.concat([HOST[:1], HOST[1:] + HOST[:-1]])
    np.testing.assert_array_equal(theirs.get(), expected)
    np.testing.assert_array_equal(np.from_dlpack(later, device="cpu"), expected[1:])
    assert not xp.may_share_memory(later, xp.zeros_like(later))


def imported(flags=cl.mem_flags.READ_WRITE, **description):
    queue = xp.opencl_queue()
    buffer = cl.Buffer(queue.context, flags, 64)
    return xp.from_pyopencl(cla.Array(queue, dtype="int64", data=buffer, **description))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.to_pyopencl(HOST), TypeError, "needs a CLArray"),
        (lambda: xp.to_pyopencl(xp.broadcast_to(1, 3)), ValueError, "read-only"),
        (lambda: xp.to_pyopencl(xp.empty(2, xp.qs8(1))), TypeError, "dequantize"),
        (lambda: xp.from_pyopencl(HOST), TypeError, "needs a pyopencl"),
        (lambda: imported(shape=9), ValueError, "outside its buffer"),
        (lambda: imported(shape=2, offset=4), ValueError, "aligned"),
        (lambda: imported(cl.mem_flags.READ_ONLY, shape=2).fill(0), ValueError, "read-only"),
        (
            lambda: xp.from_pyopencl(cla.Array(cl.Context([xp.opencl_queue().device]), 2, "i1")),
            ValueError,
            "another OpenCL context",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
