"""Plans that are put off, since their sizes are those of an outline: see `_ops/core/outline.py`.

A planner tells far more sizes apart than the code around it does. If an outline saw its guards, it
would serve only the sizes that all its planners take alike. So the planner is left to be called
later, and meanwhile the plan for the sizes being traced stands in for its result.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from types import MappingProxyType, MethodType
from typing import Any, TypeVar, cast

from clarray._kernels.codegen.expression import Expression
from clarray._kernels.codegen.planning import cached
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.sizes import Size, Tape

_Planned = TypeVar("_Planned", bound=Plan | None)

# The tape of the outline that this thread is tracing.
outlining: ContextVar[Tape | None] = ContextVar("outlining", default=None)

_SIZELESS = (str, type(None), Expression, Traits)


def is_at_least(size: Any, least: int) -> bool:
    """Compare a size, for a choice that only speed depends on. An outline's counts as large.

    So one outline, and one set of programs, serves the small sizes and the large.
    """
    return (type(size) is Size and size.tape is outlining.get()) or size >= least


def roughly(size: Any) -> Any:
    """Return a size, for a choice that only speed depends on. An outline's gets no guard."""
    return size.value if type(size) is Size and size.tape is outlining.get() else size


class Form:
    """A value with its sizes taken out, so that it can be made again with others."""

    def __init__(self, value: Any) -> None:
        self._sizes: dict[Size, int] = {}
        self._constants: list[Any] = []
        self._text = self._spelled(value) or self._constant(value)
        self.sizes = tuple(self._sizes)

    def __eq__(self, other: Any) -> bool:
        return (self._text, self._constants) == (other._text, other._constants)

    def __hash__(self) -> int:
        return hash(self._text)

    def filled(self, numbers: Sequence[Any]) -> Any:
        """Return the value, with `numbers` in the places of `sizes`."""
        return _compiled(self._text)(numbers, self._constants, tuple.__new__)

    def _constant(self, value: Any) -> str:
        self._constants.append(value)
        return f"constants[{len(self._constants) - 1}]"

    def _spelled(self, value: Any) -> str | None:
        """Return the expression of a value, or None if it is a constant that equals its like."""
        kind = type(value)
        if kind is Size:
            return f"numbers[{self._sizes.setdefault(value, len(self._sizes))}]"
        if kind is int or kind in _SIZELESS:
            return None
        if kind is tuple or kind is list:
            items = self._items(value)
            return items and (f"({items})" if kind is tuple else f"[{items}]")
        if isinstance(value, tuple):
            items = self._items(value)
            return items and f"new({self._constant(kind)}, ({items}))"
        if kind is dict or kind is MappingProxyType:
            items = self._items(value.values())
            return items and f"dict(zip({self._constant((*value,))}, ({items})))"
        if kind is functools.partial:
            items = self._items((value.func, *value.args), is_needed=True)
            keywords = self._spelled(value.keywords) or self._constant(value.keywords)
            return f"{self._constant(kind)}({items}**{keywords})"
        if kind is MethodType:
            items = self._items((value.__func__, value.__self__))
        elif dataclasses.is_dataclass(kind):
            items = self._items(getattr(value, x.name) for x in dataclasses.fields(kind) if x.init)
        else:
            return None
        return items and f"{self._constant(kind)}({items})"

    def _items(self, values: Any, is_needed: bool = False) -> str | None:
        pairs = [(self._spelled(each), each) for each in values]
        if not (is_needed or any(text for text, _ in pairs)):
            return None
        return "".join([f"{text or self._constant(each)}, " for text, each in pairs])


@cached
def _compiled(text: str) -> Callable[..., Any]:
    function: Callable[..., Any] = eval(f"lambda numbers, constants, new: {text}")
    return function


class Unplanned:
    """Stands for the plan that `call` will give. Fusion may read it, but must rely on nothing."""

    def __init__(self, call: Callable[[], Plan | None], sample: Plan) -> None:
        self.call = call
        self.launches, self.scratch, self.order = sample.launches, sample.scratch, sample.order
        self.only_read, self.loads = sample.only_read, sample.loads


def put_off(planner: Callable[..., _Planned], *arguments: Any) -> _Planned:
    """Return `planner(*arguments)`, or what stands for it if they hold an outline's sizes."""
    if (tape := outlining.get()) is None:
        return planner(*arguments)
    call = functools.partial(planner, *arguments)
    form = Form(call)
    if not form.sizes or form.sizes[0].tape is not tape:
        return call()
    # A size that the form has missed would else be taken for a constant.
    with tape.closed():
        sample = _sample(form, *(size.value for size in form.sizes))
    if sample is not None and not sample.launches:
        return call()
    return cast(_Planned, sample and Unplanned(call, sample))


@cached
def _sample(form: Form, *numbers: Any) -> Plan | None:
    plan: Plan | None = form.filled(numbers)()
    return plan
