"""Choosing when operations are fused."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

from clarray._graph import modes
from clarray._graph.trace import Trace
from clarray._runtime.selection import flush_all

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def fuse(function: Callable[_Arguments, _Result], /) -> Callable[_Arguments, _Result]:
    """Have the operations of `function` fused at its first call, and not only once they are hot.

    `function` runs on every call, so it may take, close over, write to and return anything. Its
    results have the bits that they would have unfused, and its temporaries take no memory. Reading
    an array's values inside it raises RuntimeError. `compile` also spares the time of its Python.

    >>> @xp.fuse
    ... def standardise(x):
    ...     centred = x - x.mean(axis=-1, keepdims=True)
    ...     return centred / xp.sqrt((centred * centred).mean(axis=-1, keepdims=True))
    >>> x = xp.asarray([[1, 3], [0, 8]], dtype=xp.float32)
    >>> with xp.profile() as launched:
    ...     y = standardise(x)
    >>> y.tolist(), len(launched.kernels)
    ([[-1.0, 1.0], [-1.0, 1.0]], 1)
    """
    if not callable(function):
        raise TypeError(f"fuse: needs a function, not {function!r}")

    @functools.wraps(function)
    def fused(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        mode = modes.current()
        if mode.refuser:
            return function(*args, **kwargs)
        flush_all()
        try:
            with modes.using(modes.FUSED if mode.defers else modes.FUSED_IN_NAME):
                return function(*args, **kwargs)
        finally:
            modes.current()
            flush_all()

    return fused


@contextlib.contextmanager
def fusion(enabled: bool, /) -> Iterator[None]:
    """Turn fusion off or on in this thread, for the length of a `with` block.

    If `enabled` is False, each operation is launched when it is called, in `fuse` and `compile`
    too. The environment variable CLARRAY_FUSION=0 does the same for a whole process. Results have
    the same bits either way.

    >>> x = xp.ones(8, dtype=xp.float32)
    >>> with xp.profile() as launched, xp.fusion(False):
    ...     y = x * 2 + 1
    >>> [kernel.name for kernel in launched.kernels]
    ['multiply', 'add']
    """
    if not isinstance(enabled, bool):
        raise TypeError(f"fusion: takes True or False, not {enabled!r}")
    mode = modes.current()
    if isinstance(mode, Trace) or enabled == mode.defers:
        yield
        return
    flush_all()
    try:
        with modes.using(modes.AUTOMATIC if enabled else modes.OFF):
            yield
    finally:
        modes.current()
