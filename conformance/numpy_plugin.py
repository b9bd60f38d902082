"""A pytest plugin that runs NumPy's tests on clarray, and skips failures that have a reason."""

import fnmatch
import linecache
import random
import re
import sys
import tomllib
import traceback
from collections import defaultdict
from pathlib import Path

import pytest

import clarray
from conformance import numpy_stand_in
from conformance.numpy_stand_in import BORROWS, borrowed
from tests.quick_builds import quick_builds

REASONS = [
    reason
    for file in sorted(Path(__file__).with_name("numpy_reasons").glob("*.toml"))
    for reason in tomllib.loads(file.read_text()).get("reason", [])
]
NEVER_CALLS = "passes without calling clarray"
_PACKAGE = str(Path(clarray.__file__).parent)
_borrowed_on_import = set()
_called_clarray = False


def pytest_addoption(parser):
    parser.addoption("--optimise", action="store_true", help="have PoCL optimise every kernel")
    parser.addoption("--no-reasons", action="store_true", help="let every failure fail")
    parser.addoption("--cases", type=int, default=200, help="the most of one test (default: 200)")


def pytest_configure(config):
    for context in [numpy_stand_in.in_numpys_place()] + (
        [] if config.getoption("optimise") else [quick_builds()]
    ):
        context.__enter__()
        config.add_cleanup(lambda context=context: context.__exit__(None, None, None))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keep a fixed sample of each test's cases: sweeps over sizes would outnumber all the rest."""
    tests = defaultdict(list)
    for item in items:
        tests[item.nodeid.partition("[")[0]].append(item)
    most = config.getoption("cases")
    kept = {
        item
        for cases in tests.values()
        for item in random.Random(0).sample(cases, min(len(cases), most))
    }
    items[:] = [item for item in items if item in kept]


def pytest_collection_finish():
    _borrowed_on_import.update(borrowed)


def _name_of(item):
    return item.nodeid.replace("/tests/test_", "/")


def _watch_for_clarray(frame, event, argument):
    global _called_clarray  # noqa: PLW0603
    if frame.f_code.co_filename.startswith(_PACKAGE) and "_lazy" not in frame.f_code.co_filename:
        _called_clarray = True
        sys.setprofile(None)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global _called_clarray  # noqa: PLW0603
    for reason in REASONS:
        if not reason.get("run", True) and _name_of(item) in reason["tests"]:
            pytest.skip(f"reason: {reason['title']}")
    _called_clarray = False
    borrowed.clear()
    sys.setprofile(_watch_for_clarray)


def _lines_reached(error):
    """Return the text of the test's functions down to the lines that failed, and the last line."""
    text, place = "", ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if numpy_stand_in.TEST_FILE.search(frame.f_code.co_filename):
            lines = linecache.getlines(frame.f_code.co_filename)
            text += "".join(lines[frame.f_code.co_firstlineno - 1 : line])
            place = f"line {line}: {lines[line - 1].strip()}"
    return text, place


def _find_reason(name, message, source):
    """Return the title of the first reason whose every condition holds, if any."""
    for reason in REASONS:
        patterns = reason.get("tests", ["*"])
        if (
            any(
                fnmatch.fnmatchcase(each, p)
                for p in patterns
                for each in (name, name.split("[")[0])
            )
            and re.search(reason.get("message", ""), message)
            and re.search(reason.get("source", ""), source)
        ):
            return reason["title"]
    if message.startswith("AssertionError"):
        # It may be a wrong value, so it needs a reason of its own.
        return None
    words = set(re.findall(r"\w+", source))
    return BORROWS if borrowed or words & _borrowed_on_import else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    error = call.excinfo and call.excinfo.value
    if call.when == "call" or error is not None:
        sys.setprofile(None)
    title = None
    if error is None:
        report = yield
        title = NEVER_CALLS if call.when == "call" and not _called_clarray else None
    elif isinstance(error, pytest.skip.Exception | pytest.xfail.Exception) or any(
        mark.args[:1] != (False,) and mark.kwargs.get("condition", True)
        for mark in item.iter_markers("xfail")
    ):
        report = yield
    else:
        source, place = _lines_reached(error)
        message = f"{type(error).__name__}: {' '.join(str(error).split())}"
        if not item.config.getoption("no_reasons"):
            title = _find_reason(_name_of(item), message, source)
        # pytest takes long to format a traceback through files of this size.
        is_brief = title or item.config.getoption("tbstyle") == "no"
        if is_brief:
            call.excinfo = None
        report = yield
        if is_brief:
            report.outcome, report.longrepr = "failed", f"{message[:300]}\n{place}"
    if title:
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, f"reason: {title}")
    return report
