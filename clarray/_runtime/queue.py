"""The queue that runs the work of one device."""

import contextlib
import sys
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_void_p
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clarray._runtime.drivers.batching import Batcher
from clarray._runtime.drivers.discovery import is_pocl
from clarray._runtime.drivers.host_process import children_reported, ignores_children
from clarray._runtime.exiting import at_the_very_end, driver_lock
from clarray._runtime.forking import before_each_fork, never_free, owns_drivers
from clarray._runtime.launch import Launch, Plan
from clarray._runtime.pool import Memory, Pool, works_in_place
from clarray._runtime.prepared import PreparedLaunch
from clarray._runtime.programs import Programs
from clarray._runtime.recording import current_recorder, recorders
from clarray._runtime.refusals import refusal
from clarray._runtime.staging import Staging
from clarray._runtime.waiting import LAUNCHES_PER_STRETCH, Backlog, wait_for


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
        self.programs = Programs(self._context, device)
        self.pool = Pool(self._context, device, on_host, self.finish)
        # Held from a kernel's first argument to its launch: kernel objects are shared by threads.
        self._lock = driver_lock()
        self._logs: list[list[Launched]] = []
        self._left_in_stretch = LAUNCHES_PER_STRETCH
        self._backlog = Backlog()
        self._batcher = Batcher(self._context)
        self._runs_linker = is_pocl(device)
        self._batches = on_host and is_pocl(device)
        self._is_shared = False
        self._staging = Staging()
        never_free(self)
        at_the_very_end(self._finish_at_exit)
        if shares_host_memory:
            # As a fork exits, Intel's CPU runtime would wait for ever for the work in flight.
            before_each_fork(self.finish)

    def finish(self) -> None:
        """Wait for all work given so far. A fork has none."""
        if owns_drivers():
            # PoCL waits until the queue is empty, which it may never be while other threads launch.
            with self._lock:
                self._batcher.release()
                if self._backlog.stretches:
                    self._backlog.wait()
                self._queue.finish()

    def run(self, plan: Plan, operands: Mapping[str, Any]) -> None:
        """Start `plan` on the arrays and NumPy scalars that `operands` binds to its names."""
        if recorders and (recorder := current_recorder()):
            recorder.record(self, plan, operands)
            return
        scratch = {}
        if plan.scratch:
            for name, nbytes in plan.scratch.items():
                scratch[name] = self.pool.allocate(nbytes)
        for launch in plan.launches:
            memories, offsets, scalars = [], [], []
            for name in launch.arrays:
                if scratch and name in scratch:
                    memories.append(scratch[name])
                    offsets.append(0)
                else:
                    array = operands[name]
                    memories.append(array._memory)
                    offsets.append(array._offset)
            for name in launch.scalars:
                scalars.append(operands[name])
            nbytes = _bytes_touched(plan, launch, operands) if self._logs else 0
            self.start(launch, memories, offsets, scalars, nbytes)

    def start(
        self,
        launch: Launch,
        memories: Sequence[Memory],
        offsets: Sequence[int],
        scalars: Sequence[Any],
        nbytes: int = 0,
    ) -> None:
        """Start `launch` on a memory and an offset for each of its arrays, and on NumPy scalars.

        Offsets count elements. `nbytes` is what a profile reports as the launch's traffic.
        """
        prepared = self.prepare(launch)
        try:
            with self._lock:
                waits = prepared.bind(memories, offsets, scalars)
                gate = None
                if self._batches:
                    gate = self._batcher.admit(launch.global_size[0] == 1 and not waits)
                self._left_in_stretch = left = self._left_in_stretch - 1
                # If the start without an event fails, pyopencl tries again and raises the error.
                if (
                    gate
                    or waits
                    or left <= 0
                    or launch.work
                    or self._logs
                    or prepared.start_without_event()
                ):
                    event = self._start_with_event(launch, prepared, gate, waits)
                    self._keep_books(launch, prepared, event, nbytes)
        except cl.Error:
            self._start_after_release(launch, memories, offsets, scalars, nbytes)

    def prepare(self, launch: Launch) -> PreparedLaunch:
        """Return `launch` made ready for this queue. The first call may build its program."""
        prepared = launch.prepared.get(self)
        if prepared is not None:
            self.programs.hits += 1
            return prepared
        kernel = self.programs.kernel(launch.source, launch.kernel, launch.options)
        prepared = PreparedLaunch(launch, kernel, self._handle)
        # PoCL may link at a launch's first start.
        prepared.is_awaited = self._runs_linker and ignores_children()
        launch.prepared[self] = prepared
        return prepared

    def write(self, memory: Memory, values: npt.NDArray[Any]) -> None:
        """Fill the start of `memory` with `values` in C order."""
        buffer, host = memory.block
        if host is None:
            self._copy(self._staging.write, buffer, values.ravel().view(np.uint8))
        else:
            self.finish()
            np.ndarray(values.shape, values.dtype, host)[...] = values

    def read(self, memory: Memory, start: int, into: npt.NDArray[Any]) -> None:
        """Fill the contiguous vector `into` with the bytes of `memory` from `start` on."""
        buffer, host = memory.block
        if host is None:
            self._copy(self._staging.read, buffer, start, into.view(np.uint8))
        else:
            self.finish()
            into[...] = np.ndarray(into.shape, into.dtype, host, start)

    def share(self) -> cl.CommandQueue:
        """Return the queue for the user's own work. It is the same queue from then on."""
        with self._lock:
            if not self._is_shared:
                # The user's waits would not open a batch's gate, and a profile needs the times.
                self._batches = False
                self._replace_queue(timed=True)
                self._is_shared = True
            return self._queue

    def start_log(self, log: list[Launched]) -> None:
        """Time every launch and append it to `log`."""
        with self._lock:
            self._set_logs([*self._logs, log])

    def stop_log(self, log: list[Launched]) -> None:
        """Stop appending to `log`, and wait until its times can be read."""
        with self._lock:
            self._set_logs([other for other in self._logs if other is not log])

    def _finish_at_exit(self) -> None:
        """Wait, since a driver that is still compiling when it is unloaded can crash.

        After an uncaught Ctrl-C, Python ends by the signal and unloads nothing.
        """
        is_interrupted = type(getattr(sys, "last_value", None)) is KeyboardInterrupt
        if not is_interrupted or hasattr(sys, "ps1") or sys.platform == "win32":
            self.finish()

    def _copy(self, move: Callable[..., None], *arguments: Any) -> None:
        """Copy to or from the host, which waits for the queue and may be a block's first use."""

        def attempt() -> None:
            with self._lock:
                if self._backlog.stretches:
                    self.finish()
                move(self._queue, *arguments)

        try:
            attempt()
        except cl.MemoryError:
            self.pool.release()
            try:
                attempt()
            except cl.MemoryError as error:
                raise self.pool.exhausted(f"copying {arguments[-1].nbytes:,} bytes") from error

    def _set_logs(self, logs: list[list[Launched]]) -> None:
        # Should Ctrl-C end the wait, a log that was to stop has stopped and none has started.
        self._logs = [log for log in self._logs if any(log is other for other in logs)]
        self._replace_queue(timed=bool(logs))
        self._logs = logs

    def _replace_queue(self, timed: bool) -> None:
        # Timing slows each launch, so only a queue made for the purpose has it.
        properties: Any = cl.command_queue_properties.PROFILING_ENABLE if timed else 0
        self.finish()
        if not self._is_shared:
            self._queue = cl.CommandQueue(self._context, self._device, properties)
            self._handle.value = self._queue.int_ptr

    def _start_with_event(
        self, launch: Launch, prepared: PreparedLaunch, gate: list[cl.Event] | None, waits: bool
    ) -> cl.Event:
        """Start a kernel whose arguments are bound, behind `gate`, and perhaps wait for it."""
        grid = launch.global_size, launch.group_size
        if not waits:
            return cl.enqueue_nd_range_kernel(self._queue, prepared.kernel, *grid, None, gate)
        with children_reported() if prepared.is_awaited else contextlib.nullcontext():
            try:
                event = cl.enqueue_nd_range_kernel(self._queue, prepared.kernel, *grid)
                wait_for(event)
            except BaseException:
                # Even after Ctrl-C, another library may free its memory only when the kernel ends.
                self._queue.finish()
                raise
        prepared.is_awaited = False
        return event

    def _keep_books(
        self, launch: Launch, prepared: PreparedLaunch, event: cl.Event, nbytes: int
    ) -> None:
        """Tell the profiles of a launch, and wait if the host is too far ahead of the device."""
        for log in self._logs:
            log.append(Launched(launch.label, event, nbytes))
        if (prepared.cost and self._backlog.add(prepared.cost)) or self._left_in_stretch <= 0:
            self._batcher.release()
            self._left_in_stretch = LAUNCHES_PER_STRETCH
            self._backlog.end_stretch(event)

    def _start_after_release(
        self,
        launch: Launch,
        memories: Sequence[Memory],
        offsets: Sequence[int],
        scalars: Sequence[Any],
        nbytes: int,
    ) -> None:
        """Try again with the pool emptied: GPU drivers claim memory only at its first use."""
        self.pool.release()
        prepared = self.prepare(launch)
        try:
            with self._lock:
                self._batcher.release()
                waits = prepared.bind(memories, offsets, scalars)
                event = self._start_with_event(launch, prepared, None, waits)
                self._keep_books(launch, prepared, event, nbytes)
        except cl.MemoryError as error:
            raise self.pool.exhausted(f"running {launch.label}") from error
        except cl.Error as error:
            raise refusal(self._device, prepared.kernel, launch, scalars, error) from error


def _bytes_touched(plan: Plan, launch: Launch, operands: Mapping[str, Any]) -> int:
    return sum(
        plan.scratch[name] if name in plan.scratch else operands[name]._span
        for name in {*launch.arrays}
    )
