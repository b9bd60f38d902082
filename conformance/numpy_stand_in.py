"""What NumPy's test files get when they import NumPy: clarray, wherever it has the name."""

import builtins
import contextlib
import functools
import importlib
import os
import re
from types import BuiltinFunctionType, ModuleType

import numpy as np
import pytest

import clarray

TEST_FILE = re.compile(r"numpy\W\w+\Wtests\Wtest_\w+\.py$")
BORROWS = "uses NumPy's internals, or a name that clarray leaves out"
_COMPARISON = re.compile(r"assert_\w*(equal|close|less|ulp|nulp|compare)$")
_MAKERS = ("arange", "array", "as_strided", "asarray", "can_cast", "empty", "full", "ones", "zeros")
_OUR_TYPE_CODES = "?bhilqnpBHILQNPefdFD"


def _ours_only(types):
    return [kind for kind in types if np.dtype(kind).char in _OUR_TYPE_CODES]


# With these, a test that loops over dtypes gets through all that clarray has. On Windows, too, a
# long double is a double.
_NARROWED = {
    "longdouble": np.float64,
    "clongdouble": np.complex128,
    "typecodes": {key: "".join(_ours_only(codes)) for key, codes in np.typecodes.items()},
    "sctypes": {key: _ours_only(types) for key, types in np._core.sctypes.items()},
}
# Tests keep some functions in classes, where NumPy's built-in ones do not become methods.
_never_bound = functools.cache(staticmethod)

#: The names for which the tests have been given NumPy's own object, since it was last cleared.
borrowed = set()


class StandIn(ModuleType):
    """One of NumPy's modules, with clarray's objects in place of its own."""

    def __getattr__(self, name):
        module = importlib.import_module(self.__name__)
        theirs = getattr(module, name)
        if isinstance(theirs, ModuleType):
            return _stand_in(theirs)
        if name == "assert_raises_regex":
            return lambda error, _, *args, **kwargs: module.assert_raises(error, *args, **kwargs)
        if self.__name__.startswith("numpy.testing"):
            return _comparing_on_host(theirs) if _COMPARISON.match(name) else theirs
        if self.__name__.endswith("_tests") and isinstance(theirs, BuiltinFunctionType):
            # These C functions take any object for a NumPy array, and crash.
            return lambda *args, **kwargs: pytest.skip(f"reason: {BORROWS}")
        if self.__name__ == "numpy.random" and callable(theirs):
            return _drawing_on_host(theirs)
        if name == "matmul":
            return _never_bound(clarray.matmul)
        if name in _NARROWED:
            return _NARROWED[name]
        if name.startswith("__") or self.__name__ in ("numpy.exceptions", "numpy.dtypes"):
            return theirs
        path = [] if vars(np).get(name) is theirs else self.__name__.split(".")[1:]
        try:
            ours = functools.reduce(getattr, [*path, name], clarray)
        except AttributeError:
            # A scalar type is judged by what clarray says when it is given one.
            if not (isinstance(theirs, type) and issubclass(theirs, np.generic) and not path):
                borrowed.add(name)
            return theirs
        return _never_bound(_tolerant(ours, theirs)) if name in _MAKERS else ours


@functools.cache
def _tolerant(ours, theirs):
    """Return a function that, while a test file loads, leaves to NumPy what clarray refuses.

    One parameter that is an array of strings would otherwise cost all the tests of its file.
    """

    @functools.wraps(ours)
    def make(*args, **kwargs):
        try:
            return ours(*args, **kwargs)
        except (TypeError, ValueError):
            if "PYTEST_CURRENT_TEST" in os.environ:
                raise
            return theirs(*_on_host(args), **kwargs)

    return make


def _stand_in(module):
    if module.__name__.partition(".")[0] != "numpy":
        return module
    stand_in = StandIn(module.__name__)
    if module is np._core.umath:
        # The tests look through this one for all the ufuncs.
        ufuncs = {name for name, x in vars(module).items() if isinstance(x, np.ufunc)}
        vars(stand_in).update(
            {name: getattr(clarray, name) for name in sorted(ufuncs & {*dir(clarray)})}
        )
    return stand_in


def _on_host(value):
    if isinstance(value, clarray.CLArray):
        return value.get(order="K")[()] if value._is_scalar else value.get(order="K")
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_on_host, value))
    if type(value) in (list, tuple):
        return type(value)(map(_on_host, value))
    return value


class _Generator:
    """One of NumPy's generators, whose draws are uploaded."""

    def __init__(self, generator):
        self._generator = generator

    def __getattr__(self, name):
        return _drawing_on_host(getattr(self._generator, name))


def _drawing_on_host(draw):
    """Return one of NumPy's random functions for clarray's arrays: tests rely on its streams."""

    def on_host(*args, **kwargs):
        given = _on_host(args)
        result = draw(*given, **{key: _on_host(x) for key, x in kwargs.items()})
        if draw.__name__ == "shuffle":
            args[0][:] = given[0]
        if isinstance(result, np.random.Generator | np.random.RandomState):
            return _Generator(result)
        return clarray.asarray(result) if isinstance(result, np.ndarray) else result

    return on_host


def _comparing_on_host(compare):
    """Return one of NumPy's assertions for clarray's arrays, so that NumPy alone is the judge."""

    def on_host(*args, **kwargs):
        return compare(*_on_host(args), **{key: _on_host(x) for key, x in kwargs.items()})

    return on_host


@contextlib.contextmanager
def in_numpys_place():
    """Have the import statements of NumPy's test files, and no others, give stand-ins.

    clarray words its errors in its own way, so the tests check their types alone.
    """
    real_import, raises = builtins.__import__, pytest.raises

    def import_(name, globals=None, locals=None, fromlist=(), level=0):
        module = real_import(name, globals, locals, fromlist, level)
        is_test = globals and TEST_FILE.search(globals.get("__file__") or "")
        return _stand_in(module) if is_test else module

    def raises_any_words(*args, match=None, **kwargs):
        return raises(*args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builtins, "__import__", import_)
        patch.setattr(pytest, "raises", raises_any_words)
        for name in ("astype", "view"):
            method = _tolerant(getattr(clarray.CLArray, name), getattr(np.ndarray, name))
            patch.setattr(clarray.CLArray, name, method)
        # test_ufunc.py cannot load unless this function claims to take objects.
        patch.setattr(clarray.bitwise_count, "types", [*clarray.bitwise_count.types, "O->O"])
        yield
