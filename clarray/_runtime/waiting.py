"""Waiting for a queue in short stretches, since Python sees Ctrl-C only between calls to a driver.

Work is counted as in `Launch.work`. Short waits are left to the driver, which ends them soonest.
"""

import time
from collections import deque
from typing import NamedTuple

import pyopencl as cl

_WORK_PER_STRETCH = 1 << 26
# Even a matrix product this large takes so long that looking now and then delays nothing.
_LEAST_POLLED_WORK = 1 << 33
_LONGEST_SLEEP = 0.01
_SLEEP_OVER_WAITED = 1 / 64


class Stretch(NamedTuple):
    """Launches that are waited for together."""

    last: cl.Event
    work: int
    checkpoints_before: int


class Backlog:
    """The stretches of one queue that may not have run yet. Its callers hold that queue's lock."""

    def __init__(self) -> None:
        self.stretches: deque[Stretch] = deque()
        self._work = 0
        self._checkpoints = 0

    def add(self, event: cl.Event, work: int) -> None:
        """Count a launch that is not short."""
        self._work += work
        if self._work >= _WORK_PER_STRETCH:
            self._end_stretch(event)

    def pass_checkpoint(self, event: cl.Event) -> None:
        """Make `event` a checkpoint, and wait for the one before it."""
        self._end_stretch(event)
        self._checkpoints += 1
        self._wait_until(self._checkpoints - 1)

    def wait(self) -> None:
        """Wait for all but the last, short part of the work."""
        self._wait_until(self._checkpoints + 1)

    def _end_stretch(self, event: cl.Event) -> None:
        self.stretches.append(Stretch(event, self._work, self._checkpoints))
        self._work = 0

    def _wait_until(self, checkpoint: int) -> None:
        while self.stretches and self.stretches[0].checkpoints_before < checkpoint:
            event, work, _ = self.stretches[0]
            if work >= _LEAST_POLLED_WORK:
                _poll(event)
            self.stretches.popleft()
            wait_for(event)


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
