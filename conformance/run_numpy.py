"""Run NumPy's own tests with clarray in NumPy's place, and count each reason for not passing.

    python conformance/run_numpy.py --workers 16
    python conformance/run_numpy.py --files _core/numeric,lib/arraypad -k clip

The tests ship in NumPy's wheel. A failure that numpy_reasons/*.toml does not explain fails the run.
Further arguments go to pytest: `--lf` runs only the last unexplained failures, `--tb=short` shows
their tracebacks, `--no-reasons` explains none away, and `--optimise` builds kernels as for users.
Of a test with more than 200 cases, a fixed sample runs; `--cases` sets that number.
"""

import importlib.metadata
import importlib.util
import os
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import running

NUMPY = Path(importlib.util.find_spec("numpy").origin).parent
FILES = (
    *("_core/multiarray", "_core/numeric", "_core/umath", "_core/ufunc", "_core/indexing"),
    *("_core/shape_base", "_core/function_base", "_core/einsum", "_core/item_selection"),
    *("_core/indexerrors", "_core/umath_complex", "_core/half", "_core/nep50_promotions"),
    "_core/api",
    *("lib/shape_base", "lib/function_base", "lib/arraypad", "lib/arraysetops", "lib/histograms"),
    *("lib/nanfunctions", "lib/index_tricks", "lib/twodim_base", "lib/type_check", "lib/ufunclike"),
    *("lib/stride_tricks", "lib/polynomial", "linalg/linalg", "fft/pocketfft", "fft/helper"),
)
UNEXPLAINED = "UNEXPLAINED"


def path_of(file):
    """Return the path of a test file that is named as in FILES."""
    package, _, topic = file.partition("/")
    return NUMPY / package / "tests" / f"test_{topic}.py"


def parse_arguments(argv):
    """Return the runner's own options, and the arguments for pytest."""
    parser = running.make_parser(__doc__)
    parser.add_argument("--files", default=",".join(FILES), help="default: %(default)s")
    parser.add_argument("--limit", type=int, default=120, help="seconds a test (default: 120)")
    options, extra = parser.parse_known_args(argv)
    options.files = options.files.split(",")
    for file in options.files:
        if not path_of(file).is_file():
            parser.error(f"{path_of(file)} does not exist")
    return options, extra


def make_arguments(options):
    """Return pytest's arguments, which keep it from any configuration around NumPy's folder."""
    return [
        *("-p", "conformance.numpy_plugin", "-c", os.devnull, "-m", "not slow"),
        *(f"--rootdir={NUMPY}", f"--confcutdir={NUMPY}", "--available-memory=1GB"),
        f"--override-ini=cache_dir={running.REPOSITORY / '.pytest_cache' / 'numpy'}",
        *("--tb=no", "-rN", "--disable-warnings", "--continue-on-collection-errors"),
        # This test of LAPACK forks, and an error in the child would make it a second worker.
        "--deselect=linalg/tests/test_linalg.py::test_xerbla_override",
        # Only ending the process stops a kernel, so even a single worker is a process of its own.
        *(f"--timeout={options.limit}", "--timeout-method=thread", "--max-worker-restart=100"),
        *(f"--numprocesses={options.workers}", "--dist=worksteal"),
        *(str(path_of(file)) for file in options.files),
    ]


def verdict(result):
    """Return the row of the table that a result counts in."""
    if result.outcome != "skipped":
        return "passed" if result.outcome == "passed" else UNEXPLAINED
    _, has_reason, title = result.message.partition("reason: ")
    return title if has_reason else "skipped, or expected to fail, by NumPy's own marks"


def print_report(results):
    """Print the unexplained failures, one case of each test, and then the counts."""
    failures, files = defaultdict(list), defaultdict(Counter)
    for result in results:
        name = result.name.replace(".tests.test_", "/")
        files[name.replace("::", ".").partition(".")[0]][verdict(result)] += 1
        if result.outcome == "failed":
            failures[name.partition("[")[0]].append((name, result.message))
    for (name, message), *others in failures.values():
        print(f"\n{name}" + (f" and {len(others)} more" if others else ""))
        print("    " + message.replace("\n", "\n    "))
    print(f"\n{'':20}{'tests':>8}{'passed':>8}{'unexplained':>13}")
    for file, counts in files.items():
        print(f"{file:20}{counts.total():8}{counts['passed']:8}{counts[UNEXPLAINED]:13}")
    print()
    for row, count in sum(files.values(), Counter()).most_common():
        print(f"{count:6}  {row}")


def main(argv=None):
    """Run the tests, and return pytest's exit status."""
    options, extra = parse_arguments(argv)
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        status, results = running.run_pytest(
            options,
            make_arguments(options) + extra,
            cwd=folder,
            env=running.make_environment(options),
        )
    print_report(results)
    print(f"\nNumPy {importlib.metadata.version('numpy')}, in {time.monotonic() - start:.0f} s")
    return status


if __name__ == "__main__":
    sys.exit(main())
