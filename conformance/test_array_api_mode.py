"""SciPy and scikit-learn use the standard only if SCIPY_ARRAY_API is set before SciPy is imported.

The other tests take expected values from SciPy as it usually is, so these run in their own process.
"""

import pytest

import clarray as xp
from tests.processes import run_python

CASES = {
    "SciPy": ["conformance/scipy_cases.py"],
    "scikit-learn": [
        "conformance/sklearn_cases.py",
        "tests/package/test_docs.py::test_examples[ecosystem.md]",
    ],
}


@pytest.mark.parametrize("library", CASES)
def test_cases_pass(library, pytestconfig):
    options = ["--optimise"] if pytestconfig.getoption("optimise") else []
    arguments = ["-q", "--tb=short", "--disable-warnings", *options, *CASES[library]]
    code = f"import pytest\nraise SystemExit(pytest.main({arguments}))"
    process = run_python(code, SCIPY_ARRAY_API=1)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "skipped" not in process.stdout or not xp.default_device().has_float64
