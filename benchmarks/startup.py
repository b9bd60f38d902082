"""Measure start-up time, build counts, scratch memory and scaling against their limits."""

import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import clarray as xp
from benchmarks import workloads
from benchmarks.cli import (
    chosen_names,
    format_seconds,
    format_table,
    make_parser,
    progress,
    resolve_device,
)
from benchmarks.inputs import Inputs
from benchmarks.libraries import launch_waiting
from benchmarks.probes import run_probe, run_python
from benchmarks.timing import Contestant, race
from benchmarks.workloads import Workload

# Each operation at a scale of 1 or 10. Scale 1 already outgrows a processor's caches.
_SCALED: dict[str, Callable[[int], Workload]] = {
    "softmax": lambda scale: workloads.softmax((8192 * scale, 1024), 1),
    "argmax": lambda scale: workloads.reduction("argmax", (4096 * scale, 4096), 1),
    "addmm": lambda scale: workloads.addmm(1024 * scale, 1024, 1024),
    "col2im": lambda scale: workloads.col2im(16 * scale, 32, 56, 56),
    "conv3d": lambda scale: workloads.conv3d((scale, 16, 28, 28), 64, 64),
}
# Scratch as a share of the input. Unfolding along just one axis of the filter would take 3.
_SCRATCH_LIMITS = (
    (workloads.softmax((4096, 1024), 1), 0.05),
    (workloads.softmax((4096, 1024), 0), 0.05),
    (workloads.softmax((4, 1_000_000), 1), 0.05),
    (workloads.reduction("argmax", (4096, 4096), 1), 0.05),
    (workloads.reduction("argmax", (4096, 4096), 0), 0.05),
    (workloads.reduction("argmax", (4096, 4096), None), 0.05),
    (workloads.col2im(8, 32, 56, 56), 0.05),
    (workloads.conv3d((1, 16, 28, 28), 64, 64), 2.0),
)


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    limit: float | None
    detail: str = ""

    @property
    def status(self) -> str:
        if self.limit is None:
            return ""
        return "met" if self.value <= self.limit else "MISSED"


class Meter:
    """The measurements, on one device. Each yields one or more figures."""

    def __init__(self, device: Any, repeats: int) -> None:
        self._device = device
        self._repeats = repeats
        self._inputs = Inputs()

    def measurements(self) -> dict[str, Callable[[], Iterator[Figure]]]:
        return {
            "import": self._import_time,
            "first use": self._first_use,
            **{f"builds: {name}": partial(self._builds, name) for name in _SCALED},
            **{f"scratch: {w.name}": partial(self._scratch, w, top) for w, top in _SCRATCH_LIMITS},
            **{f"scaling: {name}": partial(self._scaling, name) for name in _SCALED},
        }

    def _import_time(self) -> Iterator[Figure]:
        code = "from time import perf_counter as now; t = now(); import {}; print(now() - t)"
        samples = [
            [
                run_python(self._device, "-c", code.format(names))
                for names in ("clarray", "numpy, pyopencl")
            ]
            for _ in range(self._repeats)
        ]
        ours, theirs = map(statistics.median, zip(*samples, strict=True))
        yield _time_ratio("import clarray, over numpy and pyopencl", ours, theirs, 1.5)

    def _first_use(self) -> Iterator[Figure]:
        samples = []
        for _ in range(self._repeats):
            with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
                cold, later = (
                    run_probe(self._device, ours, "first_use"),
                    run_probe(self._device, ours, "first_use"),
                )
                plain = run_probe(self._device, theirs, "plain_build")
            samples.append(
                (plain, cold["kernel"], later["kernel"], cold["opening"], later["opening"])
            )
        plain, cold, later, opening, reopening = map(statistics.median, zip(*samples, strict=True))
        on_pocl = "Portable Computing Language" in self._device.driver  # The limits are PoCL's.
        cold_limit, later_limit = (1 / 3, 1 / 15) if on_pocl else (None, None)
        yield _time_ratio("a kernel's first use, over a plain cold build", cold, plain, cold_limit)
        yield _time_ratio("the same in a later process", later, plain, later_limit)
        yield _time_ratio("a process's first operation, over that build", opening, plain, None)
        yield _time_ratio("the same in a later process", reopening, plain, None)

    def _builds(self, operation: str) -> Iterator[Figure]:
        with tempfile.TemporaryDirectory() as cache:
            builds = run_probe(self._device, cache, "count_builds", operation)
        yield Figure(f"builds for 200 random shapes and betas: {operation}", builds, 12)

    def _scratch(self, workload: Workload, limit: float) -> Iterator[Figure]:
        scratch, _ = self._memory(workload)
        size = self._inputs.of(workload)[0].nbytes
        name = f"scratch over input: {workload.name}"
        yield Figure(name, scratch / size, limit, f"{scratch:,} / {size:,} bytes")

    def _scaling(self, operation: str) -> Iterator[Figure]:
        pair = {"large": _SCALED[operation](10), "small": _SCALED[operation](1)}
        large, small = (self._memory(workload)[1] for workload in pair.values())
        name = f"ten times the elements: {operation}"
        yield Figure(f"{name}, memory", large / small, 10, f"{large:,} / {small:,} bytes")
        on_cpu = self._device.kind == "cpu"
        contestants = {
            size: Contestant(
                self._bind(workload), xp.synchronize, not on_cpu, on_cpu, launch_waiting
            )
            for size, workload in pair.items()
        }
        seconds = race(contestants, self._repeats)
        yield _time_ratio(f"{name}, time", seconds["large"], seconds["small"], 12)

    def _bind(self, workload: Workload) -> Callable[[], object]:
        return partial(workload.ours, *map(xp.asarray, self._inputs.of(workload)))

    def _memory(self, workload: Workload) -> tuple[int, int]:
        """Return one call's scratch bytes, and its peak with the operands and the result."""
        others = xp.memory_info().used
        call = self._bind(workload)
        xp.synchronize()
        xp.empty_cache()
        result = call()
        xp.synchronize()
        memory = xp.memory_info()
        del result
        return memory.peak - memory.used, memory.peak - others


def _time_ratio(name: str, seconds: float, base: float, limit: float | None) -> Figure:
    detail = f"{format_seconds(seconds)} / {format_seconds(base)}"
    return Figure(name, seconds / base, limit, detail)


def main() -> int:
    parser = make_parser("python -m benchmarks.startup", __doc__, repeats=5)
    options = parser.parse_args()
    device = resolve_device(parser, options.device)
    measurements = Meter(device, options.repeats).measurements()
    names = chosen_names(parser, measurements, options.only)

    figures: list[Figure] = []
    failures = {}
    with xp.use_device(device):
        for number, name in enumerate(names, 1):
            progress(f"[{number}/{len(names)}] {name}")
            try:
                figures += measurements[name]()
            except Exception as error:
                failures[name] = f"{type(error).__name__}: {error}"

    rows = [
        [f.name, f"{f.value:.3g}", "" if f.limit is None else f"{f.limit:.3g}", f.status, f.detail]
        for f in figures
    ]
    print(f"device: {device.name}; driver: {device.driver}\n")
    print(format_table(("what", "measured", "at most", "status", "from"), rows, options.markdown))
    for name, error in failures.items():
        print(f"Failed: {name}: {error}")
    if options.json:
        report = {"device": device.name, "driver": device.driver, "failures": failures}
        report["rows"] = [*map(asdict, figures)]
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
