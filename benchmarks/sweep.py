"""Time random shapes of each headline operation. The ratio is the peer's time over ours."""

import itertools
import json
import statistics
import sys
import time
from dataclasses import replace
from typing import Any

import clarray as xp
from benchmarks.cli import (
    format_seconds,
    format_table,
    make_parser,
    positive,
    progress,
    resolve_device,
)
from benchmarks.rows import Row
from benchmarks.runner import OURS, Runner
from benchmarks.shapes import LIMITS, OPERATIONS, draw_shapes
from benchmarks.workloads import Workload

FLOOR = 0.4  # No shape should fall below this ratio.
_WORST_SHOWN = 5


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
    options = parser.parse_args(arguments)
    device = resolve_device(parser, options.device)
    chosen = [name for name in OPERATIONS if any(part in name for part in options.only or [""])]
    if not chosen:
        parser.error(f"none of {', '.join(OPERATIONS)} has any of {options.only} in its name")

    summaries: dict[str, dict[str, Any]] = {}
    with xp.use_device(device):
        runner = Runner(device, options.repeats, brief=True)
        setting = {**runner.describe(), "seed": options.seed}
        if any(peer.on_gpu for peer in runner.peers.values()):
            import torch

            setting["cuDNN autotuning"] = torch.backends.cudnn.benchmark = options.autotune
        for name in chosen:
            drawn = draw_shapes(name, LIMITS[device.kind], options.seed, options.dtype)
            summaries[name] = _sweep(runner, name, [*itertools.islice(drawn, options.shapes)])
            if options.json:
                report = {**setting, "operations": summaries}
                options.json.write_text(json.dumps(report, indent=2) + "\n")

    print("; ".join(f"{name}: {value}" for name, value in setting.items()), end="\n\n")
    _print_tables(summaries, options.markdown)
    failures = [shape for summary in summaries.values() for shape in summary["failures"]]
    for failure in failures:
        print(f"Failed: {failure['name']}: {failure['error']}")
    return 1 if failures else 0


def _sweep(runner: Runner, operation: str, drawn: list[tuple[str, Workload]]) -> dict[str, Any]:
    progress(f"{operation} ", end="")
    start = time.perf_counter()
    runner.inputs.reserve([workload for _, workload in drawn])
    shapes, failures = [], []
    for kind, workload in drawn:
        peers = workload.peers
        if operation == "conv3d" and "PyTorch" in runner.peers:
            # NumPy has no convolution, and unfolding one would take most of the sweep's time.
            peers = tuple(peer for peer in peers if peer.library != "NumPy")
        result = runner.run(Row(None, FLOOR, replace(workload, peers=peers)))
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
