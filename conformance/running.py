"""What the runners of other projects' suites share: starting pytest, and reading its report."""

import argparse
import os
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parents[1]
OUTCOMES = {"failure": "failed", "error": "failed", "skipped": "skipped"}


class Result(NamedTuple):
    name: str
    outcome: str
    message: str


def make_parser(description):
    """Return a parser that has the options of every runner."""
    parser = argparse.ArgumentParser(
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--workers", type=int, default=1, help="processes (default: 1)")
    parser.add_argument("--device", help='"cpu", "gpu", an index or part of a name')
    return parser


def make_environment(options):
    """Return this process's environment, pointed at this clarray and at the chosen device."""
    paths = filter(None, [str(REPOSITORY), os.environ.get("PYTHONPATH")])
    ours = {
        "PYTHONPATH": os.pathsep.join(paths),
        # Suites make parameters from sets, and every worker must collect them in one order.
        "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0"),
    }
    return (
        os.environ | ours | ({} if options.device is None else {"CLARRAY_DEVICE": options.device})
    )


def read_results(report):
    """Yield the result of each test in a JUnit report."""
    for case in ET.parse(report).iter("testcase"):
        name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
        detail = next((each for each in case if each.tag in OUTCOMES), None)
        if detail is None:
            yield Result(name, "passed", "")
        else:
            yield Result(name, OUTCOMES[detail.tag], detail.get("message", ""))


def run_pytest(options, arguments, **place):
    """Name the device, run pytest, and return its exit status and its results."""
    greeting = "import clarray; print('clarray', clarray.__version__, clarray.default_device())"
    if status := subprocess.run([sys.executable, "-c", greeting], check=False, **place).returncode:
        sys.exit(status)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        command = [
            *(sys.executable, "-m", "pytest", "-q"),
            f"--override-ini=cache_dir={folder}",
            "--override-ini=junit_family=xunit1",
            f"--junitxml={report}",
            *([f"--numprocesses={options.workers}"] if options.workers > 1 else []),
            *(argument for argument in arguments if argument != "--"),
        ]
        status = subprocess.run(command, check=False, **place).returncode
        if not report.exists():
            sys.exit(f"pytest ended with status {status} and wrote no report")
        return status, list(read_results(report))
