"""Outlines: fused traces that serve other sizes than those they were made with.

A function is traced on arrays whose sizes are `Size`s, with its planners put off (see
`_graph/unplanned.py`). The tape becomes a function that checks its guards for new sizes, and has
each distinct operation planned. What is left of a run is to hand out memory and start launches.
"""

import contextvars
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from clarray._graph import bounds, costs, modes
from clarray._graph.fusing import Fuser
from clarray._graph.keeping import Derivations, hoist, obtain, sources_of
from clarray._graph.launching import find_homes
from clarray._graph.operation import Node, Operation, Recipe, Start
from clarray._graph.replay import fused_nodes
from clarray._graph.trace import Trace
from clarray._graph.unplanned import Form, Unplanned, outlining
from clarray._graph.window import Window, window_of
from clarray._kernels.codegen.planning import cached
from clarray._ops.core.any_size import cached_for_any_numbers
from clarray._ops.core.base import Array
from clarray._ops.linalg.methods import builds
from clarray._runtime.device import Device
from clarray._runtime.forking import refuse_if_forked
from clarray._runtime.launch import Plan
from clarray._runtime.pool import Block, Loan, Memory
from clarray._runtime.traits import Traits
from clarray._types.layout import (
    MAX_ALIGNMENT,
    Layout,
    Shape,
    ceil_power_of_two,
    dense,
    memory_order,
)
from clarray._types.sizes import Size, Tape, derive, value_of

_Result = TypeVar("_Result")

# What code raises that does with a size what only an int can do, or that meets bad sizes.
MISFITS = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RuntimeError)
_MOST_ROUNDED_BYTES = 1 << 24


class _Planned(NamedTuple):
    """All that a run needs of an operation."""

    starts: tuple[Start, ...]
    scratch: tuple[int, ...]
    derivations: Mapping[int, tuple[Operation, list[int]]]


class Sized(NamedTuple):
    """What an outline is for some sizes."""

    operations: list[_Planned]
    # For each node: the number of its operation, the places of its memories, offsets and scalars.
    nodes: list[tuple[int, tuple[int, ...], tuple[int, ...], Sequence[Any]]]
    # The arrays that it reads, and the bytes of each memory that a run borrows.
    given: list[Array]
    borrowed: list[int]
    # The place of each result's memory, and then its layout, offset, marks and writeability.
    results: list[tuple[int, Layout, int, int, bool]]
    extras: Any


class Outlining(Trace):
    """The trace that an outline is made from."""

    def __init__(self, device: Device) -> None:
        super().__init__(window_of(device))
        self.device, self.tape = device, Tape(may_pin=False)
        self.parameters: list[str] = []
        # The variable that holds each given array, and the bytes of each loan that it has made.
        self.arrays: list[Size] = []
        self.nbytes: dict[Loan, Any] = {}
        self._sizes: dict[int, Size] = {}

    def within(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call the function that makes the outline, with planners put off; then end the trace."""
        # Not even Ctrl-C can leave a copy of the context in force.
        context = contextvars.copy_context()
        context.run(outlining.set, self.tape)
        try:
            return context.run(function, *arguments)
        finally:
            self.thread, self.tape.is_closed = None, True
            self.tape.clear()
            modes.current()

    def parameter(self, sample: Any) -> Size:
        """Return the variable for the next of the values that the outline will be given."""
        self.parameters.append(f"given{len(self.parameters)}")
        return Size(self.tape, self.parameters[-1], sample)

    def size(self, expression: str, sample: int) -> Any:
        """Return the size that `expression` is. Those that are equal now must stay so."""
        size = self.tape.assign(expression, sample)
        first = self._sizes.setdefault(sample, size)
        if first is not size:
            self.tape.guard(f"{size.name} == {first.name}", True)
        return first

    def require(self, expression: str, wanted: Any) -> None:
        """Let the outline serve only where `expression` is `wanted`, which may hold sizes."""
        self.tape.guard(f"{expression} == {self.spelled(wanted)}", True)

    def spelled(self, value: Any) -> str:
        """Return the text of a value, or of a tuple of them."""
        if type(value) is tuple:
            return f"({''.join(f'{self.spelled(each)}, ' for each in value)})"
        return self.tape.name(value)

    def array(self, variable: Size, shape: Shape) -> Any:
        """Return a stand-in for the array that `variable` holds, which must have `shape`."""
        sample, name = variable.value, variable.name
        own = sample._layout
        self.require(f"{name}._layout[::2]", (shape, own.dtype))
        start: Any = sample._offset, own.alignment
        texts = f"{name}._offset", f"{name}._layout.alignment"
        if start == (0, MAX_ALIGNMENT):
            self.require(f"({', '.join(texts)})", start)
        else:
            start = (*map(self.tape.assign, texts, start),)
        strides: list[Any] = [*dense(shape, own.dtype, memory_order(own)).strides]
        for axis, stride in enumerate(own.strides):
            text = f"{name}._layout.strides[{axis}]"
            if shape[axis] == 1:
                continue
            if stride != value_of(strides[axis]):
                strides[axis] = stride if abs(stride) <= 1 else self.size(text, stride)
            self.require(text, strides[axis])
        self.arrays.append(variable)
        twin = sample._on(
            self.device, Layout(shape, (*strides,), own.dtype, start[1]), self.stand_in()
        )
        twin._offset = start[0]
        return twin._as_container()

    def allocate(self, window: Window, nbytes: int) -> Memory:
        """Return memory that stands for what each run will borrow."""
        memory = super().allocate(window, value_of(nbytes))
        self.nbytes[memory.loan] = nbytes
        return memory


class Outline:
    """A run's memories are the given ones, those captured, those it borrows, and derived ones."""

    def __init__(self, trace: Outlining, results: Sequence[Array], extras: Any) -> None:
        """`extras` are further results, of the host, which may hold variables of the tape."""
        self._device, self._window = trace.device, window_of(trace.device)
        self._late_checks = trace.late_checks
        self._kinds = [type(result) for result in results]
        for result in results:
            trace.capture(result._memory.loan)
        lasting = {result._memory.loan for result in results}
        hoisted, nodes, ends = hoist(trace, trace.given)
        derived = [loans[-1] for _, loans, _, _ in hoisted]
        self._derivations, self._sources = Derivations(hoisted), sources_of(hoisted)
        if Form([(x.starts, *rest[1:]) for x, *rest in hoisted]).sizes:
            raise TypeError("what is derived from weights must not depend on sizes that change")
        # The window's fuser would keep these offsets, and compare later ones with them.
        fuser = Fuser(self._window.queue, costs.Allowance())
        nodes = fused_nodes(fuser, nodes, ends, {*lasting, *trace.given, *trace.captured})
        self._captured = [*trace.captured.values()]
        places = {loan: at for at, loan in enumerate((*trace.given, *trace.captured))}
        borrowed = _share_memory(trace, nodes, lasting, {*derived}, places)
        places.update((loan, at) for at, loan in enumerate(derived, -len(derived)))
        written = {loan for node in nodes for loan in bounds.written_by(node)}
        self._written = [places[loan] for loan in written - trace.made]
        self._steady = {places[loan] for loan in (trace.captured.keys() - written).union(derived)}
        planned = {operation: _planned(trace, operation) for operation, *_ in nodes}
        distinct = {id(each): each for each in planned.values()}
        numbers = {key: number for number, key in enumerate(distinct)}
        sized = Sized(
            [*distinct.values()],
            [
                (numbers[id(planned[operation])], (*map(places.__getitem__, loans),), (*at,), more)
                for operation, loans, at, more in nodes
            ],
            [*trace.arrays],  # type: ignore[list-item]
            borrowed,
            [
                (places[x._memory.loan], x._layout, x._offset, x._marks, x._writeable)
                for x in results
            ],
            extras,
        )
        self._form = Form(sized)
        self._numbers = trace.tape.to_function(trace.parameters, trace.spelled(self._form.sizes))

    def sized(self, *given: Any) -> Sized | None:
        """Return what the outline is for the values of its parameters, if it serves them."""
        try:
            if (numbers := self._numbers(*given)) is None:
                return None
        except MISFITS:
            return None
        sized: Sized = self._form.filled(numbers)
        # A driver may refuse a program that has a portable twin.
        launches = (start.launch for each in sized.operations for start in each.starts)
        if self._device._traits.ptx_capability and not all(
            builds(self._device, x.source, x.kernel, x.options) for x in launches
        ):
            return None
        return sized

    def run(self, sized: Sized) -> list[Any]:
        """Start the launches, and return the results."""
        refuse_if_forked()
        window, queue = self._window, self._window.queue
        memories = [array._memory for array in sized.given] + self._captured
        memories += map(window.pool.allocate, sized.borrowed)
        with queue.lock:
            if self._sources:
                starts = [0] * len(self._sources)
                memories += self._derivations.results(window, self._sources, starts)
            window.flush()
            loans = [memory.loan for memory in memories]
            bounds.forget([loans[place] for place in self._written])
            queue.late_checks |= self._late_checks
            block_at, operations = [loan.block for loan in loans].__getitem__, sized.operations
            for number, places, offsets, scalars in sized.nodes:
                operation, blocks = operations[number], [*map(block_at, places)]
                held = operation.scratch and self._scratch(
                    operation, loans, places, blocks, offsets
                )
                _start(window, operation.starts, blocks, offsets + (0,) * len(held), scalars)
            queue.drain()
        results = []
        for kind, (place, layout, *fields) in zip(self._kinds, sized.results, strict=True):
            array: Any = kind._on(self._device, layout, memories[place])
            array._offset, array._marks, array._writeable = fields
            results.append(array)
        return results

    def _scratch(
        self,
        operation: _Planned,
        loans: list[Loan],
        places: Sequence[int],
        blocks: list[Block],
        offsets: Sequence[int],
    ) -> list[Memory]:
        """Add an operation's scratch to `blocks`, filled if it is derived, and return it."""
        window, held = self._window, []
        for nbytes in operation.scratch:
            derivation, sources = operation.derivations.get(len(blocks), (None, []))
            starts = [offsets[at] if at < len(places) else 0 for at in sources]
            if derivation and all(
                at < len(places) and places[at] in self._steady for at in sources
            ):
                read = [loans[places[at]] for at in sources]
                memory, derivation = obtain(window, derivation, read, starts, ())[0], None
            else:
                memory = window.pool.allocate(_room_for(nbytes))
            # What waits may fill this block, or be another thread's and still need what it holds.
            if window.latest():
                window.flush()
            if derivation:
                used = [*map(blocks.__getitem__, sources), memory.block]
                _start(window, derivation.starts, used, [*starts, 0], ())
            held.append(memory)
            blocks.append(memory.block)
        return held


def _start(
    window: Window, starts: Sequence[Start], blocks: Any, offsets: Any, scalars: Sequence[Any]
) -> None:
    for launch, arrays, values, nbytes in starts:
        command = launch, arrays(blocks), arrays(offsets), values(scalars), nbytes, None
        window.queue.commands.append(command)


def _share_memory(
    trace: Outlining,
    nodes: Sequence[Node],
    lasting: set[Loan],
    derived: set[Loan],
    places: dict[Loan, int],
) -> list[int]:
    """Give the trace's own loans `places`, which temporaries share; return the bytes of each."""
    brief = trace.made - lasting - derived
    homes = find_homes(nodes, brief.__contains__, lambda _: False)
    homes |= {loan: loan.block for loan in lasting & trace.made - derived}
    tenants: dict[Block, list[Loan]] = {}
    for loan, home in homes.items():
        tenants.setdefault(home, []).append(loan)
    sizes = []
    for place, loans in enumerate(tenants.values(), len(places)):
        places.update(dict.fromkeys(loans, place))
        largest: Callable[..., int] = _room_for if loans[0] in brief else max
        sizes.append(derive(largest, 0, *dict.fromkeys(trace.nbytes[x] for x in loans)))
    return sizes


def _room_for(*sizes: int) -> int:
    """Return the bytes to borrow for temporaries, in few steps, since new blocks are slow."""
    nbytes = max(sizes)
    return ceil_power_of_two(nbytes) if nbytes <= _MOST_ROUNDED_BYTES else nbytes


def _planned(trace: Outlining, operation: Operation) -> Any:
    """Return what a run needs of an operation, or the variable that will hold that."""
    if not isinstance(plan := operation.plan, Unplanned):
        # Its nodes have their scratch already.
        return _Planned(operation.starts, (), {})
    layouts = dict(zip(operation.arrays, operation.layouts, strict=True))
    described = plan.call, operation.traits, layouts, operation.scalars, operation.recipe
    form = Form(functools.partial(_plan, *described))
    call = f"{trace.tape.name(_planner(form))}{trace.spelled(form.sizes)}"
    with trace.tape.closed():
        sample = _planner(form)(*(size.value for size in form.sizes))
    variable = trace.tape.assign(call, sample)
    trace.tape.guard(f"{variable.name} is None", False)
    return variable


@cached
def _planner(form: Form) -> Callable[..., _Planned | None]:
    return cached_for_any_numbers(lambda *numbers: form.filled(numbers)())


def _plan(
    call: Callable[[], Plan | None],
    traits: Traits,
    layouts: dict[str, Layout],
    scalars: Sequence[str],
    recipe: Recipe | None,
) -> _Planned | None:
    if (plan := call()) is None:
        return None
    operation = Operation(traits, layouts, scalars, plan, recipe)
    return _Planned(operation.starts, operation.scratch, operation.derivations)
