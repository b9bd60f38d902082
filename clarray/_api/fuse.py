"""Running several operations as one kernel."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def fuse(function: Callable[_Arguments, _Result], /) -> Callable[_Arguments, _Result]:
    """Make `function` run its elementwise chains, and reductions over them, as single kernels.

    It is traced on every call, so it may take, close over and return anything. Operations that
    cannot be fused run as usual. It must not read an array's values or write to its inputs.
    """
    if not callable(function):
        raise TypeError(f"fuse: needs a function, not {function!r}")
    from clarray._ops.core.tracing import run_fused  # Programs that fuse nothing do not load it.

    @functools.wraps(function)
    def fused(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return run_fused(function, args, kwargs)

    return fused
