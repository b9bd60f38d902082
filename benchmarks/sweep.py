"""Time random shapes of each headline operation. The ratio is the peer's time over ours."""

import itertools
import json
import multiprocessing
import os
import statistics
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

import clarray as xp
from benchmarks.cli import (
    format_seconds,
    format_table,
    make_parser,
    positive,
    progress,
    resolve_device,
)
from benchmarks.libraries import count_threads, keep_freed_memory
from benchmarks.rows import Row
from benchmarks.runner import OURS, Result, Runner
from benchmarks.shapes import LIMITS, OPERATIONS, draw_shapes
from benchmarks.workloads import Workload

FLOOR = 0.4  # No shape should fall below this ratio.
_WORST_SHOWN = 5
_SHAPES_PER_TURN = 10


def main(arguments: list[str] | None = None) -> int:
    parser = make_parser("python -m benchmarks.sweep", __doc__, repeats=3)
    parser.add_argument(
        "--shapes", type=positive, default=100, help="for each operation (%(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--dtype",
        choices=("float32", "float16"),
        default="float32",
        help="of softmax, addmm and conv3d (%(default)s)",
    )
    parser.add_argument(
        "--autotune", action="store_true", help="let cuDNN search on each shape, which is slow"
    )
    parser.add_argument(
        "--jobs",
        type=positive,
        default=max(1, count_threads() - 1),
        help="processes that build a CPU's programs, before anything is timed (%(default)s)",
    )
    options = parser.parse_args(arguments)
    keep_freed_memory()
    device = resolve_device(parser, options.device)
    chosen = [name for name in OPERATIONS if any(part in name for part in options.only or [""])]
    if not chosen:
        parser.error(f"none of {', '.join(OPERATIONS)} has any of {options.only} in its name")

    summaries: dict[str, dict[str, Any]] = {}
    with xp.use_device(device):
        with _building(device, chosen, options):
            runner = Runner(device, options.repeats, brief=True)
        setting = {**runner.describe(), "seed": options.seed}
        if any(peer.on_gpu for peer in runner.peers.values()):
            import torch

            setting["cuDNN autotuning"] = torch.backends.cudnn.benchmark = options.autotune
        for name in chosen:
            drawn = _draw(device.kind, name, options)
            summaries[name] = _sweep(runner, name, drawn, together=device.kind == "cpu")
            if options.json:
                report = {**setting, "operations": summaries}
                options.json.write_text(json.dumps(report, indent=2) + "\n")

    print("; ".join(f"{name}: {value}" for name, value in setting.items()), end="\n\n")
    _print_tables(summaries, options.markdown)
    failures = [shape for summary in summaries.values() for shape in summary["failures"]]
    for failure in failures:
        print(f"Failed: {failure['name']}: {failure['error']}")
    return 1 if failures else 0


def _draw(device_kind: str, operation: str, options: Namespace) -> list[tuple[str, Workload]]:
    drawn = draw_shapes(operation, LIMITS[device_kind], options.seed, options.dtype)
    return [*itertools.islice(drawn, options.shapes)]


@contextmanager
def _building(device: Any, operations: list[str], options: Namespace) -> Iterator[None]:
    """Have other processes fill the cache of programs meanwhile, a class of shapes at a time."""
    classes = [(name, kind) for name in operations for kind in OPERATIONS[name][1]]
    if device.kind != "cpu" or options.jobs == 1 or options.shapes <= _SHAPES_PER_TURN:
        yield
        return
    start, context = time.perf_counter(), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(options.jobs, context) as pool:
        # The last take longest. The sweep itself reports whatever fails.
        for operation, kind in reversed(classes):
            pool.submit(_build, operation, kind, options)
        yield
    progress(f"built in {time.perf_counter() - start:.1f} s")


def _build(operation: str, kind: str, options: Namespace) -> None:
    # Pinned, the threads that compile would all be on the first cores.
    os.environ["POCL_AFFINITY"] = "0"
    with xp.use_device(options.device):
        for each, workload in _draw("cpu", operation, options):
            if each == kind:
                inputs = (np.zeros(shape, workload.dtype) for shape in workload.shapes)
                np.asarray(workload.ours(*map(xp.asarray, inputs)))


def _measure(runner: Runner, rows: list[Row], together: bool) -> Iterator[Result]:
    if not together:
        yield from map(runner.run, rows)
        return
    for first in range(0, len(rows), _SHAPES_PER_TURN):
        yield from runner.run_together(rows[first : first + _SHAPES_PER_TURN])


def _sweep(
    runner: Runner, operation: str, drawn: list[tuple[str, Workload]], together: bool
) -> dict[str, Any]:
    progress(f"{operation} ", end="")
    start = time.perf_counter()
    runner.inputs.reserve([workload for _, workload in drawn])
    rows, shapes, failures = [], [], []
    for _, workload in drawn:
        peers = workload.peers
        if operation == "conv3d" and "PyTorch" in runner.peers:
            # NumPy has no convolution, and unfolding one would take most of the sweep's time.
            peers = tuple(peer for peer in peers if peer.library != "NumPy")
        rows.append(Row(None, FLOOR, replace(workload, peers=peers)))
    for (kind, _), result in zip(drawn, _measure(runner, rows, together), strict=True):
        shape = {"name": result.name, "class": kind}
        if result.error:
            failures.append({**shape, "error": result.error})
        else:
            shapes.append(
                {**shape, "ratio": result.ratio, "peer": result.peer, "seconds": result.seconds}
            )
        progress("F" if result.error else "." if result.ratio >= FLOOR else "<", end="")
    progress(f" (took {time.perf_counter() - start:.1f} s)")
    xp.empty_cache()
    shapes.sort(key=lambda shape: shape["ratio"])
    ratios = [shape["ratio"] for shape in shapes]
    return {
        "geometric mean": statistics.geometric_mean(ratios) if ratios else None,
        "worst": min(ratios, default=None),
        "shapes": shapes,
        "failures": failures,
    }


def _print_tables(summaries: dict[str, dict[str, Any]], markdown: bool) -> None:
    overview, worst = [], []
    for name, summary in summaries.items():
        shapes = summary["shapes"]
        figures = [f"{summary[key]:.2f}" if shapes else "" for key in ("geometric mean", "worst")]
        below = sum(shape["ratio"] < FLOOR for shape in shapes)
        overview.append([name, str(len(shapes)), *figures, str(below)])
        for shape in shapes[:_WORST_SHOWN]:
            peer, ratio = shape["peer"], f"{shape['ratio']:.2f}"
            ours, theirs = (format_seconds(shape["seconds"][each]) for each in (OURS, peer))
            worst.append([shape["name"], shape["class"], ours, peer, theirs, ratio])
    header = ("operation", "shapes", "geometric mean", "worst", f"under {FLOOR}")
    print(format_table(header, overview, markdown), end="\n\n")
    header = ("worst shapes", "class", "ours", "peer", "peer's time", "ratio")
    print(format_table(header, worst, markdown))


if __name__ == "__main__":
    sys.exit(main())
