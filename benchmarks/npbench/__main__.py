"""Run NPBench's NumPy programs with only the import changed; validate their answers and time them.

The sides are numpy, cupy, jax (NPBench's own rewritings), clarray, compiled (under `xp.compile`)
and unfused (under `xp.fusion(False)`). A program that `compile` refuses counts with its eager time.
A "?" marks an answer that had no reference to be checked against.
"""

import argparse
import importlib.util
import json
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import steady
from benchmarks.cli import make_parser, resolve_device
from benchmarks.libraries import count_threads
from benchmarks.npbench import report, sides
from benchmarks.npbench.programs import Program, find_programs
from benchmarks.scheduling import Outcome, Scheduler


def main() -> int:
    options, programs, earlier = _parse()
    if "numpy" not in options.sides:  # It only gives the answers, in many jobs at once.
        os.environ["OPENBLAS_NUM_THREADS"] = "2"
    print(report.format_line(f"NPBench {options.preset}", options.sides), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        run = _Run(options, Path(scratch), earlier)
        try:
            run.all(programs)
        finally:
            print("", *report.summarise(run.results, options.sides), sep="\n", flush=True)
    if missing := [program.name for program in programs if program.name not in run.results]:
        print(f"Out of time; to go on: --programs {' '.join(missing)}")
        return 1
    ours = [each.get(side, {}) for each in run.results.values() for side in sides.OURS]
    return int(any("error" in outcome or "wrong" in outcome for outcome in ours))


class _Run:
    """For each program: make its inputs, then run its sides, then validate and print them."""

    def __init__(self, options: argparse.Namespace, scratch: Path, earlier: report.Results) -> None:
        self.results: report.Results = {}
        self._options, self._scratch, self._earlier = options, scratch, earlier
        self._sides = list(dict.fromkeys([*options.sides, options.reference]))
        self._scheduler = Scheduler(options.jobs, options.limit, preload=[sides.__name__])

    def all(self, programs: list[Program]) -> None:
        for program in programs:
            (folder := self._scratch / program.name).mkdir()
            arguments = (program, folder, self._options.preset)
            then = partial(self._measure, program, folder)
            self._scheduler.add(sides.initialise, arguments, then, first=False)
        self._scheduler.run(self._options.total)

    def _measure(self, program: Program, folder: Path, initialised: Outcome) -> None:
        if "error" in initialised:
            failure = {"error": f"no inputs: {initialised['error']}"}
            self._print(program, folder, dict.fromkeys(self._sides, failure))
            return
        options, outcomes = self._options, {}
        method = steady.Method(options.device, options.repeats, options.warm, options.budget)
        for side in self._sides:
            collect = partial(self._collect, program, folder, outcomes, side)
            known = self._earlier.get(program.name, {}).get(side) if side in sides.PEERS else None
            if known and not known.keys() & {"seconds", "error"}:
                known = None
            if known and side != options.reference:
                collect(known | {"answered": False})
                continue
            timed = side in options.sides and not options.check and not known
            self._scheduler.add(
                sides.measure,
                (program, folder, side, method, timed),
                lambda outcome, known=known, collect=collect: collect((known or {}) | outcome),
            )

    def _collect(
        self,
        program: Program,
        folder: Path,
        outcomes: dict[str, Outcome],
        side: str,
        outcome: Outcome,
    ) -> None:
        outcomes[side] = outcome
        if len(outcomes) < len(self._sides):
            return
        reference = self._options.reference
        answered = [
            side for side in outcomes if outcomes[side].get("answered") and side != reference
        ]

        def mark(validated: Outcome) -> None:
            for side in answered:
                if "wrong" not in validated:
                    outcomes[side]["unchecked"] = validated["error"]
                elif side in validated["wrong"]:
                    outcomes[side]["wrong"] = validated["wrong"][side]
            self._print(program, folder, outcomes)

        if not outcomes[reference].get("answered"):
            mark(outcomes[reference])
        else:
            self._scheduler.add(sides.validate, (program, folder, reference, answered), mark)

    def _print(self, program: Program, folder: Path, outcomes: dict[str, Outcome]) -> None:
        shutil.rmtree(folder)
        self.results[program.name] = outcomes
        print(report.describe(program.name, outcomes, self._options.sides), flush=True)
        if path := self._options.json:
            saved = {"options": vars(self._options), "programs": self.results}
            path.write_text(json.dumps(saved, indent=2, default=str) + "\n")


def _parse() -> tuple[argparse.Namespace, list[Program], report.Results]:
    parser = make_parser("python -m benchmarks.npbench", __doc__, repeats=5, table=False)
    add = parser.add_argument
    add("checkout", type=Path, help="a checkout of github.com/spcl/npbench")
    add("--preset", choices=["S", "M", "L", "paper"], default="S", help="the sizes (%(default)s)")
    add("--programs", nargs="+", metavar="NAME", help="run these programs")
    add("--skip", nargs="+", default=[], metavar="NAME", help="leave these programs out")
    add("--sides", nargs="+", choices=sides.PEERS + sides.OURS, help="default: the device's peers")
    add("--reference", choices=["numpy", "cupy"], default="numpy", help="whose answers are right")
    add("--check", action="store_true", help="call each side once and validate it, untimed")
    add("--reuse", type=Path, metavar="FILE", help="take the peers' times from an earlier --json")
    steady.add_options(parser)
    options = parser.parse_args()
    device = resolve_device(parser, options.device)
    options.machine = f"{device.name}, {count_threads()} host threads"
    if not options.sides:
        peers = ("numpy", "jax") if device.kind == "cpu" else ("cupy", "jax")
        options.sides = [*filter(importlib.util.find_spec, peers), "clarray", "compiled"]
    if "compiled" in options.sides and "clarray" not in options.sides:
        options.sides.append("clarray")

    programs = find_programs(options.checkout)
    if not programs:
        parser.error(f"{options.checkout} is no checkout of NPBench: it has no bench_info/*.json")
    if unknown := {*(options.programs or ()), *options.skip} - programs.keys():
        parser.error(f"no program is named {', '.join(sorted(unknown))}")
    names = [
        name
        for name in dict.fromkeys(options.programs or programs)
        if name not in options.skip and any(part in name for part in options.only or [""])
    ]
    if not names:
        parser.error("the options leave no program to run")
    return options, [programs[name] for name in names], _read_earlier(parser, options)


def _read_earlier(parser: argparse.ArgumentParser, options: argparse.Namespace) -> report.Results:
    if not options.reuse:
        return {}
    try:
        saved = json.loads(options.reuse.read_bytes())
        for key in ("preset", "machine"):
            if (then := saved["options"][key]) != (now := getattr(options, key)):
                parser.error(f"--reuse: the {key} of {options.reuse} is {then}, not {now}")
        return saved["programs"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"--reuse: {options.reuse} is no report of this command: {error!r}")


if __name__ == "__main__":
    sys.exit(main())
