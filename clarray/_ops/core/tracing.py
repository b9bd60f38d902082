"""Recording the work that a fused function asks for, and running it with fewer kernels.

The function runs on every call, so nothing that it looks at can go stale; what is cached is the
plan for its trace. Every operation ends in `Queue.run`, which is where the trace is taken. New
arrays get memory only when a kernel stores them, and a result that nothing refers to by the time
the function returns need not be stored at all.
"""

import weakref
from collections.abc import Callable, Mapping
from threading import get_ident
from typing import Any, NamedTuple, TypeVar

from clarray._kernels.fusing.fusion import plan_trace
from clarray._kernels.fusing.grouping import Step
from clarray._kernels.fusing.recipes import Recipe
from clarray._ops.core.base import Array
from clarray._runtime.launch import Plan
from clarray._runtime.pool import Block, Memory, Pool
from clarray._runtime.queue import Queue
from clarray._runtime.recording import current_recorder, recorders
from clarray._types.layout import Layout

_Result = TypeVar("_Result")

# A longer trace is run in pieces.
_MOST_STEPS = 2048


def run_fused(function: Callable[..., _Result], args: Any, kwargs: Any) -> _Result:
    """Call `function` under a trace, which is that of the caller if the caller is fused too."""
    trace = current_recorder()
    if isinstance(trace, _Trace):
        outer, trace.first_owned = trace.first_owned, trace.allocations
        try:
            return function(*args, **kwargs)
        finally:
            trace.first_owned = outer
    # Ctrl-C can strike at any call, so none may come between `finally` and the removal.
    thread, trace = get_ident(), _Trace()
    try:
        recorders[thread] = trace
        return function(*args, **kwargs)
    finally:
        # Even after an error, arrays that the function has put somewhere must get their values.
        try:
            trace.flush()
        finally:
            recorders.pop(thread, None)
        trace.close()


class _Contents:
    """The elements of a buffer between two full writes. They take memory at their first use."""

    __slots__ = ("_memory", "nbytes", "number", "pool")

    def __init__(self, pool: Pool, nbytes: int) -> None:
        self.pool = pool
        self.nbytes = nbytes
        # Its buffer in the trace, until the steps that touch it have been run.
        self.number: int | None = None
        self._memory: Memory | None = None

    def claim(self) -> Memory:
        """Return the memory."""
        if self._memory is None:
            self._memory = self.pool.allocate(self.nbytes)
        return self._memory


class _Operand(NamedTuple):
    """An array of the trace, as a step saw it. The array itself would keep its promise alive."""

    contents: _Contents
    layout: Layout
    offset: int


def _with_memory(operands: Mapping[str, Any]) -> dict[str, Any]:
    """Return the operands as a queue takes them."""
    ready = dict(operands)
    for name, operand in operands.items():
        if isinstance(operand, _Operand):
            ready[name] = array = object.__new__(Array)
            array._memory = operand.contents.claim()
            array._layout, array._offset = operand.layout, operand.offset
    return ready


class _Promise(Memory):
    """The memory of an array made under a trace. Looking at it runs the steps that fill it."""

    __slots__ = ("__weakref__", "contents", "serial", "trace")

    def __init__(self, trace: "_Trace", contents: _Contents) -> None:
        self.shared = False
        self.contents = contents
        self.serial = trace.allocations
        self.trace: _Trace | None = trace

    def __del__(self) -> None:
        """Leave it to the contents to end the loan."""

    @property
    def block(self) -> Block:  # type: ignore[override]
        """The memory, with all that has been recorded for it on its way."""
        if self.contents.number is not None:
            trace = current_recorder()
            if not isinstance(trace, _Trace) or trace is not self.trace:
                raise RuntimeError(
                    "fuse: this array has no values, because the fused function that makes it "
                    "is still running in another thread, or could not be run"
                )
            trace.flush()
        return self.contents.claim().block


class _Trace:
    """The steps that one thread has recorded and not yet run."""

    def __init__(self) -> None:
        self.allocations = 0
        # Earlier allocations belong to the callers of the innermost fused function.
        self.first_owned = 0
        self._promises: list[weakref.ref[_Promise]] = []
        self._reset()

    def _reset(self) -> None:
        self._steps: list[Step] = []
        self._calls: list[tuple[Queue, Plan, dict[str, Any]]] = []
        self._buffers = 0
        self._inputs: dict[tuple[Memory, int], int] = {}

    def allocate(self, pool: Pool, nbytes: int) -> Memory:
        """Promise memory."""
        promise = _Promise(self, _Contents(pool, nbytes))
        self.allocations += 1
        self._promises.append(weakref.ref(promise))
        return promise

    def check_owns(self, function: str, memory: Memory) -> None:
        """Refuse a write to an argument, or to any other array from outside the function."""
        own = isinstance(memory, _Promise) and memory.trace is self
        if not (own and memory.serial >= self.first_owned):  # type: ignore[attr-defined]
            raise RuntimeError(
                f"{function}: a fused function cannot write to its inputs, or to any array that "
                "it did not make; write to a copy, or return the new values"
            )

    def record(self, queue: Queue, plan: Plan, operands: Mapping[str, Any]) -> None:
        """Append a step."""
        if not plan.launches:
            return
        recipe = plan.recipe
        target = operands[recipe.target] if isinstance(recipe, Recipe) else None
        if not (isinstance(recipe, Recipe) and self._is_whole(target)):
            recipe = target = None
        bound = dict(operands)
        arrays = []
        for name, operand in operands.items():
            if isinstance(operand, Array) and not (recipe and name == recipe.target):
                arrays.append((name, *self._bind(bound, name)))
        if recipe and target is not None:
            # Earlier steps keep the old contents, so even an update in place makes a new value.
            old = target._memory.contents
            target._memory.contents = _Contents(old.pool, old.nbytes)
            arrays.append((recipe.target, *self._bind(bound, recipe.target)))
        self._steps.append(Step(recipe, tuple(arrays)))
        self._calls.append((queue, plan, bound))
        if len(self._steps) >= _MOST_STEPS:
            self.flush()

    def _is_whole(self, array: Any) -> bool:
        memory = array._memory
        own = isinstance(memory, _Promise) and memory.trace is self
        return own and array.size * array.dtype.itemsize == memory.contents.nbytes

    def _bind(self, operands: dict[str, Any], name: str) -> tuple[int, int]:
        """Return the buffer and the offset of an operand, and tie it to its present contents."""
        array = operands[name]
        memory = array._memory
        if not (isinstance(memory, _Promise) and memory.trace is self):
            return self._inputs.setdefault((memory, array._offset), ~len(self._inputs)), 0
        contents = memory.contents
        if contents.number is None:
            contents.number = self._buffers
            self._buffers += 1
        operands[name] = _Operand(contents, array._layout, array._offset)
        return contents.number, array._offset

    def flush(self) -> None:
        """Run the steps, storing the arrays that something still refers to."""
        alive = [promise for each in self._promises if (promise := each()) is not None]
        self._promises = [weakref.ref(promise) for promise in alive]
        numbers = (promise.contents.number for promise in alive)
        live = frozenset(number for number in numbers if number is not None)
        thread = get_ident()
        try:
            del recorders[thread]
            pending = self._launches(live)
            self._reset()
            # Dropping each launch's operands hands the memory of intermediates on.
            while pending:
                queue, plan, operands = pending.pop()
                queue.run(plan, _with_memory(operands))
        except BaseException:
            for promise in alive:
                promise.trace = None
            self._promises = []
            self._reset()
            raise
        finally:
            recorders[thread] = self
        for promise in alive:
            promise.contents.number = None

    def _launches(self, live: frozenset[int]) -> list[tuple[Queue, Plan, dict[str, Any]]]:
        """Return what to run, the last first."""
        calls, launches = self._calls, []
        for last, plan, names in reversed(plan_trace(tuple(self._steps), live)):
            operands = {name: calls[step][2][own] for name, step, own in names}
            launches.append(calls[last] if plan is None else (calls[last][0], plan, operands))
        return launches

    def close(self) -> None:
        """Make ordinary arrays of those that outlive the trace."""
        for each in self._promises:
            if (promise := each()) is not None:
                promise.trace = None
                # Allocated now, so that no two threads can race to do it.
                promise.contents.claim()
