"""Running a graph: node by node, or as traces between the nodes that must wait for values."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import clarray as xp
from clarray.onnx import _values
from clarray.onnx._graphs import ABSENT, Graph, Node, Parsed, Slot
from clarray.onnx._operators import OPERATORS
from clarray.onnx._operators.table import Body
from clarray.onnx._values import MOST_ON_HOST, to_device

# A trace costs several plain runs, so shapes must recur before they get one.
RUNS_BEFORE_TRACE = 2
_MOST_SHAPES = 64

_Values = dict[Slot, Any]


class Step:
    """A node, bound to its operator."""

    def __init__(self, node: Node, program: "Program | None" = None) -> None:
        self.node = node
        self.uses = node.uses()
        # The values that no later step needs.
        self.last_uses: list[Slot] = []
        self._operator = OPERATORS.get(node.op)
        self._keywords = self._operator.keywords(node) if self._operator else {}
        self._twins = program.twins if program else {}
        self._constants = program.constants if program else {}
        self._bodies = {
            name: (graph, program.steps_of(graph))
            for name, graph in node.subgraphs().items()
            if program
        }
        self._definitions: dict[Any, Program] = {}

    def run(self, values: _Values) -> None:
        """Put the node's results among `values`."""
        for slot, result in zip(self.node.outputs, self.results(values), strict=False):
            is_large = type(result) is np.ndarray and result.size > MOST_ON_HOST
            if slot != ABSENT:
                values[slot] = to_device(result) if is_large else result
        for slot in self.last_uses:
            del values[slot]

    def results(self, values: _Values) -> Sequence[Any]:
        """Return the node's results. An error says which node it came from."""
        node, inputs = self.node, [values[slot] for slot in self.node.inputs]
        try:
            results: Any = NotImplemented
            if self._operator:
                keywords = self._keywords
                for name, (graph, steps) in self._bodies.items():
                    run = functools.partial(_run_graph, graph, steps, values)
                    keywords = keywords | {name: Body(run, graph.declared)}
                results = self._operator.call(inputs, keywords, self._uploaded)
            if results is NotImplemented:
                results = self._by_definition(inputs)
            results = results if type(results) is tuple else (results,)
            if any(node.outputs[len(results) :]):
                raise NotImplementedError(f"only its first {len(results)} outputs are supported")
        except (ValueError, TypeError, LookupError, ArithmeticError, NotImplementedError) as error:
            kinds = (NotImplementedError, TypeError, ValueError, IndexError)
            kind = next((each for each in kinds if isinstance(error, each)), ValueError)
            name = f"{node.op.removeprefix('clarray.')} node {node.name!r}".removesuffix(" ''")
            shapes = ", ".join(f"{x.dtype} {list(x.shape)}" for x in inputs if hasattr(x, "shape"))
            raise kind(f"onnx: the {name}, given {shapes or 'no tensors'}: {error}") from error
        return results

    def _uploaded(self, place: int, value: Any) -> Any:
        slot = self.node.inputs[place]
        if slot not in self._constants:
            return to_device(value)
        if slot not in self._twins and not _values.is_tracing():
            self._twins[slot] = to_device(value)
        return self._twins[slot] if slot in self._twins else to_device(value)

    def _by_definition(self, inputs: list[Any]) -> tuple[Any, ...]:
        key = tuple(None if x is None else (x.dtype, x.shape) for x in inputs)
        program = self._definitions.get(key)
        if program is None:
            program = Program(self.node.definition(inputs))
            if not _values.is_tracing():
                _keep(self._definitions, key, program)
        return tuple(program.interpret(inputs))


class Program:
    """A graph that is ready to run on the default device."""

    def __init__(self, parsed: Parsed) -> None:
        nodes = (x for graph in parsed.graph.walk() for x in graph.nodes if x.op in OPERATORS)
        on_host = {slot for node in nodes for slot in OPERATORS[node.op].read_on_host(node)}
        self.constants = dict(parsed.constants)
        for slot, value in parsed.constants.items():
            if getattr(value, "size", 0) > MOST_ON_HOST and slot not in on_host:
                self.constants[slot] = to_device(value)
        # The device's copies of the constants that are on the host.
        self.twins: _Values = {}
        self._graph = parsed.graph
        self._steps = self.steps_of(parsed.graph)
        # The steps that have been seen to wait for the device.
        self._waiting: set[Step] = set()
        self._segments = self._split()

    def steps_of(self, graph: Graph) -> list[Step]:
        """Return a graph's steps, each of which drops the values that it is the last to use."""
        steps = [Step(node, self) for node in graph.nodes]
        own = {slot for node in graph.nodes for slot in node.outputs} - {ABSENT, *graph.outputs}
        last = {slot: step for step in steps for slot in (*step.node.outputs, *step.uses)}
        for slot in own:
            last[slot].last_uses.append(slot)
        return steps

    def interpret(self, inputs: Sequence[Any]) -> list[Any]:
        """Return the outputs, with no use of traces."""
        return _run_graph(self._graph, self._steps, self.constants, inputs)

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        """Return the outputs."""
        values = self.constants | dict(zip(self._graph.inputs, inputs, strict=True))
        known = len(self._waiting)
        try:
            for segment in self._segments:
                segment.run(values, self._waiting)
        finally:
            if len(self._waiting) != known:
                self._segments = self._split()
        return [values[slot] for slot in self._graph.outputs]

    def _split(self) -> list["_Segment"]:
        groups = itertools.groupby(self._steps, self._waiting.__contains__)
        return [_Segment([*steps], self.constants, waits) for waits, steps in groups]


class _Segment:
    """Neighbouring steps, with a trace for each set of shapes and host values that recurs."""

    def __init__(self, steps: list[Step], constants: _Values, waits: bool) -> None:
        self._steps, self._constants, self._waits = steps, constants, waits
        made = {slot for step in steps for slot in step.node.outputs} - {ABSENT}
        dropped = {slot for step in steps for slot in step.last_uses}
        used = {slot for step in steps for slot in step.uses}
        self._inputs = sorted(used - made - constants.keys())
        self._outputs = sorted(made - dropped)
        self._dropped = dropped - made
        # For each key, how often it has run, or else its trace.
        self._seen: dict[Any, int | Callable[[list[Any]], _Values]] = {}

    def run(self, values: _Values, waiting: set[Step]) -> None:
        """Run the steps, and add to `waiting` those that wait."""
        key = None if self._waits else _key_of([values[slot] for slot in self._inputs])
        seen = self._seen.pop(key, 0)
        if isinstance(seen, int) and seen < RUNS_BEFORE_TRACE:
            start = _values.waits.get()
            for step in self._steps:
                before = _values.waits.get()
                step.run(values)
                if _values.waits.get() != before:
                    waiting.add(step)
            has_key = key is not None and _key_of([values[x] for x in self._outputs]) is not None
            if has_key and _values.waits.get() == start:
                _keep(self._seen, key, seen + 1)
            return
        traced = self._traced(values) if isinstance(seen, int) else seen
        _keep(self._seen, key, traced)
        arrays = [values[slot] for slot in self._inputs if isinstance(values[slot], xp.CLArray)]
        values.update(traced(arrays))
        for slot in self._dropped:
            del values[slot]

    def _traced(self, values: _Values) -> Callable[[list[Any]], _Values]:
        slots = [slot for slot in self._inputs if isinstance(values[slot], xp.CLArray)]
        on_host = {slot: values[slot] for slot in {*self._inputs} - {*slots}}
        walk = _Walk(self._steps, self._constants | on_host, slots, self._outputs)
        compiled = xp.compile(walk.run)
        return lambda arrays: compiled(arrays) | walk.on_host


class _Walk:
    """The function that is traced. Its results that are on the host are the same at each call."""

    def __init__(
        self, steps: list[Step], known: _Values, inputs: list[Slot], outputs: list[Slot]
    ) -> None:
        self._steps, self._known, self._inputs, self._outputs = steps, known, inputs, outputs
        self.on_host: _Values = {}

    def run(self, arrays: list[Any]) -> _Values:
        values = self._known | dict(zip(self._inputs, arrays, strict=True))
        for step in self._steps:
            step.run(values)
        results = {x: values[x] for x in self._outputs if isinstance(values[x], xp.CLArray)}
        self.on_host = {slot: values[slot] for slot in self._outputs if slot not in results}
        return results


def _run_graph(graph: Graph, steps: list[Step], outer: _Values, inputs: Sequence[Any]) -> list[Any]:
    if len(inputs) != len(graph.inputs):
        raise ValueError(f"its subgraph takes {len(graph.inputs)} inputs, not {len(inputs)}")
    values = outer | dict(zip(graph.inputs, inputs, strict=True))
    for step in steps:
        step.run(values)
    return [values[slot] for slot in graph.outputs]


def _key_of(values: list[Any]) -> tuple[Any, ...] | None:
    """Return all that a trace of some values depends on, or None if one is a sequence."""
    if list in map(type, values):
        return None
    return tuple(
        None if x is None else (x.dtype, x.shape, x.tobytes() if type(x) is np.ndarray else None)
        for x in values
    )


def _keep(recent: dict[Any, Any], key: Any, value: Any) -> None:
    recent[key] = value
    if len(recent) > _MOST_SHAPES:
        recent.pop(next(iter(list(recent))), None)
