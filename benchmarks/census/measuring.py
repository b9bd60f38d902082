"""The work of each process: claim a few rows, check them beside the others, and time them alone."""

import collections
import contextlib
import json
import os
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import clarray as xp
from benchmarks import cli
from benchmarks.census.operands import share_through
from benchmarks.census.rows import Row
from benchmarks.census.sides import check, open_sides
from benchmarks.libraries import keep_freed_memory
from benchmarks.scheduling import Outcome, Turn
from benchmarks.steady import drain
from benchmarks.timing import Contestant, let_threads_settle, time_batch
from clarray._graph import modes

# Neighbours share kernels and operands, and their operands stay on the device until the turn.
_ROWS_IN_A_TURN = 6
# Quick calls are timed in batches of about this length, and slow ones just once.
_BATCH_SECONDS = 0.0015
_REPEATED_SECONDS = 0.02


class Census(NamedTuple):
    """What the processes share. `folder` has their claims, their results and the operands."""

    rows: list[Row]
    device: str | int | None
    n: int
    repeats: int
    folder: Path

    def claims(self) -> Iterator[list[Row]]:
        """Yield runs of rows that no other process has."""
        for start in range(0, len(self.rows), _ROWS_IN_A_TURN):
            try:
                (self.folder / f"{start}.claim").touch(exist_ok=False)
            except FileExistsError:
                continue
            yield self.rows[start : start + _ROWS_IN_A_TURN]

    def record(self, result: Outcome) -> None:
        with (self.folder / f"{os.getpid()}.jsonl").open("a") as file:
            file.write(json.dumps(result) + "\n")
        times = " against ".join(map(cli.format_seconds, result.get("seconds", {}).values()))
        cli.progress(f"{result['row']}: {result.get('fault', times)}")

    def results(self) -> list[Outcome]:
        texts = (path.read_text() for path in self.folder.glob("*.jsonl"))
        return [json.loads(line) for text in texts for line in text.split("\n")[:-1]]


def work(turn: Turn | None, census: Census) -> Outcome:
    """Measure rows until none is left. With no `turn`, there is no other process."""
    keep_freed_memory()
    if turn:
        share_through(census.folder)
    with (
        xp.use_device(xp.default_device() if census.device is None else census.device) as device,
        warnings.catch_warnings(action="ignore"),
    ):
        sides = open_sides(device, census.n)
        trifle = xp.zeros(1)
        trifle.copy().get()
        for rows in census.claims():
            entrants = {}
            for row in rows:
                with modes.using(modes.ALWAYS):
                    fault, refusal = check(row, *sides, census.n)
                if fault:
                    census.record({"row": row.label, "fault": fault})
                    continue
                able = sides[:1] if refusal else sides
                contestants = {x.name: x.contestant(row, device) for x in able}
                entrants[row] = refusal, contestants, _warm_mode(contestants["clarray"])
            results = []
            with turn or contextlib.nullcontext():
                if turn and device.kind != "cpu":
                    drain(lambda: trifle.copy().get())
                for row, (refusal, contestants, mode) in entrants.items():
                    if turn:
                        turn.restart_limit()
                    with modes.using(mode):
                        results.append({"row": row.label, **_race(contestants, census.repeats)})
                    results[-1] |= {"refusal": refusal} if refusal else {}
            for result in results:
                census.record(result)
            entrants.clear()
            for side in sides:
                side.release()
    return {}


def _warm_mode(contestant: Contestant) -> modes.Mode:
    """Build all that later calls need, and return the mode in which to make them.

    A call that can be fused is so at once, as it would be when hot. That costs it some Python.
    """
    with modes.using(modes.ALWAYS):
        if any(name.startswith("fused") for name in _kernels(contestant)):
            return modes.ALWAYS
    time_batch(contestant, 1)
    return modes.current()


def _race(contestants: dict[str, Contestant], repeats: int) -> Outcome:
    seconds = {name: _time(each, repeats) for name, each in contestants.items()}
    ours, *theirs = seconds.values()
    result: Outcome = {"seconds": seconds, "ratio": theirs[0] / ours if theirs else None}
    if (not theirs or theirs[0] < ours) and ours < _REPEATED_SECONDS:
        result["kernels"] = _kernels(contestants["clarray"])
    return result


def _time(contestant: Contestant, repeats: int) -> float:
    """Return the median seconds of a call that has been made before."""
    if contestant.on_cpu:
        let_threads_settle()
    # The first call may have to get its memory from the driver or the system.
    if (first := _time_built(contestant)) > 5 * _REPEATED_SECONDS:
        return first
    if (second := _time_built(contestant)) > _REPEATED_SECONDS:
        return min(first, second)
    calls = max(1, round(_BATCH_SECONDS / second))
    if calls > 1:
        # After a pause, the host's first few calls are several times as slow as the rest.
        calls = max(1, round(_BATCH_SECONDS / time_batch(contestant, 2 * calls)))
    return statistics.median(time_batch(contestant, calls) for _ in range(repeats))


def _time_built(contestant: Contestant) -> float:
    """Time one call, and another if fusion has just built a program for it."""
    builds, seconds = xp.cache_info().builds, time_batch(contestant, 1)
    return seconds if builds == xp.cache_info().builds else time_batch(contestant, 1)


def _kernels(contestant: Contestant) -> dict[str, str]:
    """Return the launches of one call, and their time on the device, by name."""
    with xp.profile() as profile:
        time_batch(contestant, 1)
    times = collections.defaultdict(list)
    for kernel in profile.kernels:
        times[kernel.name].append(kernel.seconds)
    return {name: f"{len(x)} in {cli.format_seconds(sum(x))}" for name, x in times.items()}
