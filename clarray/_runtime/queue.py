"""The queue that runs the work of one device."""

import atexit
import sys
import threading
from collections.abc import Callable, Mapping
from ctypes import c_void_p
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clarray._runtime.drivers.batching import Batcher
from clarray._runtime.drivers.discovery import is_pocl
from clarray._runtime.eventless import starter
from clarray._runtime.forking import before_each_fork, never_free, owns_drivers
from clarray._runtime.launch import Launch, Plan
from clarray._runtime.pool import Memory, Pool, works_in_place
from clarray._runtime.programs import Programs
from clarray._runtime.recording import current_recorder, recorders
from clarray._runtime.refusals import refusal
from clarray._runtime.staging import Staging
from clarray._runtime.waiting import Backlog, wait_for

# A loop that never reads a result may run at most twice this many launches ahead of the device.
_LAUNCHES_PER_CHECKPOINT = 2048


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
        # Held from a kernel's first argument to its launch: kernel objects are shared by threads.
        self._lock = threading.RLock()
        self._logs: list[list[Launched]] = []
        self._until_checkpoint = _LAUNCHES_PER_CHECKPOINT
        self._backlog = Backlog()
        self._batcher = Batcher(self._context)
        on_host = shares_host_memory and works_in_place(self._queue)
        self._batches = on_host and is_pocl(device)
        self._is_shared = False
        self._staging = Staging()
        self.pool = Pool(self._context, device, on_host, self.finish)
        self.programs = Programs(self._context, device)
        never_free(self)
        atexit.register(self._finish_at_exit)
        if shares_host_memory:
            # As a fork exits, Intel's CPU runtime would wait for ever for the work in flight.
            before_each_fork(self.finish)

    def finish(self) -> None:
        """Wait for all work given so far. A fork, which gets here as it exits, has none."""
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
            try:
                self._enqueue(plan, launch, operands, scratch)
            except cl.Error:
                self._enqueue_after_release(plan, launch, operands, scratch)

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
        if self._backlog.stretches:
            self.finish()
        try:
            move(self._queue, *arguments)
        except cl.MemoryError:
            self.pool.release()
            try:
                move(self._queue, *arguments)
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

    def _enqueue(
        self, plan: Plan, launch: Launch, operands: Mapping[str, Any], scratch: Mapping[str, Memory]
    ) -> None:
        kernel: Any = self.programs.kernel(launch.source, launch.kernel, launch.options)
        offsets: list[int] = []
        shared = False
        with self._lock:
            for name in launch.arrays:
                if scratch and name in scratch:
                    memory, offset = scratch[name], 0
                else:
                    array = operands[name]
                    memory, offset = array._memory, array._offset
                    shared = shared or memory.shared
                kernel.set_arg(len(offsets), memory.block[0])
                offsets.append(offset)
            index = len(offsets)
            # The public set_arg takes 60 times as long to find out that a value is plain bytes.
            kernel._set_arg_buf(index, launch.offsets.pack(*offsets) + launch.params)
            for name in launch.scalars:
                index += 1
                kernel._set_arg_buf(index, operands[name])
            size = launch.global_size
            gate = self._batcher.admit(size[0] == 1 and not shared) if self._batches else None
            self._until_checkpoint -= 1
            if not (gate or shared or launch.work or self._logs or self._until_checkpoint <= 0):
                start = launch.starters.get(kernel)
                if start is None:
                    start = launch.starters[kernel] = starter(self._handle, kernel, launch)
                # If it fails, pyopencl tries again and raises the error.
                if not start():
                    return
            try:
                event = cl.enqueue_nd_range_kernel(
                    self._queue, kernel, size, launch.group_size, None, gate
                )
                if shared:
                    # Other libraries know nothing of this queue.
                    wait_for(event)
            except BaseException:
                # Even after Ctrl-C, their memory may be freed only when the kernel has ended.
                if shared:
                    self._queue.finish()
                raise
            for log in self._logs:
                sizes = (
                    plan.scratch[name] if name in scratch else operands[name]._span
                    for name in {*launch.arrays}
                )
                log.append(Launched(launch.label, event, sum(sizes)))
            if launch.work:
                self._backlog.add(event, launch.work)
            if self._until_checkpoint <= 0:
                self._batcher.release()
                self._until_checkpoint = _LAUNCHES_PER_CHECKPOINT
                self._backlog.pass_checkpoint(event)

    def _enqueue_after_release(
        self, plan: Plan, launch: Launch, operands: Mapping[str, Any], scratch: Mapping[str, Memory]
    ) -> None:
        """Try again with the pool emptied: GPU drivers claim memory only at its first use."""
        self.pool.release()
        try:
            self._enqueue(plan, launch, operands, scratch)
        except cl.MemoryError as error:
            raise self.pool.exhausted(f"running {launch.label}") from error
        except cl.Error as error:
            kernel = self.programs.kernel(launch.source, launch.kernel, launch.options)
            raise refusal(self._device, kernel, launch, operands, error) from error
