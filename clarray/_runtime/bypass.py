"""Running launches in the thread that starts them, and in its crew, with no call to the driver.

Waking a CPU driver's threads, and being woken by them, takes longer than many a kernel does. The
code is the same either way, and so are the results.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from operator import attrgetter, call
from typing import Any

import pyopencl as cl

from clarray._runtime.crew import crew_of
from clarray._runtime.drivers.host_process import stack_bytes
from clarray._runtime.drivers.pocl_direct import WorkGroup
from clarray._runtime.launch import Command, Launch, Start
from clarray._runtime.scripts import Script

# Work is counted as in `Launch.work`. Ctrl-C waits for a launch that has bypassed the driver.
_MOST_WORK = 1 << 22
# A launch of several groups goes to the crew, until some starts in a row have been this slow.
_MOST_SECONDS = 0.05
_MOST_SLOW_STARTS = 3
_MOST_WORK_PER_CORE = 1 << 30
_MOST_SHARED_BYTES = 1 << 28
# The function that is looked for serves no larger grid.
_MOST_GROUPS = 65534
# With no crew, the calling thread takes all the groups of a launch that moves no more than this.
_MOST_UNSHARED_BYTES = 1 << 20
# The first look comes before the driver has loaded the kernel, and it may unload one again.
_LOOKS = 4
_MOST_KERNELS = 4096
# Private arrays lie on the stack.
_LEAST_STACK = 4 << 20
_LEAST_FLOAT = 5e-324

_address_of = attrgetter("address")
_bytes_of = b"".join


class _Thread(threading.local):
    def __init__(self) -> None:
        self.has_room = stack_bytes() >= _LEAST_STACK


_thread = _Thread()


def suits_this_thread() -> bool:
    """Tell whether kernels can run in the calling thread, with their usual results."""
    # The products differ unless this thread flushes subnormals or has changed its rounding.
    return _LEAST_FLOAT * 1.5 > _LEAST_FLOAT * 1.25 and _thread.has_room


class _Kernel:
    """What the launches of one kernel share."""

    def __init__(self, kernel: cl.Kernel) -> None:
        self.kernel = kernel
        self.work_group: WorkGroup | None = None
        self.looks = _LOOKS
        # Whether the driver has been given it. That first start may have to compile it.
        self.was_started = False


class Route:
    """What is known of a launch that may be brief."""

    __slots__ = ("bind", "calls", "is_brief", "kernel", "slow_starts")

    bind: Callable[..., None]

    def __init__(self, kernel: _Kernel, is_brief: bool) -> None:
        self.kernel = kernel
        self.is_brief = is_brief
        self.slow_starts = 0
        # Once its function is found: one that takes its command, and those that run its groups.
        self.calls: Sequence[Callable[[], object]] = ()


class Bypass:
    """The way round one queue of PoCL's. Its callers hold that queue's lock."""

    def __init__(
        self, device: cl.Device, commands: deque[Command], wait: Callable[[], None]
    ) -> None:
        self._device = device
        self._crew = crew_of(device)
        self._most_shared_work = _MOST_WORK_PER_CORE * device.max_compute_units
        self._take_command = commands.popleft
        self._wait = wait
        self._kernels: dict[int, _Kernel] = {}
        # Of the launches in the driver's queue, the last that may take long.
        self.last_long: cl.Event | None = None

    def route(self, launch: Launch, kernel: cl.Kernel) -> Route | None:
        """Return the route of a launch, unless it is sure to need the driver."""
        (groups,) = launch.global_size
        most_work = _MOST_WORK if groups == 1 else self._most_shared_work
        if launch.group_size != (1,) or groups > _MOST_GROUPS or launch.work > most_work:
            return None
        if len(self._kernels) > _MOST_KERNELS:
            self._kernels.clear()
        shared = self._kernels.get(kernel.int_ptr)
        if shared is None:
            shared = self._kernels[kernel.int_ptr] = _Kernel(kernel)
        return Route(shared, is_brief=groups == 1)

    def run(self, route: Route, command: Command, is_idle: bool) -> bool:
        """Run the first command and remove it, if that can be done now and is quicker."""
        if not suits_this_thread():
            return False
        is_settled = route.is_brief and route.calls
        if not (is_idle and is_settled) and not self._open(route, command, is_idle):
            return False
        launch, blocks, offsets, scalars, _, table = command
        if table:
            table = _bytes_of((table, *scalars))
            host: Any = blocks[0].host
            host.data[: len(table)], scalars = table, ()
        elif scalars:
            scalars = [*map(_bytes_of, zip(scalars))]
        route.bind(
            *map(_address_of, blocks), *offsets, launch.params, *scalars, *launch.global_size
        )
        began = 0 if route.is_brief else time.perf_counter()
        # With no Python between them for Ctrl-C to strike in.
        [*map(call, route.calls)]
        if began:
            is_slow = time.perf_counter() - began > _MOST_SECONDS
            route.slow_starts = route.slow_starts + 1 if is_slow else 0
        return True

    def script(self, starts: Sequence[Start], routes: list[Any], blocks: int) -> Script | None:
        """Return a script of `starts`, if all have lately gone their `routes`, and been quick."""
        if not all(route and route.calls and not route.slow_starts for route in routes):
            return None
        return Script(starts, [route.kernel.work_group for route in routes], blocks, self._crew)

    def may_take_long(self, route: Route | None) -> bool:
        """Note that the driver is given a launch, and tell whether that may keep it busy."""
        if route is None:
            return True
        kernel = route.kernel
        was_started, kernel.was_started = kernel.was_started, True
        return not (was_started and route.is_brief and kernel.looks)

    def _open(self, route: Route, command: Command, is_idle: bool) -> bool:
        """Wait for the driver's brief launches and find the function, if this one is to run."""
        launch, blocks, _, scalars, nbytes, table = command
        if route.slow_starts >= _MOST_SLOW_STARTS or nbytes > _MOST_SHARED_BYTES:
            return False
        is_shared = not route.is_brief and self._crew.is_ready()
        is_small = nbytes <= _MOST_UNSHARED_BYTES and launch.work <= _MOST_WORK
        if not (route.is_brief or is_shared or is_small):
            return False
        kernel = route.kernel
        if not kernel.looks:
            return False
        if not is_idle:
            event = self.last_long
            if event and event.command_execution_status > cl.command_execution_status.COMPLETE:
                return False
            self._wait()
        if kernel.work_group is None:
            sizes = [] if table else [*map(len, map(_bytes_of, zip(scalars)))]
            layout = len(blocks), len(launch.params), sizes
            kernel.work_group = WorkGroup.find(kernel.kernel, self._device, *layout)
            if kernel.work_group is None:
                kernel.looks -= 1
                return False
        work_group, (groups,) = kernel.work_group, launch.global_size
        if not route.calls or (is_shared and len(route.calls) > 2):
            calls = [self._crew.call(work_group, groups)] if is_shared else work_group.calls(groups)
            route.bind, route.calls = work_group.bind, (self._take_command, *calls)
        return True
