"""Runs of nodes that never wait. They go node by node, by an outline, or by a trace."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

import clarray as xp
from clarray._graph import modes
from clarray._ops.core.outline import MISFITS, Outline, Outlining
from clarray._ops.linalg.methods import precision
from clarray.onnx import _values
from clarray.onnx._graphs import ABSENT, Slot
from clarray.onnx._outlining import Varying, numbers_of, stand_in

if TYPE_CHECKING:
    from clarray.onnx._running import Step

# A trace costs several runs node by node, and dozens by an outline. So shapes get one when they
# have come so often; the first number also holds for those that come in a row.
RUNS_BEFORE_TRACE = 2
_OUTLINED_RUNS_BEFORE_TRACE = 32
_MOST_SHAPES = 64
# An outline costs as much as a trace. After the first few, so many runs must pay for each.
_FIRST_OUTLINES = 6
_RUNS_PER_OUTLINE = 8
_MOST_OUTLINES = 32

_Values = dict[Slot, Any]


class Segment:
    """Neighbouring steps, of which all wait or none does."""

    def __init__(
        self, steps: list["Step"], constants: _Values, free: Mapping[Slot, set[int]], waits: bool
    ) -> None:
        self._steps, self._constants, self._waits = steps, constants, waits
        made = {slot for step in steps for slot in step.node.outputs} - {ABSENT}
        dropped = {slot for step in steps for slot in step.last_uses}
        used = {slot for step in steps for slot in step.uses}
        self._inputs = sorted(used - made - constants.keys())
        self._outputs = sorted(made - dropped)
        self._dropped = dropped - made
        self._free = [free.get(slot, set()) for slot in self._inputs]
        # For each key, how often it has run, or else its trace.
        self._seen: dict[Any, int | Callable[[list[Any]], _Values]] = {}
        # The latest key, and how often it has come in a row.
        self._streak: tuple[Any, int] = None, 0
        self._outlines: dict[Any, _Outlines] = {}

    def run(self, values: _Values, waiting: set["Step"]) -> None:
        """Run the steps, and add to `waiting` those that wait."""
        inputs = [values[slot] for slot in self._inputs]
        key = None if self._waits else _key_of(inputs)
        seen = self._seen.pop(key, 0)
        if isinstance(seen, int):
            streak = self._streak[1] if key == self._streak[0] else 0
            self._streak = key, streak + 1
            is_due = seen >= RUNS_BEFORE_TRACE
            is_hot = streak >= RUNS_BEFORE_TRACE or seen >= _OUTLINED_RUNS_BEFORE_TRACE
            outputs = None if key is None or (is_due and is_hot) else self._by_outline(inputs)
            if outputs is not None:
                keep(self._seen, key, seen + 1)
                return self._finish(values, outputs)
            if not is_due:
                if self._node_by_node(values, waiting) and key is not None:
                    keep(self._seen, key, seen + 1)
                return None
            seen = self._traced(inputs)
        keep(self._seen, key, seen)
        return self._finish(values, seen([x for x in inputs if isinstance(x, xp.CLArray)]))

    def _node_by_node(self, values: _Values, waiting: set["Step"]) -> bool:
        """Run the steps, and tell whether a trace could have."""
        start = _values.waits.get()
        for step in self._steps:
            before = _values.waits.get()
            step.run(values)
            if _values.waits.get() != before:
                waiting.add(step)
        has_key = _key_of([values[slot] for slot in self._outputs]) is not None
        return has_key and _values.waits.get() == start

    def _finish(self, values: _Values, outputs: _Values) -> None:
        values.update(outputs)
        for slot in self._dropped:
            del values[slot]

    def _walk(self, inputs: list[Any]) -> _Values:
        values = self._constants | dict(zip(self._inputs, inputs, strict=True))
        for step in self._steps:
            step.run(values)
        return {slot: values[slot] for slot in self._outputs}

    def _traced(self, inputs: list[Any]) -> Callable[[list[Any]], _Values]:
        walk = _Walk(self._walk, inputs)
        compiled = xp.compile(walk.run)
        return lambda arrays: compiled(arrays) | walk.on_host

    def _by_outline(self, inputs: list[Any]) -> _Values | None:
        mode = modes.current()
        if not mode.defers or mode.refuser:
            return None
        kinds = precision.get(), *(x is None or (type(x), x.ndim, x.dtype) for x in inputs)
        if kinds not in self._outlines:
            keep(self._outlines, kinds, _Outlines(self._free, inputs))
        return self._outlines[kinds].run(self._walk, inputs)


class _Walk:
    """The function that is traced. What it takes and gives on the host is the same at each call."""

    def __init__(self, walk: Callable[[list[Any]], _Values], inputs: list[Any]) -> None:
        self._walk = walk
        self._inputs = [... if isinstance(each, xp.CLArray) else each for each in inputs]
        self.on_host: _Values = {}

    def run(self, arrays: list[Any]) -> _Values:
        given = iter(arrays)
        values = self._walk([next(given) if each is ... else each for each in self._inputs])
        self.on_host = {slot: x for slot, x in values.items() if not isinstance(x, xp.CLArray)}
        return {slot: x for slot, x in values.items() if slot not in self.on_host}


class _Outlines:
    """The outlines of a segment, for inputs that differ only in their `numbers_of`."""

    def __init__(self, free: list[set[int]], inputs: list[Any]) -> None:
        self._first = [*map(numbers_of, inputs)]
        # The places of the numbers that are declared to vary, or have been seen to.
        self._varying = [set(axes) for axes in free]
        self._outlines: list[tuple[Outline, list[Slot]]] = []
        self._credit = _FIRST_OUTLINES * _RUNS_PER_OUTLINE

    def run(self, walk: Callable[[list[Any]], _Values], inputs: list[Any]) -> _Values | None:
        """Return the outputs, if an outline serves the inputs or can now be made for them."""
        self._credit += 1
        for outline, slots in self._outlines:
            if (outputs := _outputs(outline, slots, inputs)) is not None:
                return outputs
        for first, varying, value in zip(self._first, self._varying, inputs, strict=True):
            now = numbers_of(value)
            varying.update(at for at, each in enumerate(now) if (each,) != first[at : at + 1])
        if not any(self._varying) or self._credit < _RUNS_PER_OUTLINE:
            return None
        try:
            made = _outline(walk, inputs, self._varying)
        except MISFITS:
            # Node by node, bad input gets its error, and the nodes that wait are found.
            self._credit = min(self._credit, 0) - 8 * _RUNS_PER_OUTLINE
            return None
        if made is None:
            return None
        self._credit -= _RUNS_PER_OUTLINE
        self._outlines = [made, *self._outlines[: _MOST_OUTLINES - 1]]
        return _outputs(*made, inputs)


def _outline(
    walk: Callable[[list[Any]], _Values], inputs: list[Any], varying: list[set[int]]
) -> tuple[Outline, list[Slot]] | None:
    """Return an outline and the slots of its results, unless none of the inputs' sizes can vary."""
    trace = Outlining(xp.default_device())
    with trace.recording():
        with modes.using(trace):
            given = [stand_in(trace, *pair) for pair in zip(inputs, varying, strict=True)]
            if not (trace.has_sizes or Varying in map(type, given)):
                return None
            values = walk(given)
        if list in map(type, values.values()):
            raise TypeError("an outline cannot give a sequence")
        arrays = {slot: x for slot, x in values.items() if isinstance(x, xp.CLArray)}
        on_host = {slot: getattr(x, "variable", x) for slot, x in values.items()}
        on_host = {slot: x for slot, x in on_host.items() if slot not in arrays}
        return Outline(trace, [*arrays.values()], on_host), [*arrays]


def _outputs(outline: Outline, slots: Collection[Slot], inputs: list[Any]) -> _Values | None:
    if (sized := outline.sized(*inputs)) is None:
        return None
    return {**dict(zip(slots, outline.run(sized), strict=True)), **sized.extras}


def _key_of(values: list[Any]) -> tuple[Any, ...] | None:
    """Return all that a trace of some values depends on, or None if one is a sequence."""
    if list in map(type, values):
        return None
    return tuple(
        None if x is None else (x.dtype, x.shape, x.tobytes() if type(x) is np.ndarray else None)
        for x in values
    )


def keep(recent: dict[Any, Any], key: Any, value: Any) -> None:
    """Enter a value, and drop the oldest if there are too many."""
    recent[key] = value
    if len(recent) > _MOST_SHAPES:
        recent.pop(next(iter(list(recent))), None)
