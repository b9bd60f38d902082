"""Time one side in a job of its own: warm up beside the other jobs, then repeat alone."""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import clarray as xp
from benchmarks.cli import positive
from benchmarks.libraries import count_threads
from benchmarks.scheduling import Outcome, Turn

Sample = Callable[[], float]  # Does the work, waits for it, and returns its seconds.

_LONGEST_WARM_UP = 4  # As a multiple of `Method.warm`.
_IDLE_ROUND_TRIP = 5e-4  # A GPU that serves another process answers only after a time slice.
_LONGEST_DRAIN = 1.0
_LONG_SAMPLE = 2.0  # A build or two hardly shows in a sample of this many seconds.


@dataclass(frozen=True)
class Method:
    device: str | int | None
    repeats: int
    warm: float
    budget: float


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--total", type=float, default=0, help="seconds after which to stop and report what ran")
    add("--limit", type=float, default=20, help="seconds for one timed call (%(default)s)")
    add(
        "--warm",
        type=float,
        default=1,
        help="seconds of calls without a build, after which fusion has settled (%(default)s)",
    )
    add("--budget", type=float, default=0.3, help="seconds of repeats for a side (%(default)s)")
    add(
        "--jobs",
        type=positive,
        default=max(1, count_threads() - 2),
        help="processes that make inputs, build and warm up at once; all pause while one is timed",
    )


def warm_up(sample: Sample, seconds: float) -> int:
    """Repeat until `seconds` of work have passed without a build; return the samples since one.

    Other jobs slow and pause the samples, so each counts as the quickest one.
    """
    spent, quickest, quiet = 0.0, float("inf"), 0
    while spent < _LONGEST_WARM_UP * seconds and (not quiet or quiet * quickest < seconds):
        builds, start = xp.cache_info().builds, time.perf_counter()
        quickest = min(quickest, sample())
        spent += min(time.perf_counter() - start, seconds / 4)
        quiet = quiet + 1 if builds == xp.cache_info().builds else 0
    return quiet


def time_alone(
    turn: Turn, sample: Sample, ping: Callable[[], object], method: Method, quiet: int | None = None
) -> Outcome:
    """Return the median of the last samples. `ping` gives the device a trifle to do, and waits.

    `quiet` is from `warm_up`. If those samples prove under half of `method.warm`, more follow.
    """
    ping()
    samples: list[float] = []
    with turn:
        drain(ping)
        start = time.perf_counter()
        while True:
            turn.restart_limit()
            builds = xp.cache_info().builds
            samples = [*samples, sample()][-method.repeats :]
            spent = time.perf_counter() - start
            if quiet is not None and spent < _LONGEST_WARM_UP * method.warm:
                quiet = quiet + 1 if builds == xp.cache_info().builds else 0
                if quiet < len(samples) or quiet * min(samples) < method.warm / 2:
                    continue
            # Of three samples, one that built a kernel is not the median.
            enough = len(samples) >= 3 or sum(samples) > _LONG_SAMPLE
            if len(samples) == method.repeats or (enough and spent > method.budget):
                break
    return {"seconds": statistics.median_low(samples), "samples": samples}


def drain(ping: Callable[[], object]) -> None:
    """Wait for the device to finish what the paused jobs had queued."""
    deadline, prompt = time.perf_counter() + _LONGEST_DRAIN, 0
    while prompt < 5 and (start := time.perf_counter()) < deadline:
        ping()
        prompt = prompt + 1 if time.perf_counter() - start < _IDLE_ROUND_TRIP else 0
