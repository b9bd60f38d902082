"""What the code that asks for an array's values will do with them, where no protocol says.

NumPy's and Python's protocols do not tell a reader from a writer, or one consumer from another. For
the few callers that would get a wrong result in silence, their frame does.
"""

import builtins
import dis
import functools
import sys
import threading
from types import CodeType, FrameType
from typing import Any

from clarray._ops.core.base import Array

# These hand what a user's function returns to compiled code, after np.atleast_1d or the like.
_SOLVERS = ("scipy.optimize.", "scipy.integrate.", "scipy.sparse.linalg.")
_WRITERS = ("scipy.", "skimage.")
# These functions of scipy.ndimage pass over an output that is not NumPy's.
_IGNORE_OUTPUT = ("binary_", "label", "morphological_")
_CONSUMERS = frozenset({"max", "min", "any", "all"})
_NAME_LOADS = ("LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME")
_CALL_PREPARATIONS = ("PUSH_NULL", "PRECALL", "EXTENDED_ARG")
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


def consumer_of(frame: FrameType | None, x: Array) -> str:
    """Return which of Python's `max`, `min`, `any` and `all` is being called on just `x`, or "".

    The argument must be a name. Any other could be a lazy iterator that has come upon `x`.
    """
    if frame is None or not (names := _call_of_names(frame.f_code, frame.f_lasti)):
        return ""
    scopes = frame.f_locals, frame.f_globals, frame.f_builtins
    function, argument = (next((s[name] for s in scopes if name in s), None) for name in names)
    return names[0] if argument is x and function is getattr(builtins, names[0]) else ""


@functools.lru_cache(maxsize=_MOST_CALLS)
def _call_of_names(code: CodeType, offset: int) -> tuple[str, str] | None:
    """Return the two names, if the instruction at `offset` is a call such as `max(x)`."""
    if _CONSUMERS.isdisjoint(code.co_names):
        return None
    *steps, call = (s for s in dis.get_instructions(code) if s.offset <= offset)
    if call.opname not in ("PRECALL", "CALL") or call.arg != 1 or call.is_jump_target:
        return None
    steps = [s for s in steps if s.opname not in _CALL_PREPARATIONS or s.is_jump_target]
    if len(steps) < 2 or steps[-2].opname not in ("LOAD_GLOBAL", "LOAD_NAME"):
        return None
    function, argument = steps[-2:]
    # Where a jump lands within the call, a conditional expression has chosen one of its parts.
    is_plain = argument.opname in _NAME_LOADS and not argument.is_jump_target
    return (
        (function.argval, argument.argval) if is_plain and function.argval in _CONSUMERS else None
    )


def _outputs(frame: Any) -> list[Array]:
    code = frame.f_code
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    given = (frame.f_locals.get(name) for name in ("out", "output") if name in parameters)
    return [each for each in given if isinstance(each, Array)]


def _calls_bytearray(frame: FrameType | None) -> bool:
    if frame is None or "bytearray" not in frame.f_code.co_names:
        return False
    steps: list[Any] = [s for s in dis.get_instructions(frame.f_code) if s.offset <= frame.f_lasti]
    call = steps[-1].positions
    # In the source, a call starts where the name of its function does.
    return "CALL" in steps[-1].opname and any(
        step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
        and step.argval == "bytearray"
        and (step.positions.lineno, step.positions.col_offset) == (call.lineno, call.col_offset)
        for step in steps
    )
