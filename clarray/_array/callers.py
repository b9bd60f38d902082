"""What the code that asks for an array's values will do with them, where no protocol says.

NumPy's and Python's protocols do not tell a reader from a writer, or one consumer from another. For
the few callers that would get a wrong result in silence, their frame does.
"""

import builtins
import dis
import functools
import inspect
import sys
import threading
from types import CodeType, FrameType
from typing import Any

import numpy as np

from clarray._ops.core.base import Array

# These hand what a user's function returns to compiled code, after np.atleast_1d or the like.
_SOLVERS = ("scipy.optimize.", "scipy.integrate.", "scipy.sparse.linalg.")
_WRITERS = ("scipy.", "skimage.")
# These functions of scipy.ndimage pass over an output that is not NumPy's.
_IGNORE_OUTPUT = ("binary_", "label", "morphological_")
_CONSUMERS = frozenset({"max", "min", "any", "all"})
_NAME_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_ARITHMETIC = frozenset(
    {"BINARY_OP", "COMPARE_OP", "UNARY_INVERT", "UNARY_NEGATIVE", "LOAD_CONST", "LOAD_SMALL_INT"}
    | {"BINARY_SLICE", "BINARY_SUBSCR", "BUILD_SLICE", "BUILD_TUPLE"}
    | {"CALL", "EXTENDED_ARG", "PRECALL", "PUSH_NULL"}
)
_UFUNCS = "clarray._api.elementwise.ufunc"
_MOST_CALLS = 256

_bytearray = threading.local()


def caller() -> FrameType | None:
    """Return the frame that called the caller of this function."""
    return sys._getframe(1).f_back


def module_of(frame: FrameType | None) -> str:
    """Return the name of the module whose code `frame` runs."""
    return str(frame.f_globals.get("__name__")) if frame else ""


def is_host_solver(frame: FrameType | None) -> bool:
    """Tell whether `frame` needs NumPy's functions to return NumPy's arrays."""
    return module_of(frame).startswith(_SOLVERS)


def is_output(frame: FrameType | None, x: Array) -> bool:
    """Tell whether `frame` is a library's function that was given `x` to put its result in."""
    is_library = module_of(frame).startswith(_WRITERS)
    return is_library and any(each._memory is x._memory for each in _outputs(frame))


def check_output_is_used(frame: FrameType | None) -> None:
    """Refuse to give values to a function that would leave its output array untouched."""
    while frame and module_of(frame).startswith("scipy.ndimage."):
        name = frame.f_code.co_name.lstrip("_")
        if name.startswith(_IGNORE_OUTPUT) and _outputs(frame):
            raise TypeError(
                f"scipy.ndimage.{name} writes only to an output that is a NumPy array; leave the "
                "argument out, and assign the result: out[...] = ..."
            )
        frame = frame.f_back


def is_iloc(frame: FrameType | None) -> bool:
    """Tell whether `frame` is a test of the type of the key that pandas' `iloc` is to look up."""
    while frame and module_of(frame) == "pandas.core.dtypes.generic":
        frame = frame.f_back
    return frame is not None and frame.f_code.co_qualname == "_iLocIndexer._getitem_axis"


def note_index_refused(frame: FrameType | None, x: Array) -> None:
    """Remember if `bytearray(x)` has just tried `x` for a count. It will next iterate over it."""
    if _calls_bytearray(frame):
        _bytearray.source = id(x)


def wants_bytes(frame: FrameType | None, x: Array) -> bool:
    """Tell whether it is `bytearray(x)` that iterates, for want of a buffer."""
    return vars(_bytearray).pop("source", None) == id(x) and _calls_bytearray(frame)


def consumer_of(frame: FrameType | None) -> str:
    """Return which of Python's `max`, `min`, `any` and `all` is being called on one array, or "".

    Its argument must be arithmetic on arrays and numbers. Any other could be a lazy iterator that
    has come upon an array.
    """
    if frame is None or not (paths := _names_in_call(frame.f_code, frame.f_lasti)):
        return ""
    scopes = frame.f_locals, frame.f_globals, frame.f_builtins
    function, *parts = (_look_up(scopes, *path) for path in paths)
    name = paths[0][0]
    return name if function is getattr(builtins, name) and all(map(_is_arithmetic, parts)) else ""


def _look_up(scopes: Any, name: str, *attributes: str) -> Any:
    """Return what a dotted name means, without running a property."""
    found = next((scope[name] for scope in scopes if name in scope), None)
    for attribute in attributes:
        found = inspect.getattr_static(found, attribute, None)
    return found


def _is_arithmetic(part: Any) -> bool:
    is_number = isinstance(part, int | float | np.number)
    is_ufunc = isinstance(part, np.ufunc) or type(part).__module__ == _UFUNCS
    return is_number or is_ufunc or isinstance(part, Array) or part is abs


@functools.lru_cache(maxsize=_MOST_CALLS)
def _names_in_call(code: CodeType, offset: int) -> list[list[str]]:
    """Return the dotted names, if the instruction at `offset` is a call such as `max(x + 1)`."""
    if _CONSUMERS.isdisjoint(code.co_names):
        return []
    *steps, call = (s for s in dis.get_instructions(code) if s.offset <= offset)
    starts = [at for at, s in enumerate(steps) if _names_call(s, call)]
    # Without columns, as under `-X no_debug_ranges`, several names seem to start the call.
    if len(starts) != 1 or steps[starts[0]].argval not in _CONSUMERS:
        return []
    if call.opname not in ("PRECALL", "CALL") or call.arg != 1:
        return []
    paths: list[list[str]] = []
    is_in_name = False
    for step in steps[starts[0] :]:
        if step.opname.startswith(_NAME_LOADS):
            names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            paths += ([name] for name in names)
        elif step.opname in _ATTRIBUTE_LOADS and is_in_name:
            paths[-1].append(step.argval)
        elif step.opname not in _ARITHMETIC:
            return []
        is_in_name = step.opname not in _ARITHMETIC
    return paths


def _names_call(step: Any, call: Any) -> bool:
    """Tell whether `step` loads the function of `call`, which starts where it does."""
    place, other = (each.positions for each in (step, call))
    is_same = (place.lineno, place.col_offset) == (other.lineno, other.col_offset)
    return step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and is_same


def _outputs(frame: Any) -> list[Array]:
    code = frame.f_code
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    given = (frame.f_locals.get(name) for name in ("out", "output") if name in parameters)
    return [each for each in given if isinstance(each, Array)]


def _calls_bytearray(frame: FrameType | None) -> bool:
    if frame is None or "bytearray" not in frame.f_code.co_names:
        return False
    steps: list[Any] = [s for s in dis.get_instructions(frame.f_code) if s.offset <= frame.f_lasti]
    return "CALL" in steps[-1].opname and any(
        _names_call(step, steps[-1]) and step.argval == "bytearray" for step in steps
    )
