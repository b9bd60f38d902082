"""Keeping the host a little ahead of a device, so that Ctrl-C finds little work queued.

Launches are grouped in stretches, and the host ends one only after the one before it has run.
Python sees Ctrl-C between waits for a driver; very long ones are polled.
"""

import contextlib
import time
from collections import deque
from typing import NamedTuple

import pyopencl as cl

from clarray._runtime.exiting import give_way_to_exit

# At most two stretches are ever queued.
LAUNCHES_PER_STRETCH = 256
_SECONDS_PER_STRETCH = 0.2
# Work is counted as in `Launch.work`. Few kernels are this slow.
_FIRST_SECONDS_PER_WORK = 5e-8
# Even a matrix product this large takes so long that looking now and then delays nothing.
_LEAST_POLLED_WORK = 1 << 33
_LONGEST_SLEEP = 0.01
_SLEEP_OVER_WAITED = 1 / 64


class Cost:
    """How long a launch takes at most: a cautious guess, lowered as it is seen to end sooner."""

    __slots__ = ("seconds", "work")

    def __init__(self, work: int) -> None:
        self.work = work
        self.seconds = work * _FIRST_SECONDS_PER_WORK


class Stretch(NamedTuple):
    """Launches that are waited for together."""

    last: cl.Event
    began: float
    # How often each launch that is not short was started.
    starts: dict[Cost, int]


class Backlog:
    """The stretches of one queue that may not have run yet. Its callers hold that queue's lock."""

    def __init__(self) -> None:
        self.stretches: deque[Stretch] = deque()
        self._began = time.perf_counter()
        self._starts: dict[Cost, int] = {}
        self._seconds = 0.0

    def add(self, cost: Cost) -> bool:
        """Count a launch that is not short, and tell whether it fills the stretch."""
        self._starts[cost] = self._starts.get(cost, 0) + 1
        self._seconds += cost.seconds
        return self._seconds >= _SECONDS_PER_STRETCH

    def end_stretch(self, event: cl.Event) -> None:
        """End the stretch with the launch of `event`, and wait for those before it."""
        starts, self._starts, self._seconds = self._starts, {}, 0.0
        self.stretches.append(Stretch(event, self._began, starts))
        self.wait(leaving=1)

    def wait(self, leaving: int = 0) -> None:
        """Wait for the stretches that have been ended, but for the last `leaving`."""
        for stretch in [*self.stretches][: -leaving or None]:
            give_way_to_exit()
            event, began, starts = stretch
            if any(cost.work >= _LEAST_POLLED_WORK for cost in starts):
                _poll(event)
            # A signal's handler may have waited for it meanwhile.
            with contextlib.suppress(ValueError):
                self.stretches.remove(stretch)
            wait_for(event)
            elapsed = time.perf_counter() - began
            for cost, count in starts.items():
                cost.seconds = min(cost.seconds, elapsed / count)
        if not self._starts:
            self._began = time.perf_counter()


def wait_for(event: cl.Event) -> None:
    """Wait for a launch. Its failure is no pyopencl error, after which it would be made again."""
    # NVIDIA's wait can succeed on a failed event.
    try:
        event.wait()
        problem = f"status {status}" if (status := event.command_execution_status) < 0 else None
    except cl.Error as error:
        problem = str(error)
    if problem:
        raise RuntimeError(
            f"a kernel failed on the device, so recent results may be wrong ({problem})"
        )


def _poll(event: cl.Event) -> None:
    # A driver need not start anything until it is flushed or waited for.
    event.command_queue.flush()
    start = time.perf_counter()
    while event.command_execution_status > cl.command_execution_status.COMPLETE:
        time.sleep(min(_LONGEST_SLEEP, (time.perf_counter() - start + 0.01) * _SLEEP_OVER_WAITED))
