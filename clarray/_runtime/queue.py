"""The queue that runs the work of one device."""

import contextlib
import functools
import sys
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from ctypes import c_void_p
from operator import call
from typing import Any, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clarray._runtime.bypass import Bypass, suits_this_thread
from clarray._runtime.drivers import watchdog
from clarray._runtime.drivers.discovery import is_integrated, is_pocl
from clarray._runtime.drivers.habits import limits_kernels, starts_unflushed
from clarray._runtime.drivers.host_process import children_reported, ignores_children
from clarray._runtime.drivers.pocl_direct import is_callable
from clarray._runtime.exiting import at_the_very_end, driver_lock
from clarray._runtime.forking import Drivers, before_each_fork, never_free, owns_drivers
from clarray._runtime.launch import Command, Launch, Start
from clarray._runtime.pool import Block, Memory, Pool, works_in_place
from clarray._runtime.prepared import PreparedLaunch
from clarray._runtime.programs import Programs
from clarray._runtime.refusals import refusal
from clarray._runtime.scripts import Script
from clarray._runtime.staging import Staging
from clarray._runtime.tables import Tables
from clarray._runtime.waiting import LAUNCHES_PER_STRETCH, Backlog, wait_for

_Result = TypeVar("_Result")


class Launched(NamedTuple):
    """What the profiler is told of a launch."""

    label: str
    event: cl.Event
    nbytes: int


class Queue:
    """The context, in-order queue, memory and programs of one OpenCL device."""

    def __init__(self, device: cl.Device, shares_host_memory: bool) -> None:
        self._context = cl.Context([device])
        self._queue = cl.CommandQueue(self._context, device)
        self._handle = c_void_p(self._queue.int_ptr)
        self._device = device
        on_host = shares_host_memory and works_in_place(self._queue)
        # Held while work is put in order or started: kernel objects are shared by threads.
        self.lock = driver_lock()
        self.programs = Programs(self._context, device)
        self.pool = Pool(self._context, device, on_host, self)
        # The operations that are not commands yet: a `Window`, which `_graph` puts here.
        self.window: Any = None
        # Each leaves as it starts, so whatever Ctrl-C interrupts is finished by the next `drain`.
        self.commands: deque[Command] = deque()
        # What looks for errors that kernels have noted; each is called once, after the next wait.
        self.late_checks: dict[Callable[[], None], None] = {}
        # Whether another library has this queue, and whether one has been shown any memory.
        self.is_shared = False
        self.shares_memory = False
        # Memory that the user's own work in this queue may read or write at any time.
        self.in_common: weakref.WeakSet[Memory] = weakref.WeakSet()
        self._logs: list[list[Launched]] = []
        self._left_in_stretch = LAUNCHES_PER_STRETCH
        self._backlog = Backlog()
        # Whether the driver is known to have no work.
        self._is_idle = False
        self._runs_linker = is_pocl(device)
        self._needs_flushes = not starts_unflushed(device)
        self._limits_kernels = limits_kernels(device)
        can_bypass = on_host and is_callable(device)
        self._bypass = Bypass(device, self.commands, self.wait) if can_bypass else None
        self._staging = Staging(uses_pinned=not is_integrated(device))
        self._tables = Tables(self.pool, self._staging)
        never_free(self)
        at_the_very_end(self._finish_at_exit)
        if shares_host_memory:
            # As a fork exits, Intel's CPU runtime would wait for ever for the work in flight.
            before_each_fork(self.finish)

    @property
    def table(self) -> Block:
        """The block that a command's table is copied to before it starts."""
        return self._tables.block

    @property
    def is_profiled(self) -> bool:
        """Whether a profile is told of each launch."""
        return bool(self._logs)

    def flush(self) -> None:
        """Start all work given so far. A fork has none."""
        if self.window is not None and not Drivers.inherited:
            self.window.flush()

    def finish(self) -> None:
        """Wait for all work given so far."""
        if owns_drivers():
            # PoCL waits until the queue is empty, which it may never be while other threads launch.
            with self.lock:
                self.flush()
                self.wait()

    def wait(self) -> None:
        """Wait for the work that has been started. Hold the lock."""
        if self._is_idle:
            return
        if self._backlog.stretches:
            self._backlog.wait()
        # At once, since a signal's handler could start more work.
        note_rest = functools.partial(setattr, self, "_is_idle", not self.is_shared)
        at_once(self._queue.finish, note_rest)

    def blocks_awaited(self) -> set[Block]:
        """Return the blocks of work that has not been started."""
        blocks = {block for command in self.commands for block in command[1]}
        return blocks if self.window is None else blocks.union(self.window.blocks())

    def touch(self, buffer: cl.Buffer) -> None:
        """Make the driver claim the memory of a new buffer now, and not at its first launch."""
        self._is_idle = False
        cl.enqueue_fill_buffer(self._queue, buffer, b"\0", 0, 1)

    def drain(self) -> None:
        """Start the commands. Hold the lock."""
        commands = self.commands
        try:
            while commands:
                self._start(commands[0])
        except IndexError:
            # A signal's handler has drained them meanwhile.
            if commands:
                raise
        if self._needs_flushes:
            self._queue.flush()

    def prepare(self, launch: Launch) -> PreparedLaunch:
        """Return `launch` made ready for this queue. The first call may build its program."""
        prepared = launch.prepared.get(self)
        if prepared is not None:
            self.programs.hits += 1
            return prepared
        slice_items = watchdog.items_per_slice(self._device, launch)
        source = watchdog.sliceable(launch.source) if slice_items else launch.source
        kernel = self.programs.kernel(source, launch.kernel, launch.options)
        if self._limits_kernels and self.programs.group_limit(kernel) < launch.group_size[0]:
            # Fused kernels and joined steps are prepared ahead, and give way to their parts.
            self.programs.disown(launch.source, launch.options)
            raise refusal(self._device, kernel, launch, (), "its work-groups are too large")
        prepared = PreparedLaunch(launch, kernel, self._handle)
        prepared.slice_items = slice_items
        # PoCL may link at a launch's first start.
        prepared.is_awaited = self._runs_linker and ignores_children()
        if self._bypass is not None:
            prepared.route = self._bypass.route(launch, kernel)
        launch.prepared[self] = prepared
        return prepared

    def script(self, starts: Sequence[Start], blocks: int) -> Script | None:
        """Return a script of `starts`, if they all bypass the driver."""
        if self._bypass is None:
            return None
        prepared = (start.launch.prepared.get(self) for start in starts)
        routes = [each and each.route for each in prepared]
        return self._bypass.script(starts, routes, blocks)

    def run_script(self, script: Script, blocks: Sequence[Block]) -> bool:
        """Run a script on `blocks` if that can be done now, and tell whether. Hold the lock."""
        is_free = self._bypass and self._is_idle and not (self.commands or self._logs)
        if script.is_slow or not (is_free and suits_this_thread()):
            return False
        self.programs.hits += script.launches
        script.run(blocks)
        return True

    def write(self, memory: Memory, values: npt.NDArray[Any]) -> None:
        """Fill the start of `memory`, which no waiting work uses, with `values` in C order."""
        block = memory.block
        if block.host is None:
            self._copy(self._send, block.buffer, values)
        else:
            with self.lock:
                self.wait()
            np.ndarray(values.shape, values.dtype, block.host)[...] = values

    def read(self, memory: Memory, start: int, into: npt.NDArray[Any]) -> None:
        """Fill the contiguous vector `into` with the bytes of `memory` from `start` on."""
        self.flush()
        self.read_settled(memory, start, into)

    def read_settled(self, memory: Memory, start: int, into: npt.NDArray[Any]) -> None:
        """Do as `read`, where all the work that writes `memory` has been started."""
        block = memory.loan.block
        if block.host is None:
            self._copy(self._staging.read, block.buffer, start, into)
        else:
            if not self._is_idle:
                with self.lock:
                    self.wait()
            into[...] = np.ndarray(into.shape, into.dtype, block.host, start)
        if self.late_checks:
            self.raise_late_errors()

    def read_element(self, memory: Memory, offset: int, dtype: np.dtype[Any]) -> Any:
        """Return as a NumPy scalar what lies `offset` elements into `memory`."""
        self.flush()
        host = memory.loan.block.host
        if host is not None and self._is_idle and not self.late_checks:
            return np.ndarray((), dtype, host, offset * dtype.itemsize)[()]
        into = np.empty(1, dtype)
        self.read_settled(memory, offset * dtype.itemsize, into)
        return into[0]

    def raise_late_errors(self) -> None:
        """Make the late checks."""
        with self.lock:
            checks, self.late_checks = self.late_checks, {}
            for check in checks:
                check()

    def show(self, memory: Memory) -> None:
        """Note that another library can use `memory`, so that work on it is waited for."""
        with self.lock:
            self.shares_memory = True
            self.finish()
            memory.block.shared = True

    def share(self) -> cl.CommandQueue:
        """Return the queue for the user's own work. It is the same queue from then on."""
        with self.lock:
            if not self.is_shared:
                # A profile needs the times.
                self._replace_queue(timed=True)
                # The user's work may be in it at any time.
                self._bypass, self._is_idle = None, False
                self.is_shared = True
                # Other threads may have added work meanwhile, and from now on none waits.
                self.flush()
            return self._queue

    def start_log(self, log: list[Launched]) -> None:
        """Time every launch and append it to `log`."""
        with self.lock:
            self._set_logs([*self._logs, log])

    def stop_log(self, log: list[Launched]) -> None:
        """Stop appending to `log`, and wait until its times can be read."""
        with self.lock:
            self._set_logs(list(filter(lambda other: other is not log, self._logs)))

    def _finish_at_exit(self) -> None:
        """Wait, since a driver that is still compiling when it is unloaded can crash.

        After an uncaught Ctrl-C, Python ends by the signal and unloads nothing.
        """
        is_interrupted = type(getattr(sys, "last_value", None)) is KeyboardInterrupt
        if not is_interrupted or hasattr(sys, "ps1") or sys.platform == "win32":
            # No one is left to see the work that has not been started.
            self.wait()

    def _copy(self, move: Callable[..., None], *arguments: Any) -> None:
        """Copy to or from the host, which may wait for the queue, and be a block's first use."""
        for is_last in (False, True):
            try:
                with self.lock:
                    if self._backlog.stretches:
                        self.wait()
                    return move(self._queue, *arguments)
            except cl.MemoryError as error:
                if is_last:
                    raise self.pool.exhausted(f"copying {arguments[-1].nbytes:,} bytes") from error
            self.pool.release()
        return None

    def _send(self, queue: cl.CommandQueue, buffer: cl.Buffer, values: npt.NDArray[Any]) -> None:
        self._is_idle = False
        self._staging.write(queue, buffer, values)

    def _set_logs(self, logs: list[list[Launched]]) -> None:
        # Should Ctrl-C end the wait, a log that was to stop has stopped and none has started.
        self.flush()
        self._logs = [log for log in self._logs if any(log is other for other in logs)]
        self._replace_queue(timed=bool(logs))
        self._logs = logs

    def _replace_queue(self, timed: bool) -> None:
        # Timing slows each launch, so only a queue made for the purpose has it.
        properties: Any = cl.command_queue_properties.PROFILING_ENABLE if timed else 0
        self.finish()
        if not self.is_shared:
            self._queue = cl.CommandQueue(self._context, self._device, properties)
            self._handle.value = self._queue.int_ptr

    def _start(self, command: Command) -> None:
        """Start the first command, and remove it. One that can never run is removed too."""
        launch, blocks, offsets, scalars, nbytes, table = command
        remove = self.commands.popleft
        try:
            prepared = self.prepare(launch)
        except (RuntimeError, cl.Error):
            remove()
            raise
        bypass, route = self._bypass, prepared.route
        if bypass and route and not self._logs and bypass.run(route, command, self._is_idle):
            return
        may_take_long = bypass is not None and bypass.may_take_long(route)
        self._is_idle = False
        try:
            if table:
                waits = self._bind_with_table(prepared, command)
            else:
                waits = prepared.bind(blocks, offsets, scalars)
            self._left_in_stretch = left = self._left_in_stretch - 1
            if prepared.cost and (self._backlog.add(prepared.cost) or prepared.slice_items):
                self._left_in_stretch = left = 0
            if not (may_take_long or waits or left <= 0 or self._logs):
                # As `at_once` does.
                if not [*map(call, (remove, prepared.start_without_event))][1]:
                    return
                # pyopencl tries again, and raises the error.
                self.commands.appendleft(command)
            event = self._start_with_event(launch, prepared, waits)
        except cl.Error:
            event = self._start_after_release(command, prepared)
        if bypass and may_take_long:
            bypass.last_long = event
        self._keep_books(launch, event, nbytes)

    def _bind_with_table(self, prepared: PreparedLaunch, command: Command) -> bool:
        """Do as `bind`, with the scalars in the table and its place as the first offset."""
        _, blocks, offsets, scalars, _, table = command
        place = self._tables.place(self._queue, b"".join((table or b"", *scalars)))
        return prepared.bind(blocks, (place, *offsets[1:]), ())

    def _start_with_event(self, launch: Launch, prepared: PreparedLaunch, waits: bool) -> cl.Event:
        """Start the first command, which is bound, and perhaps wait for it."""
        if not waits:
            return self._enqueue(launch, prepared)
        with children_reported() if prepared.is_awaited else contextlib.nullcontext():
            try:
                event = self._enqueue(launch, prepared)
                wait_for(event)
            except BaseException:
                # Even after Ctrl-C, another library may free its memory only when the kernel ends.
                self._queue.finish()
                raise
        prepared.is_awaited = False
        return event

    def _enqueue(self, launch: Launch, prepared: PreparedLaunch) -> Any:
        """Remove the first command as the driver is given it, and return its event."""
        queue, kernel, remove = self._queue, prepared.kernel, self.commands.popleft
        if prepared.slice_items:
            return watchdog.Slices(queue, kernel, launch, prepared.slice_items, remove)
        grid = launch.global_size, launch.group_size
        return at_once(remove, functools.partial(cl.enqueue_nd_range_kernel, queue, kernel, *grid))

    def _keep_books(self, launch: Launch, event: cl.Event, nbytes: int) -> None:
        """Tell the profiles of a launch, and wait if the host is too far ahead of the device."""
        for log in self._logs:
            log.append(Launched(launch.label, event, nbytes))
        if self._left_in_stretch <= 0:
            self._left_in_stretch = LAUNCHES_PER_STRETCH
            self._backlog.end_stretch(event)

    def _start_after_release(self, command: Command, prepared: PreparedLaunch) -> cl.Event:
        """Try again with the pool emptied: a driver needs memory of its own for a launch."""
        launch, blocks, offsets, scalars, _, table = command
        if not self.commands or self.commands[0] is not command:
            self.commands.appendleft(command)
        try:
            # A flush would come back to this command.
            self.pool.release_unawaited()
            self._is_idle = False
            if table:
                waits = self._bind_with_table(prepared, command)
            else:
                waits = prepared.bind(blocks, offsets, scalars)
            return self._start_with_event(launch, prepared, waits)
        except cl.Error as error:
            if self.commands and self.commands[0] is command:
                self.commands.popleft()
            if isinstance(error, cl.MemoryError):
                raise self.pool.exhausted(f"running {launch.label}") from error
            raise refusal(self._device, prepared.kernel, launch, scalars, error) from error


def at_once(first: Callable[[], object], second: Callable[[], _Result]) -> _Result:
    """Make two built-in calls, with no Python between them for Ctrl-C to strike in."""
    return [*map(call, (first, second))][1]  # type: ignore[return-value]
