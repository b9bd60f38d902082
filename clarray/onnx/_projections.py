"""Making one product of those that take an attention's queries, keys and values from one input."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from clarray.onnx._graphs import ABSENT, Graph, Node, Parsed

# How many inputs come before the weights. Each later one is absent, or has a value for each column.
_SHARED = {"MatMul": 1, "clarray.Linear": 1, "clarray.DynamicLinear": 3}


def join_projections(graph: Graph, parsed: Parsed) -> None:
    """Join the products of one input with constants, where their results are only reshaped.

    Any other keeps its own kernel, which can also do the arithmetic that follows it.
    """
    others = (node for node in graph.nodes if node.op not in ("Reshape", "Shape"))
    computed_on = {*graph.outputs}.union(*(node.uses() for node in others))
    groups = defaultdict(list)
    for node in graph.nodes:
        if node.op in _SHARED and node.outputs[0] not in computed_on:
            shared = _SHARED[node.op]
            w = parsed.constants.get(node.inputs[shared])
            if type(w) is np.ndarray and w.ndim == 2:
                key = (*node.inputs[:shared], w.dtype, len(w), *node.attributes.values())
                groups[key].append(node)
    new: dict[Node, list[Node]] = {}
    for first, *rest in groups.values():
        if rest:
            new |= {first: _joined([first, *rest], parsed)} | {node: [] for node in rest}
    graph.nodes = [each for node in graph.nodes for each in new.get(node, [node])]


def _joined(nodes: list[Node], parsed: Parsed) -> list[Node]:
    longest = max(nodes, key=lambda node: len(node.inputs))
    shared, whole = _SHARED[longest.op], parsed.new_slot()
    widths = [parsed.constants[node.inputs[shared]].shape[1] for node in nodes]
    inputs = longest.inputs[:shared]
    for place in range(shared, len(longest.inputs)):
        dtype = parsed.constants[longest.inputs[place]].dtype
        # Only a bias can be absent.
        given: list[Any] = [parsed.constants[[*node.inputs, ABSENT][place]] for node in nodes]
        parts = [np.zeros(n, dtype) if x is None else x for x, n in zip(given, widths, strict=True)]
        inputs.append(parsed.constant(np.concatenate(parts, axis=-1)))
    sizes, outputs = parsed.constant(np.array(widths)), [node.outputs[0] for node in nodes]
    split = Node("Split", [whole, sizes], outputs, {"axis": -1})
    return [replace(longest, inputs=inputs, outputs=[whole]), split]
