"""The report's options, the processes that it starts, and the file that it writes.

This process never opens a driver, so nothing that a driver does can end it.
"""

import argparse
import contextlib
import getpass
import importlib.metadata
import json
import os
import platform
import queue
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import clarray as xp
from clarray._progress import ProgressBar
from clarray._report.checks import FAMILIES
from clarray._report.rates import COPY, RATES
from clarray._report.worker import DEVICE, MARK, TIMES, steps_of
from clarray._runtime.drivers import extensions

Outcome = dict[str, Any]

_WORKER = ("-m", "clarray._report.worker")
_JOBS = (*FAMILIES, TIMES)
_INTERRUPTED = 130
# A process that is stuck in a driver may outlive its killing.
_SECONDS_TO_END = 10
_MOST_LINES = 12
_SETTINGS = re.compile(r"CLARRAY_(FUSION|MAX_GROUP_SIZE|EXTENSIONS)|RUSTICL_\w+")
_FOLDERS = re.compile(r"""(?<![\w)])(?:[A-Za-z]:|~)?(?:[/\\]+[^\s/\\'"]+)+[/\\]""")


def add_options(parser: argparse.ArgumentParser) -> None:
    """Declare the options of the command."""
    add = parser.add_argument
    add("--device", help='"gpu", "cpu", an index or part of a name (default: the default device)')
    add("--output", type=Path, default="clarray-report.txt", help="default: %(default)s")
    add("--only", nargs="+", choices=_JOBS, metavar="PART", help=f"from: {', '.join(_JOBS)}")
    add(
        "--patience",
        type=_seconds,
        default=120,
        metavar="SECONDS",
        help="after which one check counts as hung (default: %(default)s)",
    )


def _seconds(given: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(given) <= threading.TIMEOUT_MAX:
            return float(given)
    raise argparse.ArgumentTypeError(f"{given!r} is not a positive number of seconds")


def run(options: argparse.Namespace) -> int:
    """Write the report, and return the exit status: 1 if anything failed."""
    jobs = [DEVICE, *(job for job in _JOBS if job in (options.only or _JOBS))]
    found: dict[str, dict[str, Outcome]] = {}
    is_whole = True
    try:
        # Before the minutes of work, and without harm to an earlier report.
        options.output.open("a").close()
        try:
            _gather(found, jobs, options)
        except KeyboardInterrupt:
            is_whole = False
        options.output.write_text("\n".join(_lines(found, is_whole)) + "\n", encoding="utf-8")
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    for job, name, problem in _problems(found):
        print(f"FAILED {job}, {name}: {problem.strip().splitlines()[0]}")
    if TIMES in found:
        print(*_time_lines(found[TIMES]), sep="\n")
    print(f"{_summary(found, is_whole)} Wrote {options.output}; nothing was sent.")
    return int(any(_problems(found))) if is_whole else _INTERRUPTED


def _gather(
    found: dict[str, dict[str, Outcome]], jobs: list[str], options: argparse.Namespace
) -> None:
    """Fill `found` with the outcome of each step of each job."""
    settings = {"CLARRAY_DEVICE": options.device} if options.device else {}
    uses_extensions = False
    with contextlib.closing(ProgressBar(sum(len(steps_of(job)) for job in jobs))) as bar:
        for job in jobs:
            found[job] = {}
            with contextlib.closing(_outcomes(job, 0, settings, options.patience)) as outcomes:
                for number, name in enumerate(steps_of(job)):
                    bar.advance(job)
                    found[job][name] = outcome = next(outcomes)
                    if job == DEVICE and name == "extensions":
                        uses_extensions = outcome.get("facts") != {}
                    elif job == DEVICE and outcome.get("problem"):
                        return
                    elif outcome.get("problem") and uses_extensions and job != TIMES:
                        portable = settings | {extensions.VARIABLE: "0"}
                        again = _outcomes(job, number, portable, options.patience)
                        with contextlib.closing(again):
                            verb = "fails too" if next(again).get("problem") else "passes"
                        outcome["warnings"].append(f"It {verb} with {extensions.VARIABLE}=0.")


def _outcomes(
    job: str, first: int, settings: dict[str, str], patience: float
) -> Generator[Outcome, None, None]:
    """Yield the outcomes of the steps from `first` on. A crash or a hang costs one step."""
    while True:
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            process = subprocess.Popen(
                [sys.executable, *_WORKER, job, str(first)],
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                errors="replace",
            )
            marked: queue.SimpleQueue[str | None] = queue.SimpleQueue()
            threading.Thread(target=_listen, args=(process.stdout, marked), daemon=True).start()
            try:
                while line := marked.get(timeout=patience):
                    first += 1
                    yield json.loads(line)
                problem = f"it crashed, with status {process.wait(patience)}"
            except (queue.Empty, subprocess.TimeoutExpired):
                problem = f"it hung: there was no result after {patience:g} s"
            finally:
                process.kill()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_TO_END)
            errors.seek(0)
            problem += f"\n{errors.read()}"
        first += 1
        yield {"problem": problem, "warnings": []}


def _listen(stream: Any, marked: "queue.SimpleQueue[str | None]") -> None:
    for line in stream:
        if line.startswith(MARK) and line.endswith("\n"):
            marked.put(line.removeprefix(MARK))
    stream.close()
    marked.put(None)


def _problems(found: dict[str, dict[str, Outcome]]) -> Iterator[tuple[str, str, str]]:
    for job, outcomes in found.items():
        yield from ((job, name, x["problem"]) for name, x in outcomes.items() if x.get("problem"))


def _summary(found: dict[str, dict[str, Outcome]], is_whole: bool) -> str:
    checks = [x for job in found if job != DEVICE for x in found[job].values()]
    passed = sum(not (x.get("problem") or x.get("skipped")) for x in checks)
    counts = f"{passed} passed, {len([*_problems(found)])} failed."
    return counts if is_whole else f"Interrupted: {counts}"


def _lines(found: dict[str, dict[str, Outcome]], is_whole: bool) -> Iterator[str]:
    yield f"clarray report. {_summary(found, is_whole)}"
    facts = {
        "clarray": xp.__version__,
        **{name: importlib.metadata.version(name) for name in ("numpy", "pyopencl")},
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        **{name: value for name, value in sorted(os.environ.items()) if _SETTINGS.fullmatch(name)},
    }
    for outcome in found.get(DEVICE, {}).values():
        facts |= outcome.get("facts", {})
    yield ""
    for name, value in facts.items():
        if value != "":
            yield f"{name:<22} {_impersonal(value) if name == 'left out' else value}"
    yield ""
    for job, outcomes in found.items():
        for name, outcome in outcomes.items():
            problem, skipped = outcome.get("problem"), outcome.get("skipped")
            verdict = "FAILED" if problem else f"skipped: {skipped}" if skipped else "ok"
            yield f"{job:<15} {name:<22} {verdict}"
            yield from _quoted(filter(None, (problem, *outcome["warnings"])))
    if TIMES in found:
        yield ""
        yield from _time_lines(found[TIMES])


def _time_lines(outcomes: dict[str, Outcome]) -> Iterator[str]:
    copy = outcomes.get(COPY, {}).get("rate")
    for name, outcome in outcomes.items():
        if rate := outcome.get("rate"):
            shape, is_product = " x ".join(map(str, outcome["shape"])), RATES[name].operations
            speed = f"{rate / 1e9:9.1f} {'Gop/s' if is_product else 'GB/s'}"
            share = f" {rate / copy:5.0%} of copy" if copy and not is_product else ""
            yield f"{name:<15} {shape:<24} {outcome['seconds'] * 1e3:10.3f} ms {speed}{share}"


def _quoted(messages: Iterable[str]) -> Iterator[str]:
    for message in messages:
        # A build's error starts with what failed, and ends with the compiler's words.
        first, *rest = _impersonal(message).strip().splitlines()
        yield from (f"    {line}" for line in (first, *rest[-_MOST_LINES:]))


def _impersonal(text: str) -> str:
    """Return `text` without folders, and without the names of the user and the computer."""
    names = [platform.node()]
    with contextlib.suppress(OSError, KeyError, RuntimeError, ImportError):
        # It may have spaces.
        if len(home := str(Path.home())) > 1:
            text = text.replace(home, "~")
        names.append(getpass.getuser())
    text = _FOLDERS.sub(".../", text)
    for name in filter(None, names):
        text = re.sub(rf"\b{re.escape(name)}\b", "...", text, flags=re.IGNORECASE)
    return text
