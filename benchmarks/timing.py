"""Time several contestants fairly: warm, synchronised, in turns, by the median."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.steady import warm_up

_BATCH_SECONDS = 0.01
_BRIEF_BATCH_SECONDS = 0.001
_LONGEST_BATCH = 1000
_TRIALS = 4
_TINY_WARM_SECONDS = 0.3
# A CPU's threads take this long to wake and spread over the cores, and its caches to fill.
_WAKING_SECONDS = 0.02
_STEADY_SECONDS = 0.002


@dataclass(frozen=True)
class Contestant:
    call: Callable[[], object]
    wait: Callable[[], object]
    batched: bool  # Whether to make many calls and wait once.
    on_cpu: bool  # Whether it competes for the host's cores.
    # Given each result. A library that defers work must not skip a call whose result is dropped.
    finish: Callable[[object], object] = lambda result: None
    keeps_results: bool = False  # Until the wait, in place of `finish`: for small arrays.


def race(contestants: dict[str, Contestant], repeats: int, brief: bool = False) -> dict[str, float]:
    """Return each contestant's median seconds per call."""
    length = _BRIEF_BATCH_SECONDS if brief else _BATCH_SECONDS
    batch_sizes = {name: _warm_up(each, length) for name, each in contestants.items()}
    samples: dict[str, list[float]] = {name: [] for name in contestants}
    # Waiting for threads to settle is most of a brief race, so there each has a single turn.
    turns, in_a_row = (1, repeats) if brief else (repeats, 1)
    for _ in range(turns):
        for name, contestant in contestants.items():
            if contestant.on_cpu:
                let_threads_settle()
            # Wake its threads and give it the caches.
            _repeat(contestant, 1, _WAKING_SECONDS if contestant.on_cpu and not brief else 0)
            samples[name] += [time_batch(contestant, batch_sizes[name]) for _ in range(in_a_row)]
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def time_in_a_row(contestant: Contestant, repeats: int, follows: bool) -> float:
    """Return the median seconds of a CPU's steady calls: `repeats`, or more if they are brief.

    Unless it `follows` a contestant with the same threads, it first waits for the others'.
    """
    time_batch(contestant, 1)
    if not follows:
        let_threads_settle()
    _repeat(contestant, 0, _STEADY_SECONDS if follows else _WAKING_SECONDS)
    return statistics.median(_repeat(contestant, repeats, _STEADY_SECONDS))


def _repeat(contestant: Contestant, least: int, seconds: float) -> list[float]:
    samples: list[float] = []
    while len(samples) < least or sum(samples) < seconds:
        samples.append(time_batch(contestant, 1))
    return samples


def _warm_up(contestant: Contestant, batch_seconds: float) -> int:
    """Get building and autotuning over with, and return the number of calls for a batch."""
    time_batch(contestant, 1)
    if contestant.keeps_results:
        # Small calls share a launch once they have paid for its program.
        warm_up(lambda: time_batch(contestant, _LONGEST_BATCH), _TINY_WARM_SECONDS)
    return batch_size(contestant, batch_seconds) if contestant.batched else 1


def batch_size(contestant: Contestant, batch_seconds: float, trial: int = 3) -> int:
    """Return the number of calls that take about `batch_seconds`, from trials of so many."""
    if contestant.keeps_results:
        return _LONGEST_BATCH
    # A trial in which fusion plans or builds would leave so short a batch that its wait shows.
    quickest = min(time_batch(contestant, trial) for _ in range(_TRIALS))
    return max(1, min(_LONGEST_BATCH, round(batch_seconds / quickest)))


def time_batch(contestant: Contestant, calls: int) -> float:
    """Return the seconds per call of `calls` calls and one wait."""
    call, kept = contestant.call, []
    finish = kept.append if contestant.keeps_results else contestant.finish
    start = time.perf_counter()
    for _ in range(calls):
        finish(call())
    contestant.wait()
    return (time.perf_counter() - start) / calls


def let_threads_settle(interval: float = 0.01, limit: float = 1.0) -> None:
    """Wait until the process is idle: BLAS and OpenMP workers spin for a while after a call."""
    deadline = time.perf_counter() + limit
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(interval)
        if time.process_time() - before < interval / 10:
            return
