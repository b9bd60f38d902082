"""Operations that are made of others, and are fused from their first call."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from clarray._graph import modes
from clarray._graph.trace import current_trace
from clarray._ops.core.base import Array
from clarray._ops.core.remembering import remembered

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def composed(operation: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Do as `remembered`, and remember the operation's nodes fused.

    Under `fuse` and `compile` they stay apart, so that their neighbours can join them too.
    """

    def fusing(*arguments: Any) -> Any:
        result = cast(Callable[..., Array], operation)(*arguments)
        if (trace := current_trace()) and trace.window and len(trace.nodes) > 1:
            lasting = {result._memory.loan, *trace.given}
            with trace.window.queue.lock:
                trace.nodes = [*trace.window.fuser.fuse(trace.nodes, True, lasting.__contains__)]
        return result

    apart: Callable[..., Any] = remembered(operation)
    together = remembered(fusing)

    @functools.wraps(operation)
    def call(*arguments: Any) -> Any:
        return (together if modes.current() is modes.AUTOMATIC else apart)(*arguments)

    return cast(Callable[_Arguments, _Result], call)
