"""Running a graph: its nodes bound to operators, and cut up where they must wait for values."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

import clarray as xp
from clarray._graph.unplanned import outlining
from clarray.onnx import _values
from clarray.onnx._graphs import ABSENT, Graph, Node, Parsed, Port, Slot
from clarray.onnx._operators import OPERATORS
from clarray.onnx._operators.table import Body
from clarray.onnx._outlining import Varying, results_on_host
from clarray.onnx._segments import Segment
from clarray.onnx._stretches import Free, keep
from clarray.onnx._values import MOST_ON_HOST, kept_on_device, to_device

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
            is_large = type(result) in (np.ndarray, Varying) and result.size > MOST_ON_HOST
            if slot != ABSENT:
                values[slot] = kept_on_device(result) if is_large else result
        for slot in self.last_uses:
            del values[slot]

    def results(self, values: _Values) -> Sequence[Any]:
        """Return the node's results. An error says which node it came from."""
        node, inputs = self.node, [values[slot] for slot in self.node.inputs]
        try:
            results: Any = NotImplemented
            if Varying in map(type, inputs) and (hosted := self._all_on_host(inputs)):
                to = hosted[1].dtype if node.op == "CastLike" else node.attributes.get("to")
                results = (*results_on_host(node.op, self._on_host, hosted, to),)
            elif self._operator:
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
            if outlining.get():
                raise
            kinds = (NotImplementedError, TypeError, ValueError, IndexError)
            kind = next((each for each in kinds if isinstance(error, each)), ValueError)
            name = f"{node.op.removeprefix('clarray.')} node {node.name!r}".removesuffix(" ''")
            shapes = ", ".join(f"{x.dtype} {list(x.shape)}" for x in inputs if hasattr(x, "shape"))
            raise kind(f"onnx: the {name}, given {shapes or 'no tensors'}: {error}") from error
        return results

    def _all_on_host(self, inputs: list[Any]) -> list[Any] | None:
        """Return the inputs that matter, if the host works out results from values that vary."""
        if not (self._operator and self._operator.folds) or self.node.op in ("Shape", "Size"):
            return None
        if self.node.op == "CastLike":
            inputs = [inputs[0], np.empty(0, inputs[1].dtype)]
        is_on_device = any(isinstance(each, xp.CLArray) for each in inputs)
        return inputs if Varying in map(type, inputs) and not is_on_device else None

    def _on_host(self, inputs: list[Any]) -> tuple[Any, ...]:
        assert self._operator is not None
        results = self._operator.call(inputs, self._keywords, self._uploaded)
        return results if type(results) is tuple else (results,)

    def _uploaded(self, place: int, value: Any) -> Any:
        slot = self.node.inputs[place]
        if slot not in self._constants:
            return kept_on_device(value)
        if slot not in self._twins:
            self._twins[slot] = kept_on_device(value)
        return self._twins[slot]

    def _by_definition(self, inputs: list[Any]) -> tuple[Any, ...]:
        key = tuple(None if x is None else (x.dtype, x.shape) for x in inputs)
        program = self._definitions.get(key)
        if program is None:
            program = Program(self.node.definition(inputs))
            if not _values.is_tracing():
                keep(self._definitions, key, program)
        return tuple(program.interpret(inputs))


class Program:
    """A graph that is ready to run on the default device."""

    def __init__(self, parsed: Parsed, ports: Sequence[Port] = ()) -> None:
        self._free: Free = defaultdict(set)
        for slot, port in zip(parsed.graph.inputs, ports, strict=False):
            sizes = enumerate(port.shape or ())
            self._free[slot] = {axis for axis, size in sizes if type(size) is not int}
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
        self._segments = [Segment(self._steps, self.constants, self._free, do_wait=False)]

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
                self._segments = [x for each in self._segments for x in each.split(self._waiting)]
        return [values[slot] for slot in self._graph.outputs]


def _run_graph(graph: Graph, steps: list[Step], outer: _Values, inputs: Sequence[Any]) -> list[Any]:
    if len(inputs) != len(graph.inputs):
        raise ValueError(f"its subgraph takes {len(graph.inputs)} inputs, not {len(inputs)}")
    values = outer | dict(zip(graph.inputs, inputs, strict=True))
    for step in steps:
        step.run(values)
    return [values[slot] for slot in graph.outputs]
