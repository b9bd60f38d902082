"""Load a program with its import changed, and compare its answers with NumPy's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import clarray as xp

Program = Callable[[int], dict[str, Any]]

_FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in _FOLDER.glob("[!_]*.py"))
# Of the largest magnitude in an answer, by its dtype. Integers must be equal.
_TOLERANCE = {np.dtype("float32"): 1e-5, np.dtype("float64"): 1e-9}


def load(name: str, library: str, **replaced: Any) -> Program:
    """The program, importing `library` as np, with its answers brought to the host."""
    path = _FOLDER / f"{name}.py"
    source = path.read_text().replace("import numpy as np", f"import {library} as np")
    names: dict[str, Any] = {}
    exec(compile(source, path, "exec"), names)
    names.update(replaced)
    return lambda size: {key: np.asarray(value) for key, value in names["main"](size).items()}


def differences(name: str, size: int) -> list[str]:
    """How the program's answers under clarray differ from those under NumPy.

    The two libraries draw different numbers from a seed, so here NumPy is given clarray's draws.
    """
    expected = load(name, "numpy", np=_NumPyWithOurDraws())(size)
    actual = load(name, "clarray")(size)
    found = []
    for key, given in expected.items():
        wanted, bound = given, _TOLERANCE.get(given.dtype, 0) * np.abs(given).max()
        if given.dtype == "float64" and not xp.default_device().has_float64:
            wanted, bound = _in_float32(given, actual[key])
        try:
            np.testing.assert_allclose(actual[key], wanted, 0, bound, equal_nan=False, strict=True)
        except AssertionError as error:
            found.append(f"{name}, {key}: {error}")
    return found


def _in_float32(wanted: Any, actual: Any) -> tuple[Any, float]:
    """A float64 answer as a device with no float64 should give it, and the error allowed.

    Now and then a value that is cut to an integer falls on the other side of one, so one element
    in a thousand may differ.
    """
    wanted, bound = wanted.astype("float32"), 2**-12 * np.abs(wanted).max()
    if wanted.shape == actual.shape and np.mean(abs(actual - wanted) > bound) <= 1e-3:
        wanted = np.where(abs(actual - wanted) > bound, actual, wanted)
    return wanted, bound


class _Drawing:
    """`clarray.random`, or one of its generators, with NumPy arrays for results."""

    def __init__(self, source: Any) -> None:
        self._source = source

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def draw(*args: Any, **kwargs: Any) -> Any:
            result = getattr(self._source, name)(*args, **kwargs)
            return np.array(result) if isinstance(result, xp.CLArray) else _Drawing(result)

        return draw


class _NumPyWithOurDraws:
    random = _Drawing(xp.random)

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)
