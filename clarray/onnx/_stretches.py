"""Neighbouring nodes, which run by an outline if their sizes may vary, and else one by one."""

from typing import TYPE_CHECKING, Any, TypeAlias

import clarray as xp
from clarray._graph import modes
from clarray._graph.trace import TooLongError
from clarray._ops.core.outline import MISFITS, Outline, Outlining
from clarray._ops.linalg.methods import precision
from clarray.onnx._graphs import ABSENT, Slot
from clarray.onnx._outlining import LONGEST_SHAPE, Varying, numbers_of, stand_in, varying_in
from clarray.onnx._values import waits

if TYPE_CHECKING:
    from clarray.onnx._running import Step

Values: TypeAlias = dict[Slot, Any]
# For each value, the places of those `numbers_of` it that are declared, seen or likely to vary.
Free: TypeAlias = dict[Slot, set[int]]

_MOST_SHAPES = 64
_MOST_OUTLINES = 32
# An outline costs as much as a trace. After the first few, each is paid for by so many runs that
# outlines have served, or by more that they have not.
_FIRST_OUTLINES = 4
_SERVED_PER_OUTLINE = 4
_UNSERVED_PER_OUTLINE = 64


class MisfitError(Exception):
    """No outline can hold a step, since it waits, or needs some size to stay as it is."""

    def __init__(self, step: "Step") -> None:
        self.step = step


class _Family:
    """The outlines for inputs that differ only in their `numbers_of`."""

    def __init__(self, inputs: list[Any]) -> None:
        self.first = [*map(numbers_of, inputs)]
        # Each with the slots of its results on the device.
        self.outlines: list[tuple[Outline, list[Slot]]] = []
        # How many more may be made.
        self.credit: float = _FIRST_OUTLINES


class Stretch:
    """Steps, with the slots that they take from earlier ones and leave for later ones."""

    def __init__(self, steps: list["Step"], constants: Values, free: Free, may_fit: bool) -> None:
        self.steps, self._constants, self._free, self._may_fit = steps, constants, free, may_fit
        made = {slot for step in steps for slot in step.node.outputs} - {ABSENT}
        dropped = {slot for step in steps for slot in step.last_uses}
        used = {slot for step in steps for slot in step.uses}
        self.inputs = sorted(used - made - constants.keys())
        self.outputs = sorted(made - dropped)
        self._dropped = dropped - made
        self._families: dict[Any, _Family] = {}
        self._has_run = False

    def values_of(self, inputs: list[Any]) -> Values:
        """Return all that the steps need."""
        return self._constants | dict(zip(self.inputs, inputs, strict=True))

    def finish(self, values: Values, outputs: Values) -> None:
        """Leave `values` as the steps would."""
        values.update(outputs)
        for slot in self._dropped:
            del values[slot]

    def cut_around(self, step: "Step") -> list["Stretch"]:
        """Return the stretches before a step, of the step alone, and after it."""
        at = self.steps.index(step)
        parts = (self.steps[:at], True), ([step], False), (self.steps[at + 1 :], True)
        return [Stretch(x, self._constants, self._free, may_fit) for x, may_fit in parts if x]

    def run_steps(self, values: Values, waiting: set["Step"]) -> None:
        """Run the steps one by one, and add to `waiting` those that wait."""
        for step in self.steps:
            fixed = set() if self._may_fit or self._has_run else self._fixed_sizes(step, values)
            before = waits.get()
            step.run(values)
            if waits.get() != before:
                waiting.add(step)
            for slot in step.node.outputs if fixed else ():
                sizes = enumerate(getattr(values.get(slot), "shape", ()))
                self._free[slot].update(axis for axis, size in sizes if size not in fixed)
        self._has_run = True

    def _fixed_sizes(self, step: "Step", values: Values) -> set[int]:
        """Return the sizes that a step's results may take from its inputs, if any inputs vary."""
        if not any(self._free.values()):
            return set()
        shapes = ((slot, getattr(values[slot], "shape", ())) for slot in step.uses)
        sizes = ((slot, *pair) for slot, shape in shapes for pair in enumerate(shape))
        fixed = {size for slot, axis, size in sizes if axis not in self._free[slot]}
        return fixed.union(range(LONGEST_SHAPE + 1))

    def run_outline(self, values: Values) -> bool:
        """Run the steps if an outline serves their inputs, or can be made; tell whether."""
        inputs, mode = [values[slot] for slot in self.inputs], modes.current()
        if not (self._may_fit and mode.defers) or mode.refuser or list in map(type, inputs):
            return False
        kinds = precision.get(), *(x is None or (type(x), x.ndim, x.dtype) for x in inputs)
        if (family := self._families.get(kinds)) is None:
            keep(self._families, kinds, family := _Family(inputs))
        if any(self._run(*each, inputs, values) for each in family.outlines):
            family.credit = min(family.credit + 1 / _SERVED_PER_OUTLINE, _MOST_OUTLINES)
            return True
        family.credit += 1 / _UNSERVED_PER_OUTLINE
        for slot, first, now in zip(
            self.inputs, family.first, map(numbers_of, inputs), strict=True
        ):
            self._free[slot].update(at for at, x in enumerate(now) if (x,) != first[at : at + 1])
        if family.credit < 1 or not any(self._free[slot] for slot in self.inputs):
            return False
        # Bad input ends in a misfit each time, so that is paid for too.
        family.credit -= 1
        trace = Outlining(xp.default_device())
        try:
            made = trace.within(self._outline, trace, inputs)
        except MISFITS:
            family.credit = 0
            return False
        if made is None:
            family.credit += 1
            return False
        family.outlines = [made, *family.outlines[: _MOST_OUTLINES - 1]]
        return self._run(*made, inputs, values)

    def _run(self, outline: Outline, slots: list[Slot], inputs: list[Any], values: Values) -> bool:
        if (sized := outline.sized(*inputs)) is None:
            return False
        self.finish(values, dict(zip(slots, outline.run(sized), strict=True)) | sized.extras)
        return True

    def _outline(self, trace: Outlining, inputs: list[Any]) -> tuple[Outline, list[Slot]] | None:
        """Return a new outline, unless no size of these inputs can vary."""
        with modes.using(trace):
            pairs = zip(self.inputs, inputs, strict=True)
            given = [stand_in(trace, value, self._free[slot]) for slot, value in pairs]
            if not any(map(varying_in, given)):
                return None
            values = self.values_of(given)
            for step in self.steps:
                self._trace(step, values)
        arrays = {x: values[x] for x in self.outputs if isinstance(values[x], xp.CLArray)}
        on_host = {slot: values[slot] for slot in self.outputs if slot not in arrays}
        on_host |= {slot: x.variable for slot, x in on_host.items() if type(x) is Varying}
        return Outline(trace, [*arrays.values()], on_host), [*arrays]

    def _trace(self, step: "Step", values: Values) -> None:
        try:
            step.run(values)
        except (*MISFITS, TooLongError) as error:
            raise MisfitError(step) from error
        for slot in filter(values.__contains__, step.node.outputs):
            if type(values[slot]) is list:
                raise MisfitError(step)
            if varying := varying_in(values[slot]):
                self._free[slot] |= varying


def keep(recent: dict[Any, Any], key: Any, value: Any) -> None:
    """Enter a value, and drop the oldest if there are too many."""
    recent[key] = value
    if len(recent) > _MOST_SHAPES:
        recent.pop(next(iter(list(recent))), None)
