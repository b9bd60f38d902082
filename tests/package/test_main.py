"""`python -m clarray`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import clarray as xp
from clarray.__main__ import main
from tests.processes import without_notices

OPERATIONS = ["softmax", "argmax", "addmm", "col2im", "conv3d"]


def run(*arguments, **variables):
    process = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | variables,
        cwd=Path(__file__).parents[2],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    process.stderr = without_notices(process.stderr)
    return process


def passed(output):
    return re.findall(r"^  (\w+) .* ok +\d+\.\d+ ms$", output, re.MULTILINE)


def test_lists_the_devices_and_checks_five_operations():
    process = run("-m", "clarray")
    assert process.returncode == 0, process.stdout + process.stderr
    assert all(device.name in process.stdout for device in xp.devices())
    assert process.stdout.count("\n* ") == 1
    assert passed(process.stdout) == OPERATIONS


def out_of_resources(result):
    raise MemoryError("out of resources")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda result: result * 1.001, "off by"),
        (lambda result: result * np.nan, "off by nan"),
        (lambda result: result[1:], "the shape is (1023, 1024)"),
        (out_of_resources, "MemoryError: out of resources"),
    ],
)
def test_a_failed_check_is_named_and_the_others_still_run(monkeypatch, capsys, spoil, reason):
    softmax = xp.softmax
    monkeypatch.setattr(xp, "softmax", lambda x, beta: spoil(softmax(x, beta=beta)))
    assert main([]) == 1
    output = capsys.readouterr()
    assert f"FAILED: {reason}" in output.out
    assert passed(output.out) == OPERATIONS[1:]
    assert output.err.startswith("error: softmax failed on ")


def test_no_device_is_one_line_that_says_what_to_install():
    code = "import pyopencl, runpy; pyopencl.get_platforms = list; "
    process = run("-c", code + "runpy.run_module('clarray', run_name='__main__')")
    assert process.returncode == 1
    (line,) = process.stderr.splitlines()
    assert line.startswith("error: clarray found no usable OpenCL device")
    assert "install" in line


def test_an_unknown_device_is_named_without_a_traceback():
    process = run("-m", "clarray", CLARRAY_DEVICE="abacus")
    assert process.returncode == 1
    assert process.stderr.startswith("error: ")
    assert "abacus" in process.stderr
