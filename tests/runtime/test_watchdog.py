"""Where a launch may have a time limit, a long one is started in slices."""

from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

import clarray as xp
from clarray._kernels.codegen import planning
from clarray._runtime.drivers import watchdog
from tests.kernel_tour import whole
from tests.runtime.test_other_drivers import with_new_queue
from tests.runtime.test_portability import KERNEL_FILES
from tests.support import assert_equal


def played(units, driver="", **facts):
    usual = {"vendor_id": 0, "type": 4, "platform": SimpleNamespace(name=driver)}
    return SimpleNamespace(max_compute_units=units, **usual | facts)


def product(side):
    """Return what matters of a square product's launch."""
    groups = side * side // (128 * 64)
    return SimpleNamespace(work=side**3 // 256, global_size=(groups * 256,), group_size=(256,))


def test_a_slice_grows_with_the_device():
    def slices(device, side):
        launch = product(side)
        items = watchdog.items_per_slice(device, launch) or launch.global_size[0]
        assert items % 256 == 0
        return -(-launch.global_size[0] // items)

    assert [slices(played(24), side) for side in (1024, 4096, 8192)] == [1, 3, 22]
    assert [slices(played(96), side) for side in (1024, 4096, 8192)] == [1, 1, 6]
    assert slices(played(24, type=2), 8192) == 1
    assert slices(played(24, "rusticl", type=2), 8192) == 22
    nvidia = {"vendor_id": 0x10DE, "extensions": "cl_nv_device_attribute_query"}
    assert slices(played(24, **nvidia, kernel_exec_timeout_nv=False), 8192) == 1
    assert slices(played(24, **nvidia, kernel_exec_timeout_nv=True), 8192) == 22


def test_no_kernel_asks_for_the_size_of_its_grid():
    # It would be told that of its slice.
    for path in KERNEL_FILES:
        assert not {"get_num_groups", "get_global_size"} & set(
            path.read_text().replace("(", " ").split()
        )


@pytest.fixture
def offsets(small_gpu, unfused, monkeypatch):
    """Cut every launch into slices of three work-groups, and return the list of their offsets."""

    def enqueue(queue, kernel, grid, group, offset=(0,)):
        found.append(offset[0] // group[0])
        return start(queue, kernel, grid, group, offset)

    start, found = cl.enqueue_nd_range_kernel, []
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", enqueue)
    monkeypatch.setattr(planning, "_LEAST_COUNTED_WORK", 0)
    monkeypatch.setattr(watchdog, "items_per_slice", lambda _, launch: 3 * launch.group_size[0])
    # Other traits, so that no plan is shared with other tests.
    traits = small_gpu._traits._replace(name="watched")
    with xp.use_device(with_new_queue(small_gpu._posing_as(traits))):
        yield found


def test_slices_do_the_work_of_the_whole_once(offsets):
    a, b = whole((100, 12), "float32", 1), whole((12, 120), "float32", 2)
    with xp.profile() as ran:
        x = xp.asarray(a) @ xp.asarray(b)
    assert offsets[-6:] == [0, 3, 6, 9, 12, 15]
    (launch,) = ran.kernels
    assert launch.seconds > 0
    x += x
    assert_equal(x, 2 * a @ b)
    assert len(offsets) > 8


def test_a_launch_that_is_refused_half_way_is_not_started_again(offsets, monkeypatch):
    def refuse_later(queue, kernel, grid, group, offset):
        return start(queue, kernel, grid, (1 << 30,) if offset[0] else group, offset)

    start, x = cl.enqueue_nd_range_kernel, xp.asarray(np.ones(50_000, np.float32))
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", refuse_later)
    with pytest.raises(RuntimeError, match="refused part of a launch"):
        x += x
    assert np.asarray(x)[[0, -1]].tolist() == [2, 1]
