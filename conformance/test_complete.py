"""Nothing in the standard is missing from clarray, and no function from this folder's tests."""

import importlib
import operator
from pathlib import Path

import array_api_strict as strict
import coverage_table
import numpy as np

import clarray as xp
from clarray._api import numpy_names

NOT_IN_THE_STANDARD = {
    "ArrayAPIStrictFlags",
    "Device",
    "__version__",
    "get_array_api_strict_flags",
    "reset_array_api_strict_flags",
    "set_array_api_strict_flags",
}
EXTENSIONS = ("fft", "linalg")
NAMES = {
    *(set(strict.__all__) - NOT_IN_THE_STANDARD),
    *(f"{each}.{name}" for each in EXTENSIONS for name in getattr(strict, each).__all__),
    # array-api-strict has these two, but leaves them out of its __all__.
    "linalg.eig",
    "linalg.eigvals",
}
FUNCTIONS = {name for name in NAMES if callable(operator.attrgetter(name)(strict))}
NUMPY_FUNCTIONS = {
    name
    for name in numpy_names.__all__
    if callable(member := getattr(xp, name)) and member is not getattr(np, name, None)
}


def test_the_list_is_of_the_version_that_clarray_claims():
    assert strict.__array_api_version__ == xp.__array_api_version__


def test_every_name_exists():
    assert sorted(name for name in NAMES if not coverage_table.has(name)) == []


def test_every_function_is_covered():
    modules = (
        importlib.import_module(path.stem) for path in Path(__file__).parent.glob("test_*.py")
    )
    covered = {name for module in modules for name in getattr(module, "COVERS", ())}
    missing = sorted((FUNCTIONS | NUMPY_FUNCTIONS) - covered)
    assert not missing, f"in no module's COVERS: {', '.join(missing)}"


def test_the_coverage_page_is_current():
    text = coverage_table.PAGE.read_text("utf-8")
    assert text == coverage_table.page(), "run python conformance/coverage_table.py"
