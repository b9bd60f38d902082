"""Time every public function that computes, beside CuPy on a GPU or NumPy on a CPU.

Each result is checked first. A ratio is the peer's time over ours: above 1, we win. The table is
sorted by it. A row that the peer cannot run is checked against NumPy and has no ratio. A call is
fused as it is once it is hot. The JSON also has the kernels of each row that does not win.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import cli
from benchmarks.census import measuring
from benchmarks.census.rows import Row, all_rows
from benchmarks.scheduling import Outcome, Scheduler

_POWERS = {"cpu": 22, "gpu": 24}
_WORST = 10
_LONGEST_CALL = 10.0
_MOST_LOSSES = 16


def main(arguments: list[str] | None = None) -> int:
    parser = cli.make_parser("python -m benchmarks.census", __doc__, repeats=3)
    add = parser.add_argument
    add(
        "--power",
        type=int,
        choices=range(10, 28, 2),
        help="arrays have 2 to this power of elements (24 on a GPU, 22 on a CPU)",
    )
    add(
        "--jobs",
        type=cli.positive,
        default=1,
        help="processes that build and check at once; all pause while a row is timed (1)",
    )
    add("--total", type=float, default=0, help="seconds after which to stop and report what ran")
    add("--contiguous", action="store_true", help="leave out the strided rows")
    options = parser.parse_args(arguments)
    rows = [row for row in all_rows() if any(part in row.label for part in options.only or [""])]
    rows = [row for row in rows if not (row.strided and options.contiguous)]
    if not rows:
        parser.error(f"no row has any of {options.only} in its name")
    device = cli.resolve_device(parser, options.device)
    n = 1 << (options.power or _POWERS[device.kind])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        census = measuring.Census(rows, options.device, n, options.repeats, Path(folder))
        try:
            _run(census, options)
        finally:
            report = {"device": device.name, "elements": n, **_summary(rows, census.results())}
            if options.json:
                options.json.write_text(json.dumps(report, indent=2) + "\n")
            _print(report, options.markdown)
    return int(bool(report["failures"]))


def _run(census: measuring.Census, options: argparse.Namespace) -> None:
    if options.jobs == 1 and not options.total:
        measuring.work(None, census)
        return
    scheduler = Scheduler(options.jobs, _LONGEST_CALL, preload=[measuring.__name__])
    losses = itertools.count()

    def replace_if_lost(outcome: Outcome) -> None:
        if "error" in outcome:
            cli.progress(f"A process was lost: {outcome.get('traceback', outcome['error'])}")
            if next(losses) < _MOST_LOSSES:
                scheduler.add(measuring.work, (census,), replace_if_lost)

    for _ in range(options.jobs):
        scheduler.add(measuring.work, (census,), replace_if_lost)
    scheduler.run(options.total)


def _summary(rows: list[Row], results: list[Outcome]) -> dict[str, Any]:
    timed = [result for result in results if "fault" not in result]
    timed.sort(key=lambda result: -(result["ratio"] or float("inf")))
    ratios = [result["ratio"] for result in timed if result["ratio"]]
    reached = {result["row"] for result in results}
    return {
        "peer": next(([*result["seconds"]][1] for result in timed if result["ratio"]), "peer"),
        "geometric mean": statistics.geometric_mean(ratios) if ratios else None,
        "rows": timed,
        "failures": {result["row"]: result["fault"] for result in results if "fault" in result},
        "not reached": [row.label for row in rows if row.label not in reached],
    }


def _print(report: dict[str, Any], markdown: bool) -> None:
    def table(results: list[Outcome], markdown: bool) -> str:
        cells = [
            [
                f"`{result['row']}`" if markdown else result["row"],
                *[*map(cli.format_seconds, result["seconds"].values()), ""][:2],
                f"{result['ratio']:.3g}" if result["ratio"] else "",
            ]
            for result in results
        ]
        return cli.format_table(("call", "clarray", report["peer"], "ratio"), cells, markdown)

    print(
        f"{table(report['rows'], markdown)}\n\n{report['device']}, {report['elements']:,} elements"
    )
    if compared := [result for result in report["rows"] if result["ratio"]]:
        print(f"Geometric mean of {len(compared)} rows: {report['geometric mean']:.3g}. The worst:")
        print(f"\n{table(compared[::-1][:_WORST], markdown=True)}\n")
    for label, fault in report["failures"].items():
        print(f"Failed: {label}: {fault}")
    if missing := report["not reached"]:
        print(f"Not reached: {len(missing)} rows, from {missing[0]}")


if __name__ == "__main__":
    sys.exit(main())
