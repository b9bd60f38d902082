"""Tracing one call of a function, and telling which later calls that trace serves."""

import gc
import itertools
from collections.abc import Callable, Collection
from operator import attrgetter, call
from typing import Any

from clarray._api.compile.arguments import Arguments
from clarray._api.compile.floats import FloatTrace, TracedFloat, ValueNeededError
from clarray._api.compile.results import Call, Results, contents
from clarray._api.compile.watching import HostValues, Names
from clarray._array.array import CLArray
from clarray._graph import modes
from clarray._graph.replay import Replay
from clarray._graph.trace import make_real
from clarray._graph.window import window_of
from clarray._runtime.pool import Loan, Memory
from clarray._runtime.selection import default_device, flush_all

_offset_of, _memory_of, _place_of = map(attrgetter, ("_offset", "_memory", "_place"))


class _Trace(FloatTrace):
    def __init__(self) -> None:
        super().__init__()
        self.host_values = HostValues()

    def uploaded(self, values: Any) -> None:
        self.host_values.add(values)


class Traced:
    """A function's trace, for the calls that have one key and that pass its further tests."""

    def __init__(
        self, function: Callable[..., Any], arguments: Arguments, fixed: Collection[int]
    ) -> None:
        """Trace `function`. The values of the floats numbered `fixed` are part of the trace."""
        flush_all()
        self.names = Names(function, [*arguments.given[0], *arguments.given[1].values()])
        self.fixed = set(fixed)
        # The arguments' memories that the function also reaches by other ways, by their places.
        self._aliased: dict[int, Loan] = {}
        trace = None
        while trace is None:
            trace = self._attempt(function, arguments)
        self.host_values = trace.host_values
        self._is_real_for = trace.real_for()
        self.names.watch_contents(self.host_values)
        self._fixed_values = self._describe_fixed(arguments)
        self._offsets = [array._offset for array in arguments.leaders.values()]
        # Arrays that the function has put where no later call can put its own, as in an attribute.
        stand_ins = (*trace.given, *trace.made)
        if any(map(call, stand_ins)) or _has_any(trace.objects):
            gc.collect()
        self._kept = [memory for loan in stand_ins if (memory := loan())]
        self.is_reusable = not (self._kept or self._moves_arrays or _has_any(trace.objects))
        self.changes_containers = self.is_reusable and self._results.changes_containers
        kept = {memory.backing[1] for memory in self._kept}  # type: ignore[index]
        trace.window = trace.window or window_of(default_device())
        self.replay = Replay(trace, self._results.loans | kept)
        # A view with wider elements cannot be moved by just any distance.
        sizes = zip(arguments.leaders.values(), self.replay.itemsizes, strict=True)
        alike = all(seen <= {array.dtype.itemsize} for array, seen in sizes)
        widths = {(x._memory.loan, x.dtype.itemsize) for x in arguments.arrays}
        self._can_move = alike and not self._aliased and len(widths) == len(arguments.leaders)

    def _attempt(self, function: Callable[..., Any], arguments: Arguments) -> _Trace | None:
        """Return None if the function turns out to need more of its arguments as they are."""
        trace = _Trace()
        memories = {loan: trace.stand_in() for loan in arguments.leaders}
        for loan in self._aliased.values():
            memories[loan] = arguments.leaders[loan]._memory
        twins = {id(x): _twin(x, memories[x._memory.loan]) for x in arguments.arrays}
        arrays = [twins[id(array)] for array in arguments.arrays]
        floats: list[Any] = [trace.variable(value, TracedFloat) for value in arguments.floats]
        for number, value in enumerate(arguments.floats):
            floats[number].sources = frozenset({number})
            floats[number] = value if number in self.fixed else floats[number]
        generators = [each._twin(trace.variable(None)) for each in arguments.generators]
        containers: list[Any] = []
        args, kwargs = arguments.replaced(arrays, floats, generators, containers)
        earlier = [*map(contents, containers)]
        snapshot, is_done = self.names.snapshot(), False
        try:
            with modes.using(trace):
                result = function(*args, **kwargs)
            _check_layouts(arrays, arguments.arrays)
            _check_none_is_kept(trace.unfit)
            self._results = Results(trace, result, arrays, generators, containers, earlier)
            is_done = True
        except ValueNeededError:
            pass
        except Exception:
            # A function of clarray's, or one in C, may have refused a stand-in for a float.
            trace.needed |= trace.inspected | (trace.seen - self.fixed)
            if not trace.needed:
                raise
        finally:
            trace.thread = None
            modes.current()
            leaders = enumerate(arguments.leaders)
            reached = {place: loan for place, loan in leaders if loan in trace.captured}
            is_done = is_done and not trace.needed and reached.keys() <= self._aliased.keys()
            if not is_done:
                snapshot.restore()
        self.fixed |= trace.needed | trace.seen
        self._aliased |= reached
        self._moves_arrays = snapshot.has_changed()
        return trace if is_done else None

    def _describe_fixed(self, arguments: Arguments) -> list[str]:
        return [repr(arguments.floats[number]) for number in self.fixed]

    def serves(self, arguments: Arguments) -> bool:
        """Tell whether a call with this trace's key can replay it."""
        if self.fixed and self._describe_fixed(arguments) != self._fixed_values:
            return False
        if self._is_real_for and not self._is_real_for(arguments.floats):
            return False
        leaders, captured = arguments.leaders, self.replay.captured
        if captured and (self._aliased or not captured.keys().isdisjoint(leaders)):
            reached = {place: loan for place, loan in enumerate(leaders) if loan in captured}
            if reached != self._aliased:
                return False
        return self._can_move or [*map(_offset_of, leaders.values())] == self._offsets

    def has_hidden_overlap(self, arguments: Arguments) -> bool:
        """Tell whether two of a call's memories are imports of the same host memory."""
        blocks = (loan.block for loan in {*arguments.leaders, *self.replay.captured})
        hosts = (block.host for block in blocks if block.shared and block.host is not None)
        spans = sorted((host.ctypes.data, host.ctypes.data + host.size) for host in hosts)
        return any(start < end for (_, end), (start, _) in itertools.pairwise(spans))

    def has_hidden_container(self, arguments: Arguments) -> bool:
        """Tell whether a call reaches one list or dict in two ways, where the trace had two."""
        given = {*map(id, arguments.containers)}
        return len(given) < len(arguments.containers) or not given.isdisjoint(self.names.reached)

    def run(self, arguments: Arguments) -> Any:
        """Replay the trace, and return the call's result."""
        replay, leaders = self.replay, arguments.leaders.values()
        values = arguments.floats
        if arguments.generators:
            values = [*values, *map(_place_of, arguments.generators)]
        shifts: list[tuple[int, int]] = []
        if [*map(_offset_of, leaders)] != self._offsets:
            moved = zip(leaders, self._offsets, strict=True)
            shifts = [(x._offset - traced, x.dtype.itemsize) for x, traced in moved]
        memories, values = replay.run([*map(_memory_of, leaders)], shifts, values)
        for stand_in in self._kept:
            make_real(stand_in, memories[replay.places[stand_in.backing[1]]])  # type: ignore[index]
        return self._results.make(Call(arguments, memories, replay.places, shifts, values))


def _has_any(references: list[Callable[[], Any]]) -> bool:
    return any(reference() is not None for reference in references)


def _check_none_is_kept(references: list[Callable[[], Any]]) -> None:
    if _has_any(references):
        gc.collect()
        for reference in references:
            if (kept := reference()) is not None:
                kept._refuse()


def _check_layouts(twins: list[CLArray], arrays: list[CLArray]) -> None:
    for twin, array in zip(twins, arrays, strict=True):
        if twin._layout != array._layout:
            raise RuntimeError(
                "compile: a compiled function cannot change the shape or dtype of an argument in "
                f"place, as from {array.dtype} {array.shape} to {twin.dtype} {twin.shape}"
            )


def _twin(array: CLArray, memory: Memory) -> CLArray:
    twin = CLArray._on(array._device, array._layout, memory)
    twin._offset, twin._writeable, twin._marks = (
        array._offset,
        array._writeable,
        array._owner._marks,
    )
    return twin if array.ndim or array._is_scalar else twin._as_container()
