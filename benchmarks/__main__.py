"""Time clarray against its peers. The ratio is the peer's time over ours: above 1, we win."""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict

import clarray as xp
from benchmarks.cli import format_seconds, format_table, make_parser, progress, resolve_device
from benchmarks.libraries import keep_freed_memory
from benchmarks.opencl_peers import OpenCLPeers
from benchmarks.rows import select_rows
from benchmarks.runner import OURS, Result, Runner

_HEADER = ("work", "ours", "peer", "peer's time", "ratio", "first", "tuned", "of ceiling", "status")
_OPENCL_HEADER = ("work", "ours", "OpenCL peer", "its time", "its time over ours")


def main() -> int:
    parser = make_parser("python -m benchmarks", __doc__, repeats=9)
    parser.add_argument(
        "--neighbours", action="store_true", help="add odd sizes, held to 75%% of each target"
    )
    parser.add_argument(
        "--torch-compile", action="store_true", help="also race fused rows against torch.compile"
    )
    parser.add_argument(
        "--opencl-peers",
        action="store_true",
        help="also time tinygrad and CLBlast, where installed, in a table of their own",
    )
    parser.add_argument(
        "--alone", action="store_true", help="time only clarray, unchecked, to compare two versions"
    )
    parser.add_argument("--total", type=float, help="seconds after which no row is begun")
    options = parser.parse_args()
    if options.alone and options.opencl_peers:
        parser.error("--alone leaves no place for --opencl-peers")
    deadline = time.perf_counter() + (options.total or float("inf"))
    keep_freed_memory()
    device = resolve_device(parser, options.device)
    rows = select_rows(device.kind, options.only, options.neighbours, options.torch_compile)
    if not rows:
        parser.error(f"no row for a {device.kind} has any of {options.only} in its name")

    results: list[Result] = []
    with xp.use_device(device):
        runner = Runner(device, options.repeats, alone=options.alone)
        runner.inputs.reserve([row.workload for row in rows])
        others = OpenCLPeers(device, runner, options.repeats) if options.opencl_peers else None
        setting = runner.describe() | (others.versions if others else {})
        for number, row in enumerate(rows, 1):
            if time.perf_counter() > deadline:
                progress(f"Out of time, with {len(rows) - len(results)} rows left")
                break
            progress(f"[{number}/{len(rows)}] {row.workload.name}: ", end="")
            start = time.perf_counter()
            results.append(result := runner.run(row))
            if others and not result.error:
                result.opencl_peers = others.measure(row.workload)
            outcome = result.error or " ".join(filter(None, _cells(result)[1:5]))
            progress(f"{outcome} (took {time.perf_counter() - start:.1f} s)")
            if options.json:  # After every row, so that an interrupted run keeps what it has.
                report = {**setting, "ceilings": runner.ceilings, "rows": [*map(asdict, results)]}
                options.json.write_text(json.dumps(report, indent=2) + "\n")

    print("; ".join(f"{name}: {value}" for name, value in setting.items()), end="\n\n")
    print(format_table(_HEADER, [*map(_cells, results)], options.markdown), end="\n\n")
    if compared := [cells for result in results for cells in _opencl_cells(result)]:
        print(format_table(_OPENCL_HEADER, compared, options.markdown), end="\n\n")
    for name, rate in runner.ceilings.items():
        print(f"Ceiling: {rate / 1e9:,.1f} billion {name}")
    failures = [result for result in results if result.error]
    for failure in failures:
        print(f"Failed: {failure.name}: {failure.error}")
    return 1 if failures else 0


def _cells(result: Result) -> list[str]:
    measured = ["", "", "", ""]
    if OURS in result.seconds:
        measured[0] = format_seconds(result.seconds[OURS])
    if result.peer:
        theirs = format_seconds(result.seconds[result.peer])
        measured[1:] = [result.peer, theirs, f"{result.ratio:.2f}"]
    targets = ["" if target is None else f"{target:.3g}" for target in (result.first, result.tuned)]
    share = "" if result.share is None else f"{result.share:.0%}"
    return [result.name, *measured, *targets, share, result.status]


def _opencl_cells(result: Result) -> Iterator[list[str]]:
    for name, outcome in result.opencl_peers.items():
        ours = result.seconds[OURS]
        if isinstance(outcome, str):
            figures = ["", outcome]
        else:
            figures = [format_seconds(outcome), f"{outcome / ours:.2f}"]
        yield [result.name, format_seconds(ours), name, *figures]


if __name__ == "__main__":
    sys.exit(main())
