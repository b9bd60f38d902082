"""Handing an operation, with its arrays and scalars, to the graph."""

from collections.abc import Mapping
from typing import Any

from clarray._graph.keeping import obtain
from clarray._graph.modes import modes
from clarray._graph.operation import Operation, derivation_of
from clarray._graph.unplanned import outlining
from clarray._graph.window import window_of
from clarray._ops.core.base import A
from clarray._runtime.device import Device
from clarray._runtime.launch import Plan
from clarray._types.layout import Layout
from clarray._types.sizes import derive

_new = object.__new__


def submit(
    device: Device, operation: Operation, operands: Mapping[str, Any], assigns: bool = False
) -> None:
    """Run `operation` on the arrays and NumPy scalars that `operands` binds to its names.

    It `assigns` if its result is an array that the user already had.
    """
    window = window_of(device)
    loans, offsets = [], []
    for name in operation.arrays:
        array = operands[name]
        loans.append(array._memory.loan)
        offsets.append(array._offset)
    scratch = []
    for nbytes in operation.scratch:
        if len(loans) in operation.derivations:
            derivation, places = operation.derivations[len(loans)]
            sources = [loans[at] for at in places], [offsets[at] for at in places]
            scratch.append(obtain(window, derivation, *sources, ())[0])
        else:
            scratch.append(window.allocate(nbytes))
        loans.append(scratch[-1].loan)
        offsets.append(0)
    scalars = [*map(operands.__getitem__, operation.scalars)]
    window.submit((operation, loans, offsets, scalars), assigns)


def run(device: Device, plan: Plan, operands: Mapping[str, Any]) -> None:
    """Do as `submit` with a plan that fusion cannot see into."""
    # The layouts of an outline must not stay with a plan that other calls share.
    recorded = [] if modes and outlining.get() else plan.recorded
    if not recorded:
        used = (name for launch in plan.launches for name in launch.arrays)
        layouts = {name: operands[name]._layout.stored for name in used if name not in plan.scratch}
        scalars = dict.fromkeys(name for launch in plan.launches for name in launch.scalars)
        recorded.append(Operation(device._traits, layouts, tuple(scalars), plan))
    submit(device, recorded[0], operands)


def derived(plan: Plan, operands: Mapping[str, A], out: Layout, **scalars: Any) -> A:
    """Return the `out` of a plan that reads weights. It may be an earlier call's: only read it."""
    first = next(iter(operands.values()))
    device = first._device
    if not plan.launches:
        return first._allocate(device, out)
    arrays = (*((name, x._layout.stored) for name, x in operands.items()), ("out", out.stored))
    operation = derivation_of(device._traits, arrays, plan.launches)
    memory, _ = obtain(
        window_of(device),
        operation,
        [x._memory.loan for x in operands.values()],
        [x._offset for x in operands.values()],
        [scalars[name] for name in operation.scalars],
    )
    return first._on(device, out, memory)


class Shortcut:
    """An operation with all that a caller needs to submit it without names.

    Loops in NumPy programs are made of tiny calls, so theirs are written out for speed.
    """

    __slots__ = ("allocate", "device", "layout", "nbytes", "operation", "submit", "window")

    def __init__(self, device: Device, operation: Operation, layout: Layout) -> None:
        self.device = device
        self.operation = operation
        # Of the result.
        self.layout = layout
        self.nbytes = layout.size * layout.dtype.itemsize
        self.window = window_of(device)
        self.allocate = derive(self.window.pool.lender, self.nbytes)
        self.submit = self.window.submit

    def result(self, cls: type[A]) -> A:
        """Return a new array for the result."""
        array = _new(cls)
        array._memory = self.window.allocate(self.nbytes) if modes else self.allocate()
        array._base = None
        array._device = self.device
        array._layout = self.layout
        array._marks = array._offset = 0
        array._writeable = True
        return array
