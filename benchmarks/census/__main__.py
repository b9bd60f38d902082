"""Time every public function that computes, beside CuPy on a GPU or NumPy on a CPU.

Each result is checked first. A ratio is the peer's time over ours: above 1, we win. The table is
sorted by it. A row that the peer cannot run is checked against NumPy and has no ratio.
"""

import functools
import json
import multiprocessing
import statistics
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import clarray as xp
from benchmarks import cli
from benchmarks.census.operands import share_through
from benchmarks.census.rows import Row, all_rows
from benchmarks.census.sides import check, check_apart, open_sides
from benchmarks.libraries import keep_freed_memory
from benchmarks.timing import Contestant, let_threads_settle, time_batch

_POWERS = {"cpu": 22, "gpu": 24}
_WORST = 10
# Quick calls are timed in batches of about this length, and slow ones just once.
_BATCH_SECONDS = 0.002
_REPEATED_SECONDS = 0.05


def main(arguments: list[str] | None = None) -> int:
    parser = cli.make_parser("python -m benchmarks.census", __doc__, repeats=3)
    parser.add_argument(
        "--power",
        type=int,
        choices=range(10, 28, 2),
        help="arrays have 2 to this power of elements (24 on a GPU, 22 on a CPU)",
    )
    parser.add_argument(
        "--jobs", type=cli.positive, default=1, help="processes that build and check first (1)"
    )
    parser.add_argument("--contiguous", action="store_true", help="leave out the strided rows")
    options = parser.parse_args(arguments)
    rows = [row for row in all_rows() if any(part in row.label for part in options.only or [""])]
    rows = [row for row in rows if not (row.strided and options.contiguous)]
    if not rows:
        parser.error(f"no row has any of {options.only} in its name")
    keep_freed_memory()
    device = cli.resolve_device(parser, options.device)
    n = 1 << (options.power or _POWERS[device.kind])
    with xp.use_device(device), warnings.catch_warnings(action="ignore"):
        report = _measure(rows, device, n, options)
    if options.json:
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    _print(report, options.markdown)
    return int(bool(report["failures"]))


def _measure(rows: list[Row], device: Any, n: int, options: Any) -> dict[str, Any]:
    ours, peer = open_sides(device, n)
    failures, entrants, results = {}, {}, []
    for row, (fault, has_peer) in zip(rows, _verdicts(rows, device, n, options), strict=True):
        if fault:
            failures[row.label] = fault
            cli.progress(f"{row.label}: {fault}")
            continue
        entrants[row] = (ours, peer) if has_peer else (ours,)
        if options.jobs > 1:
            # Load what the other process has built, while the rest are still at work.
            for side in entrants[row]:
                side.prepare(row)()
    for row, sides in entrants.items():
        contestants = {side.name: side.contestant(row, device.kind == "cpu") for side in sides}
        seconds = {name: _time(each, options.repeats) for name, each in contestants.items()}
        ratio = seconds[peer.name] / seconds[ours.name] if peer in sides else None
        results.append({"row": row.label, "seconds": seconds, "ratio": ratio})
        cli.progress(f"{row.label}: {' against '.join(map(cli.format_seconds, seconds.values()))}")
    results.sort(key=lambda result: -(result["ratio"] or float("inf")))
    ratios = [result["ratio"] for result in results if result["ratio"]]
    return {
        "device": device.name,
        "peer": peer.name,
        "elements": n,
        "geometric mean": statistics.geometric_mean(ratios) if ratios else None,
        "rows": results,
        "failures": failures,
    }


def _verdicts(rows: list[Row], device: Any, n: int, options: Any) -> Iterator[tuple[str, bool]]:
    """Check the rows, which also builds both sides' kernels and leaves them in the disk caches."""
    if options.jobs == 1:
        yield from (check(row, *open_sides(device, n), n) for row in rows)
        return
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        ProcessPoolExecutor(options.jobs, context, share_through, (folder,)) as pool,
    ):
        share_through(folder)
        yield from pool.map(functools.partial(check_apart, options.device, n), rows, chunksize=2)


def _time(contestant: Contestant, repeats: int) -> float:
    """Return the median seconds of a call that has been made before."""
    if contestant.on_cpu:
        let_threads_settle()
    first = time_batch(contestant, 1)
    if first > _REPEATED_SECONDS:
        return first
    calls = (
        max(1, round(_BATCH_SECONDS / time_batch(contestant, 1))) if first < _BATCH_SECONDS else 1
    )
    return statistics.median(time_batch(contestant, calls) for _ in range(repeats))


def _print(report: dict[str, Any], markdown: bool) -> None:
    def table(results: list[dict[str, Any]]) -> str:
        cells = [
            [
                f"`{result['row']}`" if markdown else result["row"],
                *[*map(cli.format_seconds, result["seconds"].values()), ""][:2],
                f"{result['ratio']:.3g}" if result["ratio"] else "",
            ]
            for result in results
        ]
        return cli.format_table(("call", "clarray", report["peer"], "ratio"), cells, markdown)

    print(f"{report['device']}, {report['elements']:,} elements\n\n{table(report['rows'])}\n")
    if compared := [result for result in report["rows"] if result["ratio"]]:
        print(f"Geometric mean of {len(compared)} rows: {report['geometric mean']:.3g}. The worst:")
        print(f"\n{table(compared[::-1][:_WORST])}")
    for label, fault in report["failures"].items():
        print(f"Failed: {label}: {fault}")


if __name__ == "__main__":
    sys.exit(main())
