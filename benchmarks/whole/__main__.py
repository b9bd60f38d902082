"""Time whole programs and small calls, unchanged and under `xp.compile`, beside their peers.

Each side has a process, and is checked against NumPy in float64 before and after it is timed.
A ratio is the side's time over clarray's: above 1, we win.
"""

import argparse
import importlib.util
import json
import sys
from functools import partial

from benchmarks import steady
from benchmarks.cli import chosen_names, format_seconds, make_parser, resolve_device
from benchmarks.libraries import count_threads
from benchmarks.scheduling import Outcome, Scheduler
from benchmarks.whole import jobs
from benchmarks.whole.rows import Row, rows
from benchmarks.whole.sides import Side

_LINE = "{:<26}{:<32}{:>11}{:>12}{:>12}  {}"


def main() -> int:
    parser = make_parser("python -m benchmarks.whole", __doc__, repeats=7, table=False)
    add = parser.add_argument
    add("--small", action="store_true", help="tiny sizes and few layers, to try the rows out")
    add("--alone", action="store_true", help="leave the peers out")
    add("--torch-compile", action="store_true", help="add torch.compile, whose builds take minutes")
    add("--profile", action="store_true", help="print our kernels, and the host's share of a call")
    steady.add_options(parser)
    options = parser.parse_args()
    device = resolve_device(parser, options.device)
    on_gpu = device.kind != "cpu"
    known = {row.name: row for row in rows(on_gpu)}
    names = chosen_names(parser, known, options.only)

    options.machine = f"{device.name}, {count_threads()} host threads"
    print(options.machine)
    print(_LINE.format("work", "side", "time", "/ unchanged", "/ compiled", ""), flush=True)
    run = _Run(options)
    for name in names:
        run.add_row(known[name], [s for s in known[name].sides(on_gpu) if _wanted(s, options)])
    return run.finish()


def _wanted(side: Side, options: argparse.Namespace) -> bool:
    if side.library == "clarray":
        return True
    if options.alone or (side.mode == "compiled" and not options.torch_compile):
        return False
    return bool(importlib.util.find_spec(side.module_name))


class _Run:
    """A row is printed once its last side is in. The JSON is written after every side."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._method = steady.Method(options.device, options.repeats, options.warm, options.budget)
        self._scheduler = Scheduler(options.jobs, options.limit, preload=[jobs.__name__])
        self._results: dict[str, dict[str, Outcome | None]] = {}

    def add_row(self, row: Row, sides: list[Side]) -> None:
        self._results[row.name] = dict.fromkeys(side.name for side in sides)
        options = self._options

        def measure(reference: Outcome) -> None:
            for side in sides:
                record = partial(self._record, row.name, side.name)
                if "error" in reference:
                    record({"error": f"no reference: {reference['error']}"})
                else:
                    how = (self._method, options.small, options.profile)
                    arguments = (row, side, reference["answer"], *how)
                    self._scheduler.add(jobs.measure, arguments, record)

        self._scheduler.add(jobs.reference, (row, options.small), measure, first=False)

    def finish(self) -> int:
        """Run the jobs, and return the exit status."""
        try:
            self._scheduler.run(self._options.total)
        finally:
            for name, outcomes in self._results.items():
                for side in [side for side in outcomes if outcomes[side] is None]:
                    self._record(name, side, {"error": "out of time"})
        every = [each for outcomes in self._results.values() for each in outcomes.values()]
        return int(any("error" in outcome for outcome in every))

    def _record(self, name: str, side: str, outcome: Outcome) -> None:
        self._results[name][side] = outcome
        if path := self._options.json:
            saved = {"options": vars(self._options), "rows": self._results}
            path.write_text(json.dumps(saved, indent=2, default=str) + "\n")
        if all(self._results[name].values()):
            _print_row(name, self._results[name])


def _print_row(name: str, outcomes: dict[str, Outcome]) -> None:
    ours = [outcomes.get(side, {}).get("seconds") for side in ("clarray", "clarray compiled")]
    for side, outcome in outcomes.items():
        cells, note = ["FAILED", "", ""], " ".join(outcome.get("error", "").split())[:200]
        if seconds := outcome.get("seconds"):
            cells = [format_seconds(seconds), *(f"{seconds / o:.3g}" if o else "" for o in ours)]
        print(_LINE.format(name, side, *cells, note).rstrip(), flush=True)
    for side, outcome in outcomes.items():
        if "profile" in outcome:
            print(f"\n{name}, {side}:\n{outcome['profile']}\n", flush=True)


if __name__ == "__main__":
    sys.exit(main())
