"""Loading the sub-namespaces and NumPy's own names when they are first asked for."""

import functools
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NoReturn

from clarray._pickles import publish
from clarray._types.records import bfloat16

_SUB_NAMESPACES = {
    "emath": "lib.scimath",
    **{name: name for name in ("fft", "lib", "linalg", "nn", "onnx", "polynomial", "random")},
    **{name: name for name in ("special", "testing")},
}


@functools.cache
def _numpy_names() -> ModuleType:
    extras = import_module("clarray._api.numpy_names")
    publish(vars(extras), extras.__all__)
    return extras


def hooks(
    namespace: dict[str, Any], loaded: list[str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return `__getattr__` and `__dir__` for the package whose globals are `namespace`."""
    publish(namespace, (name for name in loaded if name in namespace))

    def public_names() -> list[str]:
        return sorted([*loaded, *_numpy_names().__all__])

    def get(name: str) -> Any:
        if name == "__all__":
            return public_names()
        if name in _SUB_NAMESPACES:
            return import_module(f"clarray.{_SUB_NAMESPACES[name]}")
        if name == "bfloat16":
            # It is not in `__all__`, so that `import *` does not import its package.
            return namespace.setdefault(name, bfloat16().storage.type)
        if name == "compile":
            # It is not in `__all__`, where `import *` would let it hide Python's own.
            namespace[name] = import_module("clarray._api.compile.compiled").compile
            publish(namespace, [name])
            return namespace[name]
        if not name.startswith("_") and name in (extras := _numpy_names()).__all__:
            return namespace.setdefault(name, getattr(extras, name))
        raise _missing("clarray", name)

    unlisted = (*_SUB_NAMESPACES, "bfloat16", "compile")
    return get, lambda: sorted({*namespace, *public_names(), *unlisted})


def sub_namespace(
    module: str, names: list[str]
) -> tuple[Callable[[str], NoReturn], Callable[[], list[str]]]:
    """Return `__getattr__` and `__dir__` for a module of which only `names` are public."""

    def refuse(name: str) -> NoReturn:
        raise _missing(module, name)

    return refuse, lambda: sorted(names)


def _missing(module: str, name: str) -> AttributeError:
    """Return the error for a name, with a way to reach it if NumPy has it."""
    theirs = module.replace("clarray", "numpy")
    message = f"module {module!r} has no attribute {name!r}"
    if not name.startswith("_") and find_spec(theirs) and name in dir(import_module(theirs)):
        message += (
            f". NumPy has it: use {theirs}.{name} on the host, with numpy.asarray(x) to copy "
            "an array there and clarray.asarray(y) to bring one back"
        )
    return AttributeError(message)
