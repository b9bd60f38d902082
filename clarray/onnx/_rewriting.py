"""What is done to a graph at load: folding constants, finding layers, and dropping dead nodes."""

from typing import Any

import numpy as np

from clarray.onnx import _patterns, _quantized_patterns
from clarray.onnx._graphs import ABSENT, Graph, Node, Parsed, Slot
from clarray.onnx._matching import Matcher
from clarray.onnx._operators import OPERATORS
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
    for graph in main.walk():
        _fold(graph, parsed)
    for graph in reversed([*main.walk()]):
        _prune(graph)
        matcher = Matcher(graph, parsed)
        for rule in _RULES:
            if matcher.apply(rule):
                _prune(graph)
                matcher = Matcher(graph, parsed)
    used = main.free() | {ABSENT}
    parsed.constants = {slot: value for slot, value in parsed.constants.items() if slot in used}


def _fold(graph: Graph, parsed: Parsed) -> None:
    """Run on the host, once, the nodes that can be and whose inputs are all constants."""
    constants, kept = parsed.constants, []
    for node in graph.nodes:
        operator = OPERATORS.get(node.op)
        if operator and operator.folds and _are_foldable(node, constants):
            results = Step(node).results(constants)
            constants.update(x for x in zip(node.outputs, results, strict=False) if x[0] != ABSENT)
        else:
            kept.append(node)
    graph.nodes = kept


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
