"""Keeping pickles, which name the modules of classes and functions, apart from the layout.

New pickles name `clarray` for what is public, and this module for the classes that users only get
from functions. Those of release 0.1.0 name private modules that are gone, for which this module
stands in. When a class of `_HOMES` moves, its line there is all that changes.
"""

import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)

# Each stands for the modules under it too.
_GONE = ("clarray._functions", "clarray._methods", "clarray._numpy", "clarray._ops.decompositions")
_HOMES = {
    "_api.core.data_types": "FloatInfo IntegerInfo QuantizedInfo",
    "_api.core.inspection": "Info",
    "_api.creation.grids": "_Grid _Joiner",
    "_api.elementwise.ufunc": "Binary Paired Unary",
    "_api.sort.sets": "UniqueAllResult UniqueCountsResult UniqueInverseResult",
    "_array.arranging": "Arranging",
    "_array.flags": "Flags",
    "_array.flat": "FlatIterator",
    "_array.reading": "Reading",
    "_array.reducing": "Reducing",
    "_ops.linalg.decompositions": "EigResult QRResult SlogdetResult SVDResult",
    "_runtime.pool": "MemoryInfo",
    "_runtime.profiling": "KernelRecord Profile",
    "_runtime.programs": "CacheInfo",
}
# Classes that are gone, with the public one that has their methods.
_SUCCESSORS = {"Forwarding": "CLArray"}


def pickled(cls: _Class) -> _Class:
    """Have pickles name this module for `cls`, which must be in `_HOMES`."""
    cls.__module__ = __name__
    return cls


def publish(namespace: dict[str, Any], names: Iterable[str]) -> None:
    """Have pickles name `clarray` for the functions and classes that it has under `names`."""
    for name in names:
        value = namespace[name]
        if getattr(value, "__qualname__", "") == name and value.__module__.startswith("clarray._"):
            value.__module__ = "clarray"


def _find(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"clarray.{home}"), name)
    package = import_module("clarray")
    # Tools ask every loaded module for names such as `__file__`, which must not load anything.
    if not name.startswith("__") or name == "__array_namespace_info__":
        return getattr(package, _SUCCESSORS.get(name, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class _StandIns:
    """The finder and loader of the modules that are gone."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not any(f"{name}.".startswith(f"{gone}.") for gone in _GONE):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _find


globals()["__getattr__"] = _find
sys.meta_path.append(_StandIns())
