"""Run the official Array API test suite on clarray, and print the counts and the failing tests.

    git clone --recurse-submodules https://github.com/data-apis/array-api-tests
    pip install -r array-api-tests/requirements.txt pytest-xdist
    python conformance/run_official.py array-api-tests --examples 100 --workers 2

Further arguments go to pytest, which runs in the checkout: `-k sort` or
`array_api_tests/test_fft.py` picks some of the tests.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import xml.etree.ElementTree as ET
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
API_VERSION = "2025.12"
OUTCOMES = {"failure": "failed", "error": "failed", "skipped": "skipped"}


def parse_arguments(argv):
    """Return the runner's own options, and the arguments for pytest."""
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("suite", type=Path, help="a checkout of data-apis/array-api-tests")
    parser.add_argument("--examples", type=int, default=20, help="examples a test (default: 20)")
    parser.add_argument("--workers", type=int, default=1, help="processes (default: 1)")
    parser.add_argument("--device", help='"cpu", "gpu", an index or part of a name')
    options, extra = parser.parse_known_args(argv)
    if not (options.suite / "array_api_tests").is_dir():
        parser.error(f"{options.suite} is not a checkout of array-api-tests")
    if not (options.suite / "array-api" / "src").is_dir():
        parser.error(f"run `git submodule update --init` in {options.suite} first")
    return options, [argument for argument in extra if argument != "--"]


def make_environment(options):
    """Point the suite at this clarray, and drop any setting that would leave tests out."""
    kept = {name: value for name, value in os.environ.items() if "ARRAY_API_TESTS" not in name}
    paths = filter(None, [str(REPOSITORY), os.environ.get("PYTHONPATH")])
    ours = {
        "ARRAY_API_TESTS_MODULE": "clarray",
        "ARRAY_API_TESTS_VERSION": API_VERSION,
        "PYTHONPATH": os.pathsep.join(paths),
        # The suite makes parameters from sets, and every worker must collect them in one order.
        "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0"),
    }
    return kept | ours | ({} if options.device is None else {"CLARRAY_DEVICE": options.device})


def make_command(options, extra, report):
    """Return the pytest command, which overrides any skips.txt or xfails.txt of the checkout."""
    return [
        *(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"),
        "--override-ini=testpaths=array_api_tests",
        "--override-ini=junit_family=xunit1",
        f"--junitxml={report}",
        f"--max-examples={options.examples}",
        "--disable-deadline",
        f"--skips-file={os.devnull}",
        f"--xfails-file={os.devnull}",
        *([f"--numprocesses={options.workers}"] if options.workers > 1 else []),
        *extra,
    ]


def read_outcomes(report):
    """Return the names of the tests that passed, failed and were skipped."""
    outcomes = {"passed": [], "failed": [], "skipped": []}
    for case in ET.parse(report).iter("testcase"):
        found = (outcome for tag, outcome in OUTCOMES.items() if case.find(tag) is not None)
        name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
        outcomes[next(found, "passed")].append(name.removeprefix("array_api_tests."))
    return outcomes


def main(argv=None):
    """Run the suite, and return pytest's exit status."""
    options, extra = parse_arguments(argv)
    place = {"cwd": options.suite, "env": make_environment(options)}
    greeting = "import clarray; print('clarray', clarray.__version__, clarray.default_device())"
    if status := subprocess.run([sys.executable, "-c", greeting], check=False, **place).returncode:
        return status
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        status = subprocess.run(
            make_command(options, extra, report), check=False, **place
        ).returncode
        if not report.exists():
            print(f"pytest ended with status {status} and wrote no report")
            return status or 1
        outcomes = read_outcomes(report)
    print()
    for outcome in ("skipped", "failed"):
        for name in sorted(outcomes[outcome]):
            print(f"{outcome}: {name}")
    counts = ", ".join(f"{len(names)} {outcome}" for outcome, names in outcomes.items())
    print(f"{counts} at {options.examples} examples a test, in {time.monotonic() - start:.0f} s")
    return status


if __name__ == "__main__":
    sys.exit(main())
