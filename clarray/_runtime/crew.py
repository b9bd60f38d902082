"""Sharing out a launch's work-groups among threads that stay awake from one launch to the next.

PoCL's threads sleep after each launch, and its caller sleeps until they end. These wake-ups take
longer than a pass over a few megabytes does. So the calling thread works too, beside a thread for
each other core. Their loop is crew.cl, which PoCL compiles as it does any kernel.
"""

import ctypes
import functools
import os
import platform
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from clarray._runtime.drivers.host_process import (
    children_reported,
    roomy_thread_stacks,
    threads_deaf_to_signals,
)
from clarray._runtime.drivers.pocl_direct import WorkGroup
from clarray._runtime.forking import never_free
from clarray._runtime.programs import Programs

# A process that makes fewer launches than this would not win back the build.
_LAUNCHES_BEFORE_HIRING = 8
# How long a thread waits for more work before it sleeps.
_LINGER_NANOSECONDS = 1_000_000
_MOST_CORES = 1024
# Room enough for the fields of `Crew` that follow the settings, and for each `Seat`.
_ROOM = 1024
_ALIGNMENT = 128
_SYSTEM_CALLS = ("sem_wait", "sem_post", "sched_yield", "sched_getcpu", "clock_gettime")
_LEAD = ctypes.CFUNCTYPE(None)

_hiring = threading.RLock()


class _Settings(ctypes.Structure):
    """The start of `Crew` in crew.cl, whose kernel fills in from `lead` to `seat_bytes`."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in _SYSTEM_CALLS),
        *((name, ctypes.c_int64) for name in ("seat_count", "linger_nanoseconds")),
        *((name, ctypes.c_uint64) for name in ("lead", "play", "serve")),
        *((name, ctypes.c_uint64) for name in ("first_seat", "seat_bytes")),
        ("seat_of_core", ctypes.c_uint16 * _MOST_CORES),
    )


class Crew:
    """The threads for one of PoCL's devices. All of its queues share them."""

    def __init__(self, device: cl.Device) -> None:
        self._device = device
        self._launches_before_hiring = _LAUNCHES_BEFORE_HIRING
        self._lead: Callable[..., None] | None = None
        self._play: Callable[..., None] | None = None
        # The atomics and the calls through pointers have been tried on no other system.
        self._may_hire = platform.machine() == "x86_64" and platform.libc_ver()[0] == "glibc"

    def is_ready(self) -> bool:
        """Count a launch that could use the threads, and tell whether they have been started."""
        if self._may_hire:
            self._launches_before_hiring -= 1
            if self._launches_before_hiring < 0:
                with _hiring:
                    if self._may_hire:
                        self._lead, self._may_hire = self._hire(), False
        return self._lead is not None

    def call(self, work_group: WorkGroup, groups: int) -> Callable[[], None]:
        """Return a built-in call that runs all `groups`. It is valid while `work_group` lives."""
        assert self._lead is not None
        return functools.partial(self._lead, *work_group.entry, ctypes.c_size_t(groups))

    def calls(self, launches: Sequence[tuple[WorkGroup, int]]) -> list[Callable[[], None]]:
        """Return built-in calls that run launches in turn, each of so many groups."""
        if not self.is_ready():
            return [call for work_group, groups in launches for call in work_group.calls(groups)]
        assert self._play is not None
        words: list[Any] = [
            word
            for work_group, groups in launches
            for word in (*(ctypes.cast(x, ctypes.c_void_p).value for x in work_group.entry), groups)
        ]
        table = (ctypes.c_uint64 * len(words))(*words)
        return [functools.partial(self._play, table, ctypes.c_size_t(len(launches)))]

    def _hire(self) -> Callable[..., None] | None:
        """Start the threads, and return what runs a launch; or None, if the driver will not."""
        cores = sorted(os.sched_getaffinity(0))
        seats = min(len(cores), self._device.max_compute_units, _MOST_CORES)
        size = ctypes.sizeof(_Settings) + _ROOM * (1 + seats)
        room = np.zeros(size + _ALIGNMENT, np.uint8)
        memory = room[-room.ctypes.data % _ALIGNMENT :][:size]
        never_free(memory)
        settings, libc = _Settings.from_buffer(memory.data), ctypes.CDLL(None)
        for name in _SYSTEM_CALLS:
            setattr(settings, name, ctypes.cast(libc[name], ctypes.c_void_p))
        settings.seat_count, settings.linger_nanoseconds = seats, _LINGER_NANOSECONDS
        if not self._load(memory) or not settings.lead:
            return None
        # Unpinned, threads often wake on their waker's core, and stay there for a whole launch.
        pins = seats == len(cores) and cores[-1] < _MOST_CORES
        pins = pins and os.environ.get("POCL_AFFINITY") != "0"
        with roomy_thread_stacks(), threads_deaf_to_signals():
            # Seat 0 is always the leader's, unless seats belong to cores.
            for seat in range(0 if pins else 1, seats):
                thread = ctypes.c_ulong()
                place = settings.first_seat + seat * settings.seat_bytes
                start = map(ctypes.c_void_p, (settings.serve, place))
                # The others take the groups of a seat that gets no thread.
                if libc.pthread_create(ctypes.byref(thread), None, *start) == 0 and pins:
                    mask = (1 << cores[seat]).to_bytes(_MOST_CORES // 8, "little")
                    libc.pthread_setaffinity_np(thread, ctypes.c_size_t(len(mask)), mask)
                    settings.seat_of_core[cores[seat]] = seat
        address = ctypes.c_void_p(memory.ctypes.data)
        self._play = functools.partial(_LEAD(settings.play), address)
        return functools.partial(_LEAD(settings.lead), address)

    def _load(self, memory: np.ndarray) -> bool:
        """Run the kernel of crew.cl on `memory`, and tell whether its code will stay loaded."""
        source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
        try:
            context = cl.Context([self._device])
            queue = cl.CommandQueue(context)
            programs = Programs(context, self._device)
            kernel = programs.kernel(source, "prepare_crew", f"-DMOST_CORES={_MOST_CORES}")
            buffer = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
            never_free((queue, programs, buffer))
            kernel.set_args(buffer, np.uint64(0))
            with children_reported():
                try:
                    cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,))
                finally:
                    queue.finish()
        except (RuntimeError, cl.Error):
            return False
        loaded = WorkGroup.find(kernel, self._device, 1, 0, ())
        never_free(loaded)
        return loaded is not None


@functools.cache
def crew_of(device: cl.Device) -> Crew:
    """Return the one crew of `device`."""
    return Crew(device)
