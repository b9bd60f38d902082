"""Run the official Array API test suite on clarray, and print the counts and the failing tests.

    git clone --recurse-submodules https://github.com/data-apis/array-api-tests
    pip install -r array-api-tests/requirements.txt pytest-xdist
    python conformance/run_official.py array-api-tests --examples 100 --workers 2

Further arguments go to pytest, which runs in the checkout: `-k sort` or
`array_api_tests/test_fft.py` picks some of the tests.
"""

import os
import sys
import time
from pathlib import Path

import running

API_VERSION = "2025.12"


def parse_arguments(argv):
    """Return the runner's own options, and the arguments for pytest."""
    parser = running.make_parser(__doc__)
    parser.add_argument("suite", type=Path, help="a checkout of data-apis/array-api-tests")
    parser.add_argument("--examples", type=int, default=20, help="examples a test (default: 20)")
    options, extra = parser.parse_known_args(argv)
    if not (options.suite / "array_api_tests").is_dir():
        parser.error(f"{options.suite} is not a checkout of array-api-tests")
    if not (options.suite / "array-api" / "src").is_dir():
        parser.error(f"run `git submodule update --init` in {options.suite} first")
    return options, extra


def make_environment(options):
    """Point the suite at clarray, and drop any setting that would leave tests out."""
    given = running.make_environment(options)
    kept = {name: value for name, value in given.items() if "ARRAY_API_TESTS" not in name}
    return kept | {"ARRAY_API_TESTS_MODULE": "clarray", "ARRAY_API_TESTS_VERSION": API_VERSION}


def make_arguments(options):
    """Return pytest's arguments, which override any skips.txt or xfails.txt of the checkout."""
    return [
        "--override-ini=testpaths=array_api_tests",
        f"--max-examples={options.examples}",
        "--disable-deadline",
        f"--skips-file={os.devnull}",
        f"--xfails-file={os.devnull}",
    ]


def main(argv=None):
    """Run the suite, and return pytest's exit status."""
    options, extra = parse_arguments(argv)
    start = time.monotonic()
    status, results = running.run_pytest(
        options, make_arguments(options) + extra, cwd=options.suite, env=make_environment(options)
    )
    outcomes = {"passed": [], "failed": [], "skipped": []}
    for name, outcome, _ in results:
        outcomes[outcome].append(name.removeprefix("array_api_tests."))
    print()
    for outcome in ("skipped", "failed"):
        for name in sorted(outcomes[outcome]):
            print(f"{outcome}: {name}")
    counts = ", ".join(f"{len(names)} {outcome}" for outcome, names in outcomes.items())
    print(f"{counts} at {options.examples} examples a test, in {time.monotonic() - start:.0f} s")
    return status


if __name__ == "__main__":
    sys.exit(main())
