"""Time scripts that run once, in a new process with an empty kernel cache, with fusion on and off.

A ratio is the figure with fusion over that without: above 1, fusion has cost something.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.cli import format_seconds, format_table, make_parser, progress, resolve_device
from benchmarks.npbench.programs import find_programs
from benchmarks.probes import run_probe
from benchmarks.programs._swapping import NAMES

_HEADER = ("script", "fusion off", "time", "peak memory", "further builds")


def main() -> int:
    parser = make_parser("python -m benchmarks.once", __doc__, repeats=1)
    parser.add_argument("checkout", type=Path, nargs="?", help="of NPBench, to run its programs")
    options = parser.parse_args()
    device = resolve_device(parser, options.device)
    names = find_programs(options.checkout) if options.checkout else NAMES
    checkout = [str(options.checkout.resolve())] if options.checkout else []
    rows, report = [], {}
    for name in (name for name in names if any(part in name for part in options.only or [""])):
        progress(name)
        pairs = [
            [_run(device, [name, *checkout], setting) for setting in "01"]
            for _ in range(options.repeats)
        ]
        off, on = map(min, zip(*pairs, strict=True))
        report[name] = {"off": off, "on": on}
        ratios = (f"{on[at] / off[at]:.2f}" for at in (0, 1))
        rows.append([name, format_seconds(off[0]), *ratios, str(on[2] - off[2])])
    if not report:
        parser.error("the options leave no script to run")
    print(format_table(_HEADER, rows, options.markdown))
    ratios = [each["on"][0] / each["off"][0] for each in report.values()]
    print(f"time: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    if options.json:
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    return 0


def _run(device: Any, arguments: list[str], fusion: str) -> tuple[float, int, int]:
    """Return the seconds, the peak bytes and the builds of one process."""
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        peak, builds = run_probe(device, cache, "run_once", *arguments, CLARRAY_FUSION=fusion)
        return time.perf_counter() - start, peak, builds


if __name__ == "__main__":
    sys.exit(main())
