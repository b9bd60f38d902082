"""Run SciPy's own array-API tests on clarray and on array-api-strict, and compare the counts.

    python conformance/run_scipy.py --workers 16

The tests ship in SciPy's wheel. Further arguments go to pytest: `-k moment --tb=short` picks some
of the tests and shows why they fail, and `--quick-builds` halves PoCL's time to build kernels.
"""

import importlib.metadata
import importlib.util
import os
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import running

OURS, STRICT = BACKENDS = ("clarray", "array_api_strict")
SCIPY = Path(importlib.util.find_spec("scipy").origin).parent
EXAMPLES_SHOWN = 3


def parse_arguments(argv):
    """Return the runner's own options, and the arguments for pytest."""
    parser = running.make_parser(__doc__)
    parser.add_argument(
        "--modules", default="special,stats,fft", help="SciPy's subpackages (default: %(default)s)"
    )
    parser.add_argument("--backend", choices=BACKENDS, help="run on this library alone")
    options, extra = parser.parse_known_args(argv)
    options.modules = options.modules.split(",")
    options.backends = [options.backend] if options.backend else BACKENDS
    for module in options.modules:
        if not (SCIPY / module / "tests").is_dir():
            parser.error(f"{SCIPY / module} has no tests")
    return options, extra


def make_arguments(options):
    """Return pytest's arguments, which keep it from any configuration around SciPy's folder."""
    return [
        *("-p", "conformance.scipy_plugin", "-c", os.devnull),
        *(f"--rootdir={SCIPY}", f"--confcutdir={SCIPY}"),
        *("--tb=no", "-rN", "--disable-warnings", "--continue-on-collection-errors"),
        *(["--dist=worksteal"] if options.workers > 1 else []),
        *(f"--backend={backend}" for backend in options.backends),
        *(str(SCIPY / module) for module in options.modules),
    ]


def by_backend(results):
    """Return each library's results, under names that are the same for both."""
    found = {backend: {} for backend in BACKENDS}
    for result in results:
        parameter = re.search(rf"(?<=[\[-])({OURS}|{STRICT})(?=[\]-])", result.name)
        if parameter is None:
            print(f"not collected: {result.name}: {result.message}")
        else:
            name = f"{result.name[: parameter.start()]}xp{result.name[parameter.end() :]}"
            found[parameter[0]][name] = result
    return found


def print_groups(title, results, examples):
    """Print the results in groups whose messages start alike but for numbers, largest first."""
    groups = defaultdict(list)
    for name, _, message in results:
        start = " ".join(" ".join(message.strip().splitlines()[:2]).split())
        groups[re.sub(r"(?<![\w.])\d[\d.]*(e[+-]?\d+)?", "#", start)[:160]].append(name)
    if groups:
        print(f"\n{title}")
    for message, names in sorted(groups.items(), key=lambda group: -len(group[1])):
        print(f"{len(names):6}  {message}")
        one_of_each_test = {name.partition("[")[0]: name for name in names}
        for name in list(one_of_each_test.values())[:examples]:
            print(f"{'':10}{name}")


def count(found, prefix):
    """Return a column of the table, for the tests whose names start with `prefix`."""
    chosen = {
        backend: {name: each.outcome for name, each in results.items() if name.startswith(prefix)}
        for backend, results in found.items()
    }
    column = {}
    for backend in filter(found.get, BACKENDS):
        counts = Counter(chosen[backend].values())
        column |= {f"{backend} {key}": counts[key] for key in ("passed", "failed", "skipped")}
    if all(found.values()):
        wanted = [name for name, outcome in chosen[STRICT].items() if outcome == "passed"]
        both = sum(chosen[OURS].get(name) == "passed" for name in wanted)
        column["both passed"] = both
        column[f"  of {STRICT}'s"] = f"{both / len(wanted):.2%}" if wanted else "-"
    return column


def print_report(found, modules):
    """Print why clarray's tests were skipped or failed, and then the counts."""
    ours, strict = found[OURS], found[STRICT]
    skipped = [result for result in ours.values() if result.outcome == "skipped"]
    print_groups("Skipped, or expected to fail, by SciPy's own marks:", skipped, 0)
    failed = {name: result for name, result in ours.items() if result.outcome == "failed"}
    titles = {
        "failed": f"Failed, as on {STRICT}:",
        "skipped": f"Failed, and not run on {STRICT}:",
        "passed": f"Failed, but passed on {STRICT}:",
    }
    theirs = {name: strict[name].outcome if name in strict else "skipped" for name in failed}
    for outcome, title in titles.items():
        chosen = [result for name, result in failed.items() if theirs[name] == outcome]
        print_groups(title, chosen, EXAMPLES_SHOWN)
    columns = {module: count(found, f"{module}.") for module in modules} | {"all": count(found, "")}
    print(f"\n{'':26}" + "".join(f"{module:>10}" for module in columns))
    for row in columns["all"]:
        print(f"{row:26}" + "".join(f"{column[row]:>10}" for column in columns.values()))


def main(argv=None):
    """Run the tests, and return pytest's exit status."""
    options, extra = parse_arguments(argv)
    start = time.monotonic()
    environment = running.make_environment(options) | {"SCIPY_ARRAY_API": "1"}
    with tempfile.TemporaryDirectory() as folder:
        status, results = running.run_pytest(
            options, make_arguments(options) + extra, cwd=folder, env=environment
        )
    print_report(by_backend(results), options.modules)
    print(f"\nSciPy {importlib.metadata.version('scipy')}, in {time.monotonic() - start:.0f} s")
    return status


if __name__ == "__main__":
    sys.exit(main())
