"""Cutting a long launch into slices of work-groups, where the system would reset the GPU.

Windows allows a launch two seconds, and Linux's drivers from half a second to about ten.
"""

import functools
from collections.abc import Callable
from itertools import islice
from operator import call
from types import SimpleNamespace

import pyopencl as cl

from clarray._runtime.drivers.habits import is_nvidias_own, is_rusticl
from clarray._runtime.launch import Launch

# In `Launch.work`, for each compute unit: 2^30 multiply-adds. The smallest units, Intel's, can do
# about eight times that in a second.
_MOST_WORK = 1 << 22
# Fewer would leave the device idle.
_LEAST_GROUPS_PER_UNIT = 2
# A slice is told where it starts by its global offset, which group ids leave out.
_GROUP_IDS = "#define get_group_id(axis) (get_global_id(axis) / get_local_size(axis))\n"


def is_watched(device: cl.Device) -> bool:
    """Tell whether a launch may have a time limit. Only NVIDIA's driver says.

    Mesa's CPU has none, but Ctrl-C can end a wait there only between slices.
    """
    if is_nvidias_own(device):
        return bool(device.kernel_exec_timeout_nv)
    return bool(device.type & cl.device_type.GPU) or is_rusticl(device)


def items_per_slice(device: cl.Device, launch: Launch) -> int:
    """Return how many work-items of `launch` to start at a time, or 0 for all."""
    if launch.work <= _MOST_WORK or not is_watched(device):
        return 0
    units, (size,) = max(device.max_compute_units, 1), launch.group_size
    groups = launch.global_size[0] // size
    slices = min(
        -(-launch.work // (units * _MOST_WORK)), groups // (units * _LEAST_GROUPS_PER_UNIT)
    )
    return -(-groups // slices) * size if slices > 1 else 0


def sliceable(source: str) -> str:
    """Return a program whose work-groups know their place in the whole launch."""
    return _GROUP_IDS + source


class Slices:
    """Starts a launch in slices of `items` work-items, and then stands for their one event."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        kernel: cl.Kernel,
        launch: Launch,
        items: int,
        commit: Callable[[], object],
    ) -> None:
        """`commit` is a built-in call, made at the very start."""
        self.command_queue = queue
        self._events: list[cl.Event] = []
        steps = [commit]
        start = functools.partial(cl.enqueue_nd_range_kernel, queue, kernel)
        for first in range(0, launch.global_size[0], items):
            grid = (min(items, launch.global_size[0] - first),)
            # The limit is on what is sent to the device together.
            steps += functools.partial(start, grid, launch.group_size, (first,)), queue.flush
        try:
            # Built-in calls alone, so that Ctrl-C cannot strike between two slices.
            self._events += filter(None, islice(map(call, steps), 1, None))  # type: ignore[arg-type]
        except cl.Error as error:
            if not self._events:
                raise
            # After a pyopencl error, the slices that have run would be started again.
            raise RuntimeError(
                f"{launch.label}: the driver refused part of a launch, so its result is undefined "
                f"({error})"
            ) from error

    @property
    def command_execution_status(self) -> int:
        """The status of a slice that failed, or else of the last."""
        # Mesa does not answer for a slice that is running, so the others are asked only at the end.
        if (status := self._events[-1].command_execution_status) > 0:
            return status
        statuses = [event.command_execution_status for event in self._events]
        return next((status for status in statuses if status < 0), statuses[-1])

    @property
    def profile(self) -> SimpleNamespace:
        """When the first slice started and the last ended."""
        first, last = self._events[0].profile, self._events[-1].profile
        return SimpleNamespace(start=first.start, end=last.end)

    def wait(self) -> None:
        """Wait for every slice."""
        self._events[-1].wait()
