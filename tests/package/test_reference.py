"""`help` of a public name is enough to use it: its parameters show, and its examples hold."""

import gc
import inspect
import os
import pydoc
import re
from importlib import import_module
from unittest import mock

import numpy as np
import pytest

import clarray as xp
from tests.doctests import assert_examples_hold
from tools import api_reference

# These pass their keywords on to the user's function, or name arrays by them.
TAKE_ANY_KEYWORD = {
    "clarray.apply_along_axis",
    "clarray.fromfunction",
    "clarray.pad",
    "clarray.piecewise",
    "clarray.savez",
    "clarray.savez_compressed",
    "clarray.vectorize.__call__",
}
NAMESAKES = {
    "clarray.nn": "numpy",
    "clarray.onnx": "numpy",
    "clarray.special": "scipy.special",
    "clarray.dask": "dask",
}


def public_objects():
    """Yield the path of each of clarray's public functions, classes and methods, and the object."""
    for module in api_reference.public_modules():
        for name in module.__all__:
            value = getattr(module, name)
            if not (callable(value) and api_reference.is_ours(value)):
                continue
            yield f"{module.__name__}.{name}", value
            if inspect.isclass(value):
                for key, method in inspect.getmembers(value, inspect.isfunction):
                    if not key.startswith("_") or key == "__call__":
                        yield f"{module.__name__}.{name}.{key}", method


PUBLIC = dict(public_objects())
# One name for each object, however many it has.
FIRST_NAMES = {id(value): path for path, value in reversed(PUBLIC.items())}.values()
WITH_EXAMPLES = sorted(path for path in FIRST_NAMES if ">>> " in (PUBLIC[path].__doc__ or ""))


@pytest.mark.parametrize("path", WITH_EXAMPLES)
def test_example(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gc.collect()  # Else other tests' arrays might go while an example measures memory.
    text, names = inspect.getdoc(PUBLIC[path]), {"xp": xp, "np": np}
    with mock.patch.dict(os.environ):  # A Dask worker in this process sets CLARRAY_DEVICE.
        assert_examples_hold(text, names, path)


def own_names():
    """Yield the paths that NumPy, or the library that a module follows, has no name for."""
    for module in api_reference.public_modules():
        followed = NAMESAKES.get(module.__name__, module.__name__.replace("clarray", "numpy"))
        theirs = import_module(followed)
        paths = (
            f"{module.__name__}.{each}" for each in module.__all__ if not hasattr(theirs, each)
        )
        yield from (path for path in paths if path in PUBLIC)


OWN = {*own_names(), "clarray.argmax", "clarray.argmin", "clarray.matmul"}


def test_each_of_clarrays_own_names_has_an_example():
    assert {"clarray.conv3d", "clarray.qs8", "clarray.dask.assign_devices"} <= OWN
    assert sorted(path for path in OWN if ">>> " not in PUBLIC[path].__doc__) == []


def test_the_parameters_of_clarrays_own_functions_are_described():
    missing = [
        f"{path}: {name}"
        for path in OWN
        if PUBLIC[path] not in (xp.CLArray, xp.Device)
        for name in inspect.signature(PUBLIC[path]).parameters
        if not re.search(rf"`{name}\b", PUBLIC[path].__doc__)
    ]
    assert missing == []


def test_no_signature_hides_its_keywords():
    catch_alls = {
        path
        for path, value in PUBLIC.items()
        for parameter in inspect.signature(value).parameters.values()
        if parameter.kind is parameter.VAR_KEYWORD
    }
    assert catch_alls == TAKE_ANY_KEYWORD


@pytest.mark.parametrize("function", [xp.sin, xp.add, xp.divmod, xp.clip, xp.add.outer, xp.matmul])
def test_a_call_takes_the_defaults_that_its_signature_shows(function):
    parameters = inspect.signature(function).parameters.values()
    x = xp.asarray([[1, 2], [3, 4]], dtype=xp.float32)
    operands = [x for each in parameters if each.default is each.empty]
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    assert {"out", "dtype", "out_dtype", "casting", "order"} <= defaults.keys()
    xp.testing.assert_equal(function(*operands, **defaults), function(*operands))


def test_help_of_a_ufunc_shows_its_call_and_its_keywords():
    text = pydoc.render_doc(xp.hypot, renderer=pydoc.plaintext)
    assert "hypot(x1, x2, /, out=None, *, where=True" in text
    assert "- `out_dtype`: " in text


def test_the_manual_shows_an_example_as_code():
    example = "```python\n>>> xp.softmax(xp.asarray([0, -xp.inf, 0], dtype=xp.float32))\nCLArray("
    assert example in api_reference.page(xp)
