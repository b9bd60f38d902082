"""Runs of nodes that never wait, with a trace for each set of shapes that recurs."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import clarray as xp
from clarray.onnx._graphs import Slot
from clarray.onnx._stretches import Free, MisfitError, Stretch, Values, keep
from clarray.onnx._values import waits

if TYPE_CHECKING:
    from clarray.onnx._running import Step

# A trace costs several runs node by node, and dozens by an outline. So shapes get one when they
# have come so often; the first number also holds for those that come in a row.
RUNS_BEFORE_TRACE = 2
_OUTLINED_RUNS_BEFORE_TRACE = 32
# A run counts as outlined if it has so many steps for each that was run on its own.
_OUTLINED_OVER_OTHERS = 8


class Segment:
    """Neighbouring steps, of which all wait or none does."""

    def __init__(self, steps: list["Step"], constants: Values, free: Free, do_wait: bool) -> None:
        self._whole, self._do_wait = Stretch(steps, constants, free, not do_wait), do_wait
        self._shared = constants, free
        # The same steps, cut on each side of those that no outline can hold.
        self._stretches = [self._whole]
        self._is_outlined = False
        # For each key, how often it has run, or else its trace.
        self._seen: dict[Any, int | Callable[[list[Any]], Values]] = {}
        # The latest key, and how often it has come in a row.
        self._streak: tuple[Any, int] = None, 0

    def split(self, waiting: set["Step"]) -> list["Segment"]:
        """Return segments for the same steps, now that those `waiting` are known to wait."""
        if self._do_wait or waiting.isdisjoint(self._whole.steps):
            return [self]
        segments = []
        for do_wait, group in itertools.groupby(self._whole.steps, waiting.__contains__):
            segments.append(segment := Segment(steps := [*group], *self._shared, do_wait))
            within = [x for x in self._stretches if {*steps}.issuperset(x.steps)]
            if not do_wait and sum(len(each.steps) for each in within) == len(steps):
                segment._stretches = within
        return segments

    def run(self, values: Values, waiting: set["Step"]) -> None:
        """Run the steps, and add to `waiting` those that wait."""
        inputs = [values[slot] for slot in self._whole.inputs]
        key = None if self._do_wait else _key_of(inputs)
        seen = self._seen.pop(key, 0)
        if isinstance(seen, int):
            streak = self._streak[1] if key == self._streak[0] else 0
            self._streak = key, streak + 1
            is_patient = self._is_outlined and streak < RUNS_BEFORE_TRACE
            if seen < (_OUTLINED_RUNS_BEFORE_TRACE if is_patient else RUNS_BEFORE_TRACE):
                start = waits.get()
                self._run_untraced(values, waiting)
                outputs = [values[slot] for slot in self._whole.outputs]
                if key is not None and waits.get() == start and list not in map(type, outputs):
                    keep(self._seen, key, seen + 1)
                return
            walk = _Walk(self._whole, inputs)
            compiled = xp.compile(walk.run)
            seen = lambda arrays: compiled(arrays) | walk.on_host  # noqa: E731
        keep(self._seen, key, seen)
        self._whole.finish(values, seen([x for x in inputs if isinstance(x, xp.CLArray)]))

    def _run_untraced(self, values: Values, waiting: set["Step"]) -> None:
        left, done, alone = self._stretches[::-1], [], 0
        while left:
            stretch = left.pop()
            try:
                is_outlined = stretch.run_outline(values)
            except MisfitError as misfit:
                left += reversed(stretch.cut_around(misfit.step))
                continue
            if not is_outlined:
                stretch.run_steps(values, waiting)
                alone += len(stretch.steps)
            done.append(stretch)
        # The cuts are kept only now, since bad input stops an outline too.
        self._stretches = done
        self._is_outlined = alone * _OUTLINED_OVER_OTHERS < len(self._whole.steps)


class _Walk:
    """The function that is traced. What it takes and gives on the host is the same at each call."""

    def __init__(self, stretch: Stretch, inputs: list[Any]) -> None:
        self._stretch = stretch
        self._inputs = [... if isinstance(each, xp.CLArray) else each for each in inputs]
        self.on_host: Values = {}

    def run(self, arrays: list[Any]) -> dict[Slot, Any]:
        given, stretch = iter(arrays), self._stretch
        values = stretch.values_of([next(given) if x is ... else x for x in self._inputs])
        for step in stretch.steps:
            step.run(values)
        results = {x: values[x] for x in stretch.outputs if isinstance(values[x], xp.CLArray)}
        self.on_host = {slot: values[slot] for slot in stretch.outputs if slot not in results}
        return results


def _key_of(values: list[Any]) -> tuple[Any, ...] | None:
    """Return all that a trace of some values depends on, or None if one is a sequence."""
    if list in map(type, values):
        return None
    return tuple(
        None if x is None else (x.dtype, x.shape, x.tobytes() if type(x) is np.ndarray else None)
        for x in values
    )
