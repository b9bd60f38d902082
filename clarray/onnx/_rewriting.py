"""What is done to a graph at load: folding constants, finding layers, and dropping dead nodes."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from clarray.onnx import _patterns, _quantized_patterns
from clarray.onnx._graphs import ABSENT, Graph, Node, Parsed, Slot
from clarray.onnx._matching import Matcher
from clarray.onnx._operators import OPERATORS
from clarray.onnx._projections import join_projections
from clarray.onnx._running import Step
from clarray.onnx._values import MOST_ON_HOST

# Later rules see what earlier ones have made.
_RULES = (*_patterns.RULES, *_quantized_patterns.RULES, _patterns.FILTERS_LAST)


def rewrite(parsed: Parsed) -> None:
    """Change a model, in place, to one that gives the same results more quickly."""
    main = parsed.graph
    copies = [Node("clarray.Output", [slot], [parsed.new_slot()]) for slot in main.outputs]
    main.outputs = [node.outputs[0] for node in copies]
    main.nodes += copies
    same: dict[Slot, Slot] = {}
    for graph in main.walk():
        _fold(graph, parsed, same)
    for graph in reversed([*main.walk()]):
        _prune(graph)
        matcher = Matcher(graph, parsed)
        for rule in _RULES:
            if matcher.apply(rule):
                _prune(graph)
                matcher = Matcher(graph, parsed)
        join_projections(graph, parsed)
    used = main.free() | {ABSENT}
    parsed.constants = {slot: value for slot, value in parsed.constants.items() if slot in used}


def _fold(graph: Graph, parsed: Parsed, same: dict[Slot, Slot]) -> None:
    """Run on the host, once, the nodes that can be and whose inputs are all constants.

    Drop the nodes that repeat earlier ones, and note in `same` what stands for their results.
    """
    firsts: dict[Any, Node] = {}
    constants, kept = parsed.constants, []
    for node in graph.nodes:
        node.inputs = [same.get(slot, slot) for slot in node.inputs]
        if node.op == "Identity":
            same[node.outputs[0]] = node.inputs[0]
        elif results := _folded(node, constants):
            constants.update(x for x in zip(node.outputs, results, strict=False) if x[0] != ABSENT)
        elif (first := firsts.setdefault(_work_of(node, constants), node)) is node:
            kept.append(node)
        else:
            same.update(zip(node.outputs, first.outputs, strict=True))
    graph.nodes, graph.outputs = kept, [same.get(slot, slot) for slot in graph.outputs]


def _folded(node: Node, constants: dict[Slot, Any]) -> Sequence[Any]:
    """Return a node's results, or none if it must be run with the model."""
    operator = OPERATORS.get(node.op)
    if operator and operator.folds and _are_foldable(node, constants):
        # A node that fails may be in a branch that is never taken.
        with contextlib.suppress(ValueError, TypeError, IndexError):
            return Step(node).results(constants)
    return ()


def _work_of(node: Node, constants: dict[Slot, Any]) -> Any:
    """Return a key that is equal for nodes that must give the same results."""
    operator = OPERATORS.get(node.op)
    is_simple = all(isinstance(x, int | list | np.dtype) for x in node.attributes.values())
    if not (operator and operator.folds and is_simple and all(node.outputs)):
        return node
    values: list[Any] = [constants.get(slot) for slot in node.inputs]
    inputs = (
        (x.dtype, x.shape, x.tobytes()) if x is not None and x.size <= MOST_ON_HOST else slot
        for slot, x in zip(node.inputs, values, strict=True)
    )
    return node.op, node.version, repr(node.attributes), len(node.outputs), *inputs


def _are_foldable(node: Node, constants: dict[Slot, Any]) -> bool:
    """Tell whether the inputs are constants from which nothing much larger can be broadcast."""
    values: list[Any] = [constants.get(slot) for slot in node.inputs if slot != ABSENT]
    if not all(type(value) is np.ndarray for value in values):
        return False
    large = [value for value in values if value.size > MOST_ON_HOST]
    return len({x.shape for x in large}) <= 1 and not any(0 in x.strides for x in large)


def _prune(graph: Graph) -> None:
    needed, kept = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if any(slot in needed for slot in node.outputs if slot != ABSENT):
            needed.update(node.uses())
            kept.append(node)
    graph.nodes = kept[::-1]
