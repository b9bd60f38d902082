"""A pytest plugin that runs SciPy's array-API tests, and no others, on the chosen libraries."""

import importlib

import pytest
import scipy.conftest

from tests.quick_builds import quick_builds

# SciPy applies its marks, such as np_only, to the libraries that it knows.
scipy.conftest.xp_known_backends.add("clarray")


def pytest_addoption(parser):
    parser.addoption("--backend", action="append", help="a module to run the tests on")
    parser.addoption("--quick-builds", action="store_true", help="have PoCL optimise less")


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc):
    """Replace the parameters of the fixture `xp`: those of a mark come before a fixture's own."""
    if "xp" in metafunc.fixturenames:
        names = metafunc.config.getoption("backend")
        modules = [pytest.param(importlib.import_module(name), id=name) for name in names]
        metafunc.definition.add_marker(pytest.mark.parametrize("xp", modules, indirect=True))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if "xp" in item.fixturenames]


@pytest.fixture(autouse=True, scope="session")
def _quick_builds(request):
    if request.config.getoption("quick_builds"):
        with quick_builds():
            yield
    else:
        yield
