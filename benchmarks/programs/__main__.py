"""Run ordinary NumPy programs with only the import changed; check their answers and time them.

The ratio is NumPy's time over ours: above 1, we win.
"""

import json
import sys
from functools import partial

import clarray as xp
from benchmarks.cli import (
    format_seconds,
    format_table,
    make_parser,
    positive,
    progress,
    resolve_device,
)
from benchmarks.programs._swapping import NAMES, differences, load
from benchmarks.timing import Contestant, race

_HEADER = ("program", "ours", "NumPy", "ratio", "answers")


def main() -> int:
    parser = make_parser("python -m benchmarks.programs", __doc__, repeats=3)
    parser.add_argument(
        "--size", type=positive, default=1_000_000, help="elements in the main array (%(default)s)"
    )
    options = parser.parse_args()
    device = resolve_device(parser, options.device)
    names = [name for name in NAMES if any(part in name for part in options.only or [""])]
    if not names:
        parser.error(f"no program has any of {options.only} in its name")

    rows, report = [], {}
    with xp.use_device(device):
        for name in names:
            progress(name)
            wrong = differences(name, options.size)
            for difference in wrong:
                progress(difference)
            # A program ends by reading its answers, so there is nothing left to wait for.
            contestants = {
                each: Contestant(partial(load(name, each), options.size), lambda: None, False, True)
                for each in ("clarray", "numpy")
            }
            seconds = race(contestants, options.repeats, brief=True)
            report[name] = {"seconds": seconds, "differences": wrong}
            ours, theirs = seconds.values()
            times = format_seconds(ours), format_seconds(theirs), f"{theirs / ours:.2f}"
            rows.append([name, *times, "DIFFER" if wrong else "agree"])
    print(format_table(_HEADER, rows, options.markdown))
    if options.json:
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    return 1 if any(entry["differences"] for entry in report.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
