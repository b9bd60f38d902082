"""Rough times, by which fusion decides what is worth a look and what is worth a build."""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from clarray._runtime.traits import Traits
from clarray._types.sizes import derive

if TYPE_CHECKING:
    from clarray._graph.operation import Operation

# What the host spends on a launch, and on a step that shares one.
LAUNCH_SECONDS = 1e-5
STEP_SECONDS = 1e-6
# With fewer steps, making their table costs more than their launches would. A function that is
# fused or compiled joins two as well.
LEAST_JOINED = 3
# What it takes to look at one node for fusion, or to write out one kind of step.
LOOK_SECONDS = 2e-4

_CPU_BYTES_PER_CORE_SECOND = 4e9
_MOST_CPU_BYTES_PER_SECOND = 5e10
_GPU_BYTES_PER_UNIT_SECOND = 1.5e10
# For steps, which one core or one work-group takes.
_CACHED_BYTES_PER_SECOND = 5e10
_GPU_ELEMENT_SECONDS = 6e-10
# Work is counted as in `Launch.work`.
_SECONDS_PER_WORK = 2e-11
_BUILD_SECONDS = 0.1
_BUILD_SECONDS_PER_ARRAY = 0.005
_CPU_OVER_GPU_BUILD = 2
_BRIEF_CPU_LAUNCH_SECONDS = 4.5e-6

# Together, these shares bound what fusion can cost a program in which nothing recurs for long.
_LOOKING_SHARE = 0.04
BUILDING_SHARE = 0.04
_FIRST_LOOK_SECONDS = 0.03
_MOST_ADVANCED_SECONDS = 2.0
# Work gets a build in advance once it has come this often.
LEAST_RUNS = 3
_IMPORTED_AT = time.monotonic()


def bytes_per_second(traits: Traits) -> float:
    """Return how quickly a device moves memory."""
    if traits.is_cpu:
        return min(_MOST_CPU_BYTES_PER_SECOND, traits.compute_units * _CPU_BYTES_PER_CORE_SECOND)
    return traits.compute_units * _GPU_BYTES_PER_UNIT_SECOND


def seconds(operation: "Operation") -> float:
    """Return how long an operation takes."""
    return operation.seconds


def least_joined(is_forced: bool) -> int:
    """Return the length of the shortest run of steps that shares a launch."""
    return 2 if is_forced else LEAST_JOINED


def total_seconds(operations: Sequence["Operation"]) -> float:
    """Return how long operations take in turn. Steps between others need launches of their own."""
    runs = [
        (are_steps, len([*run]))
        for are_steps, run in groupby(x.kind is not None for x in operations)
    ]
    launches = sum(min(length, LEAST_JOINED - 1) for are_steps, length in runs if are_steps)
    return sum(map(seconds, operations)) + (launches * LAUNCH_SECONDS if len(runs) > 1 else 0)


def launch_seconds(traits: Traits, nbytes: int, work: int) -> float:
    """Return how long a launch takes that moves `nbytes`, and does a product's `work`."""
    return LAUNCH_SECONDS + nbytes / bytes_per_second(traits) + work * _SECONDS_PER_WORK


def step_seconds(traits: Traits, elements: int, nbytes: int) -> float:
    """Return how long a step takes; STEP_SECONDS if the device is quicker than the host."""
    taken = nbytes / _CACHED_BYTES_PER_SECOND if traits.is_cpu else elements * _GPU_ELEMENT_SECONDS
    return STEP_SECONDS if taken < 2 * STEP_SECONDS else taken


def launches_worth(traits: Traits, nbytes: int) -> int:
    """Return how many launches take as long as moving `nbytes`."""
    return derive(int, nbytes / bytes_per_second(traits) / LAUNCH_SECONDS)


def saved_by_joining(traits: Traits) -> float:
    """Return how much sooner an operation is over as a step than as a launch."""
    return (_BRIEF_CPU_LAUNCH_SECONDS if traits.is_cpu else LAUNCH_SECONDS) - STEP_SECONDS


def build_seconds(traits: Traits, arrays: int) -> float:
    """Return how long a program takes to build, if its code names so many arrays."""
    seconds = _BUILD_SECONDS + arrays * _BUILD_SECONDS_PER_ARRAY
    return seconds * _CPU_OVER_GPU_BUILD if traits.is_cpu else seconds


class Allowance:
    """Time that may be spent on work that might never come again.

    Looking at it may take a share of the time that unfused work has taken, with some to start with.
    Building for it, before it has paid for that, may take a share of the process's time.
    """

    def __init__(self) -> None:
        self._for_looks = _FIRST_LOOK_SECONDS
        self._for_builds = 0.0
        self._counted_until = _IMPORTED_AT

    def earn(self, seconds: float) -> None:
        """Count unfused work."""
        self._for_looks += seconds * _LOOKING_SHARE

    def spend(self, seconds: float) -> bool:
        """Take `seconds` for a look, if there are that many."""
        if self._for_looks < seconds:
            return False
        self._for_looks -= seconds
        return True

    def advance(self, seconds: float) -> bool:
        """Take `seconds` for a build, if there are that many."""
        now = time.monotonic()
        earned = (now - self._counted_until) * BUILDING_SHARE
        self._for_builds = min(self._for_builds + earned, _MOST_ADVANCED_SECONDS)
        self._counted_until = now
        if self._for_builds < seconds:
            return False
        self._for_builds -= seconds
        return True
