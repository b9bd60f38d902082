"""`compile`, and the traces that a compiled function keeps."""

import functools
import inspect
import sys
import warnings
from collections.abc import Callable
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar

from clarray._api.compile.arguments import Arguments
from clarray._api.compile.tracing import Traced
from clarray._graph import modes
from clarray._graph.trace import MOST_NODES, TooLongError
from clarray._ops.linalg.methods import precision
from clarray._runtime.selection import default_device

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_MOST_TRACES = 64
_TRACES_BEFORE_WARNING = 10


class Compiled(Generic[_Arguments, _Result]):
    """A function that is traced at its first call with each kind of arguments; see `compile`."""

    def __init__(self, function: Callable[_Arguments, _Result]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._name = getattr(function, "__name__", "the function")
        self.traces = 0
        """How often the function has been traced."""
        # None where the function is too long to trace.
        self._traced: dict[Any, list[Traced] | None] = {}
        # The arguments of the latest trace in words, and any other reason for the next.
        self._described: dict[str, str] = {}
        self._reason = ""

    def __get__(self, owner: object, _: type | None = None) -> Any:
        return self if owner is None else MethodType(self, owner)

    def __reduce__(self) -> Any:
        """Go by name if a decorator has put it in its function's place. Traces are left behind."""
        name = getattr(self._function, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Compiled, (self._function,))

    def __call__(self, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        mode = modes.current() if modes.modes else modes.DEFAULT
        if mode.defers and not mode.refuser:
            arguments = Arguments(args, kwargs)
            traced = self._find(arguments)
            if traced is not None and not (
                (traced.replay.window.queue.shares_memory and traced.has_hidden_overlap(arguments))
                or (traced.changes_containers and traced.has_hidden_container(arguments))
            ):
                return traced.run(arguments)
        return self._function(*args, **kwargs)

    def explain(self, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> str:
        """Return the launches that a call with these arguments makes, and what each holds.

        The function is traced if it has to be, but it is not run, unless it puts arrays
        somewhere such as in attributes, which must then have values.
        """
        arguments = Arguments(args, kwargs)
        if (traced := self._find(arguments)) is None:
            return "too long to trace; it runs as it is"
        if not traced.is_reusable:
            traced.run(arguments)
        return traced.replay.explain()

    def _find(self, arguments: Arguments) -> Traced | None:
        """Return the trace for a call, having made it if there is none."""
        key = arguments.key, default_device(), precision.get()
        known = self._traced.get(key, [])
        if known is None:
            return None
        for traced in known:
            if traced.serves(arguments):
                change = traced.names.change()
                if not change and traced.host_values.copies and traced.host_values.have_changed():
                    change = "a NumPy array that it reads was changed"
                if not change:
                    return traced
                self._reason = change
                known = [each for each in known if each is not traced]
                break
        return self._trace(key, known, arguments)

    def _trace(self, key: Any, known: list[Traced], arguments: Arguments) -> Traced | None:
        try:
            traced = Traced(self._function, arguments, known[0].fixed if known else ())
        except TooLongError:
            self._traced[key] = None
            message = f"compile: {self._name} makes over {MOST_NODES:,} operations"
            warnings.warn(f"{message}, so it runs as it is", RuntimeWarning, stacklevel=4)
            return None
        self.traces += 1
        self._traced.pop(key, None)
        self._traced[key] = [traced, *known][not traced.is_reusable : _MOST_TRACES]
        while sum(max(1, len(each or ())) for each in list(self._traced.values())) > _MOST_TRACES:
            self._traced.pop(next(iter(self._traced)), None)
        self._warn_of_repeats(arguments, traced)
        return traced

    def _warn_of_repeats(self, arguments: Arguments, traced: Traced) -> None:
        reason, self._reason = self._reason, ""
        if not traced.is_reusable:
            reason = "it puts an array, a float or a generator in an attribute or outside itself"
        if not 0 <= _TRACES_BEFORE_WARNING - self.traces <= 1:
            return
        earlier, self._described = self._described, arguments.described(self._parameter)
        if self.traces == _TRACES_BEFORE_WARNING:
            changed = [path for path, now in self._described.items() if earlier.get(path) != now]
            floats = {repr(x) for n, x in enumerate(arguments.floats) if n not in traced.fixed}
            changed.sort(key=lambda path: self._described[path] in floats)
            for path in changed[: not reason]:
                reason = f"{path} was {earlier.get(path, 'absent')} and is {self._described[path]}"
            warnings.warn(
                f"compile: {self._name} has been traced {self.traces} times, which is slower than "
                f"calling it; this time {reason or 'its arrays lie otherwise in memory'}",
                RuntimeWarning,
                stacklevel=5,
            )

    def _parameter(self, place: int) -> str:
        try:
            parameters = list(inspect.signature(self._function).parameters.values())
        except ValueError:
            parameters = []
        is_named = (
            place < len(parameters) and parameters[place].kind < inspect.Parameter.VAR_POSITIONAL
        )
        return parameters[place].name if is_named else f"argument {place}"


def compile(function: Callable[_Arguments, _Result], /) -> Compiled[_Arguments, _Result]:
    """Trace `function` once for each kind of arguments, and replay that without running its Python.

    Its operations are fused, its memory is planned, and runs of small steps share a launch. Results
    have the bits that `function` itself would give, and are new arrays at each call.

    Arguments may be arrays, in tuples, lists and dicts too, and `function` may write to them and to
    arrays that it closes over. It is traced again if an array's dtype, shape or strides differ, if
    arrays overlap otherwise, if another argument has another value, or if one of its global or
    closure names is rebound, or a list or a dict that one leads to is changed. A float may differ
    freely while only arithmetic touches it. `random` draws anew at each call. Attributes of objects
    are not watched, and Python's side effects, NumPy's `random` among them, happen only in a trace.

    Reading an array's values inside it, or making an array whose shape depends on them, raises
    RuntimeError. A bad index in an array raises IndexError at the next wait for the device.

    The result has `traces`, the number of traces made, and `explain(*args)`, which lists launches.

    >>> @xp.compile
    ... def decay(state, rate):
    ...     state["u"][1:] -= rate * state["u"][1:]
    ...     return state["u"].sum()
    >>> state = {"u": xp.ones(3, dtype=xp.float32)}
    >>> float(decay(state, 0.5)), float(decay(state, 0.25)), decay.traces
    (2.0, 1.75, 1)
    """
    if not callable(function):
        raise TypeError(f"compile: needs a function, not {function!r}")
    return Compiled(function)
