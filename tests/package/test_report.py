"""`python -m clarray report`."""

import getpass
import os
import platform
import queue
import re
from pathlib import Path

import numpy as np
import pytest

import clarray as xp
from clarray.__main__ import main
from clarray._report import command, rates, worker
from clarray._report.checks import FAMILIES, Check, real
from clarray._runtime.programs import Programs
from tests.runtime.test_portability import KERNEL_FILES

# Its three checks are in place of those of the scans, and each runs its piece of code first.
PLAYED = """
import os, sys, time
import numpy as np
from clarray._report import checks, worker

def check(name, code):
    return checks.Check(name, (("int64", 2),), lambda x: exec(code) or x + 40, lambda x: x + 40)

checks.FAMILIES["scans"] = [*map(check, "abc", {pieces!r})]
{more}
worker.main(*sys.argv[1:])
"""


@pytest.fixture
def report_of(monkeypatch, tmp_path):
    """Return what gives the exit status and the text of a report on three pieces of code."""

    def report(*pieces, options=(), more=""):
        monkeypatch.setitem(FAMILIES, "scans", [Check(name, (), id) for name in "abc"])
        monkeypatch.setattr(command, "_WORKER", ("-c", PLAYED.format(pieces=pieces, more=more)))
        status = main(["report", "--only", "scans", "--output", str(tmp_path / "it"), *options])
        return status, (tmp_path / "it").read_text("utf-8")

    return report


def verdicts(text):
    return re.findall(r"^scans +\w +(\w+)", text, re.MULTILINE)


def test_the_checks_pass_and_reach_every_family(monkeypatch):
    def kernel(programs, source, name, options=""):
        launched.add(name)
        return find_kernel(programs, source, name, options)

    find_kernel, launched = Programs.kernel, set()
    monkeypatch.setattr(Programs, "kernel", kernel)
    for family in FAMILIES:
        for name, step in worker.steps_of(family).items():
            assert not step().get("problem"), (family, name)
    kernels = {}
    for path in KERNEL_FILES:
        names = re.findall(r"^kernel void (\w+)\(", path.read_text(), re.MULTILINE)
        kernels.setdefault(path.parent.name, set()).update(names)
    assert [folder for folder, names in kernels.items() if names and not names & launched] == []


def test_the_file_describes_the_device_and_each_check(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PYTHONPATH", str(Path(xp.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    assert main(["report", "--only", "scans"]) == 0
    (path,) = tmp_path.iterdir()
    text, printed = path.read_text("utf-8"), capsys.readouterr()
    assert text.startswith("clarray report. 2 passed, 0 failed.\n")
    assert xp.default_device().driver in text
    assert re.search("^scans +columns +ok$", text, re.MULTILINE)
    assert "Wrote clarray-report.txt" in printed.out
    assert re.search(r"\[#+ *\] +\d+% scans", printed.err)


def test_a_crash_or_an_error_costs_one_check(report_of):
    status, text = report_of("print('dying', file=sys.stderr); os._exit(9)", "1 / 0", "print(1)")
    assert (status, verdicts(text)) == (1, ["FAILED", "FAILED", "ok"])
    assert re.search(r"it crashed, with status 9\n(.*\n)?    dying", text)
    assert "ZeroDivisionError" in text


def test_a_hang_costs_one_check(monkeypatch):
    class Hurried(queue.SimpleQueue):
        def get(self, timeout):
            return super().get(timeout=next(hurry, timeout))

    # Only the first wait is short, since a sound check may be slow too.
    hurry, played = iter([2]), PLAYED.format(pieces=["time.sleep(999)", "", ""], more="")
    monkeypatch.setattr(queue, "SimpleQueue", Hurried)
    monkeypatch.setattr(command, "_WORKER", ("-c", played))
    outcomes = command._outcomes("scans", 0, {}, 300)
    assert next(outcomes)["problem"].startswith("it hung")
    assert next(outcomes)["problem"] is None
    outcomes.close()


def test_a_failure_is_tried_again_without_extensions(report_of):
    more = 'worker._extensions = lambda: {"facts": {"DOT_OF_BYTES": "used"}}'
    _, text = report_of("assert os.getenv('CLARRAY_EXTENSIONS') == '0'", "1 / 0", "", more=more)
    assert re.findall(r"It (.*) with CLARRAY_EXTENSIONS=0", text) == ["passes", "fails too"]


def test_nothing_personal_is_written(report_of, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "ada")
    monkeypatch.setattr(platform, "node", lambda: "engine-7")
    monkeypatch.setattr(Path, "home", lambda: Path("/home/Ada Lovelace"))
    monkeypatch.setenv("CLARRAY_DATA_DIR", "/srv/secret")
    message = (
        r"/home/Ada Lovelace/notes/k.cl:3 C:\Users\secret\k.cl ada@Engine-7 '/srv/secret/k' 1/2"
    )
    _, text = report_of(f"raise OSError({message!r})", "", "")
    assert "    OSError: .../k.cl:3 .../k.cl ...@... '.../k' 1/2\n" in text
    assert "secret" not in text


def test_ctrl_c_leaves_what_was_found(report_of, monkeypatch):
    def advance(bar, stage):
        if bar._done == 3:
            raise KeyboardInterrupt
        bar._done += 1

    monkeypatch.setattr(command.ProgressBar, "advance", advance)
    status, text = report_of("", "", "")
    assert (status, verdicts(text)) == (130, ["ok"])
    assert text.startswith("clarray report. Interrupted: 1 passed")


def test_an_unknown_device_is_the_one_failure(report_of, capsys):
    status, text = report_of("", "", "", options=["--device", "abacus"])
    assert (status, verdicts(text)) == (1, [])
    assert "no device matches 'abacus'" in capsys.readouterr().out


def test_bad_options_are_refused_before_any_work(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(command, "_gather", None)
    assert main(["report", "--output", str(tmp_path / "missing" / "it")]) == 1
    assert "missing" in capsys.readouterr().err
    for seconds in ("0", "nan", "soon"):
        with pytest.raises(SystemExit):
            main(["report", "--patience", seconds])
        assert "not a positive number of seconds" in capsys.readouterr().err


def test_a_wrong_or_foreign_result_is_a_problem():
    check, x = Check("", (), np.negative), np.float32([1, 2])
    assert check.problem(xp.asarray(-x), [x]) is None
    assert "off by" in check.problem(xp.asarray(-x * 1.001), [x])
    assert "did not compute" in check.problem(-x, [x])
    assert "1 of 2" in check.problem(xp.asarray([-1, 2]), [np.int64([1, 2])])


def test_a_rate_counts_bytes_or_operations_of_a_checked_result(monkeypatch):
    monkeypatch.setattr(rates, "_time", lambda check, operands, calls: 0.001)
    check = Check("", (real(64, 8),), np.negative)
    moved, counted = rates.measure(rates.Rate(check)), rates.measure(rates.Rate(check, 5))
    assert (moved["rate"], counted["rate"]) == pytest.approx((2 * 64 * 8 * 4000, 64 * 5000))
    assert "off by" in rates.measure(rates.Rate(check._replace(numpy=np.positive)))["problem"]
    halved = moved | {"rate": moved["rate"] / 2}
    *_, line = command._time_lines({"copy": moved, "sum": halved})
    assert re.fullmatch(r"sum +64 x 8 +1.000 ms +0.0 GB/s +50% of copy", line)
