"""Measure one row on one device: check it, race it, and relate it to the device's ceilings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

import clarray as xp
from benchmarks import quantized
from benchmarks.checking import check
from benchmarks.inputs import Inputs
from benchmarks.libraries import count_threads, open_clarray, open_peers
from benchmarks.rows import Row
from benchmarks.timing import Contestant, race, time_in_a_row
from benchmarks.workloads import Peer, Workload, copy_in_place, matmul

OURS = "clarray"


@dataclass
class Result:
    name: str
    first: float | None
    tuned: float
    seconds: dict[str, float] = field(default_factory=dict)  # Of every contestant.
    peer: str | None = None  # The fastest one.
    ratio: float | None = None
    share: float | None = None
    status: str = "failed"
    error: str | None = None
    # The seconds of other OpenCL libraries, or why one failed. They have no part in the ratio.
    opencl_peers: dict[str, float | str] = field(default_factory=dict)

    def compare(self) -> float:
        """Set `peer` and `ratio` from the seconds, and return the ratio."""
        self.peer = min(self.seconds.keys() - {OURS}, key=self.seconds.__getitem__)
        self.ratio = self.seconds[self.peer] / self.seconds[OURS]
        return self.ratio

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = f"{type(error).__name__}: {error}"


class Runner:
    def __init__(self, device: Any, repeats: int, brief: bool = False, alone: bool = False) -> None:
        """If `brief`, batches are short, no ceiling is measured, and the pool keeps its memory.

        If `alone`, clarray is timed with no peer, and so with no check.
        """
        self.peers = {} if alone else open_peers(device)
        self._libraries = {**self.peers, OURS: replace(open_clarray(), on_gpu=device.kind != "cpu")}
        self.inputs = Inputs(use_cuda=any(peer.on_gpu for peer in self.peers.values()))
        self.ceilings: dict[str, float] = {}
        self._device = device
        self._on_cpu = device.kind == "cpu"
        self._repeats = repeats
        self._brief = brief

    def describe(self) -> dict[str, Any]:
        """Return what a reader needs to know of the hardware, the peers and the method."""
        return {
            "device": self._device.name,
            "driver": self._device.driver,
            "host threads": count_threads(),
            "repeats": self._repeats,
            **{name: library.version for name, library in self.peers.items()},
        }

    def run(self, row: Row) -> Result:
        """Measure `row`. A wrong result or an exception is recorded, not raised."""
        result = Result(row.workload.name, row.first, row.tuned)
        with result.noting_errors():
            self._measure(row.workload, result)
        if not self._brief:
            xp.empty_cache()
        return result

    def run_together(self, rows: list[Row]) -> list[Result]:
        """Find the ratios of rows on a CPU, where a library takes all of them in its one turn.

        So its threads are waited for once, which can take longer than all the calls.
        """
        results = [Result(row.workload.name, row.first, row.tuned) for row in rows]
        turns: dict[str, list[tuple[Result, Contestant]]] = {}
        for row, result in zip(rows, results, strict=True):
            with result.noting_errors():
                inputs = self.inputs.of(row.workload)
                ours = self._ours(row.workload, inputs)
                self._check(ours, row.workload, inputs)
                for name, each in {OURS: ours, **self._rivals(row.workload, inputs)}.items():
                    turns.setdefault(name, []).append((result, each))
        for name, turn in turns.items():
            for number, (result, each) in enumerate(turn):
                with result.noting_errors():
                    result.seconds[name] = time_in_a_row(each, self._repeats, follows=number > 0)
        for result in results:
            if not result.error:
                result.compare()
        return results

    def _check(self, ours: Contestant, workload: Workload, inputs: list[np.ndarray]) -> np.ndarray:
        """Return our result, if it is right."""
        stored = ours.call()
        output = np.asarray(stored)
        check(output, workload, inputs, self.peers, stored.dtype.scale if workload.quantized else 0)
        return output

    def _measure(self, workload: Workload, result: Result) -> None:
        inputs = self.inputs.of(workload)
        ours = self._ours(workload, inputs)
        if not self.peers:
            result.seconds, result.status = race({OURS: ours}, self._repeats), "unchecked"
            return
        output = self._check(ours, workload, inputs)
        seconds = race({OURS: ours, **self._rivals(workload, inputs)}, self._repeats, self._brief)
        result.seconds = seconds
        ratio = result.compare()
        if not workload.is_tiny and not self._brief:
            moved = output.nbytes + sum(array.nbytes for array in inputs)
            if workload.quantized:
                moved //= output.itemsize
            result.share = self._shortest_time(workload, moved) / seconds[OURS]

        if workload.peers[0].library not in self._libraries:
            result.status = f"target needs {workload.peers[0].library}"
        elif ratio >= result.tuned:
            result.status = "tuned"
        elif result.first is None:
            result.status = "below tuned"
        else:
            result.status = "first" if ratio >= result.first else "BELOW FIRST"

    def _ours(self, workload: Workload, inputs: list[np.ndarray]) -> Contestant:
        library = open_clarray()
        load = partial(library.load, dtype=workload.quantized)
        call = partial(workload.ours, *map(load, inputs))
        tiny, on_cpu = workload.is_tiny, self._on_cpu
        return Contestant(call, library.wait, tiny or not on_cpu, on_cpu, library.finish, tiny)

    def _rivals(self, workload: Workload, inputs: list[np.ndarray]) -> dict[str, Contestant]:
        rivals = {}
        for peer in self._choose_peers(workload):
            library = self._libraries[peer.library]
            operands = [*peer.prepare(*map(library.load, inputs))]
            call = partial(peer.function, *operands)
            # NumPy takes an operand with one reference for a temporary, and computes in its place.
            vars(call)["operands"] = operands
            batched = workload.is_tiny or library.on_gpu
            rivals[peer.name] = Contestant(
                call, library.wait, batched, not library.on_gpu, library.finish, workload.is_tiny
            )
        return rivals

    def _choose_peers(self, workload: Workload) -> list[Peer]:
        """NumPy and our float32 compete on a CPU; elsewhere they stand in for a missing peer."""
        present = [peer for peer in workload.peers if peer.library in self._libraries]
        if self._on_cpu:
            return present
        return [peer for peer in present if peer.library not in ("NumPy", OURS)] or present

    def _shortest_time(self, workload: Workload, moved_bytes: int) -> float:
        """The time to move the operands once at copy speed, or to multiply at the best rate."""
        count = 2**24 if self._on_cpu else 2**26
        seconds = moved_bytes / self._ceiling("copy bytes/s", copy_in_place(count), 8 * count)
        if workload.flops:
            n = 2048 if self._on_cpu else 4096
            kind, product = workload.dtype, matmul(n, n, n, workload.dtype)
            if workload.quantized and not self._on_cpu:
                kind, product = "8-bit", quantized.matmul(n, n, n, against_torch=True)
            rate = self._ceiling(f"{kind} product flop/s", product, product.flops)
            seconds = max(seconds, workload.flops / rate)
        return seconds

    def _ceiling(self, name: str, workload: Workload, amount: int) -> float:
        if name not in self.ceilings:
            inputs = self.inputs.of(workload)
            if self._on_cpu or "PyTorch" in self.peers:
                contestants = self._rivals(workload, inputs)
            else:  # No peer runs on this GPU, so our own best is all that can be measured.
                contestants = {OURS: self._ours(workload, inputs)}
            self.ceilings[name] = amount / min(race(contestants, self._repeats).values())
        return self.ceilings[name]
