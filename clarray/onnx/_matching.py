"""Finding patterns of nodes.

A pattern is a name, which stands for any value and for the same one each time; a number, for a
constant that is close to it; or a tuple of an operator and the patterns of its first inputs. An
operator written "Conv:c" binds the node to c.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clarray.onnx._graphs import ABSENT, Graph, Node, Parsed, Slot

Found: TypeAlias = dict[str, Any]


class Rule(NamedTuple):
    """Patterns, and a function that returns the nodes to put in place of a match, or None.

    The last of those nodes takes over the outputs of the match's last node.
    """

    patterns: list[Any]
    replace: Callable[["Matcher", Found], list[Node] | None]


def rule(*patterns: Any) -> Callable[[Callable[["Matcher", Found], list[Node] | None]], Rule]:
    """Make a rule of a function."""
    return lambda function: Rule(list(patterns), function)


class Matcher:
    """A graph, with the maker of each value and the number of its uses."""

    def __init__(self, graph: Graph, parsed: Parsed) -> None:
        self.parsed = parsed
        self.makers = {slot: node for node in graph.nodes for slot in node.outputs if slot}
        self.uses = Counter(graph.outputs + [slot for node in graph.nodes for slot in node.uses()])
        self._graph = graph

    def apply(self, rule: Rule) -> bool:
        """Replace each match, and tell whether there was any."""
        roots = {pattern[0].partition(":")[0] for pattern in rule.patterns}
        nodes, has_changed = [], False
        for node in self._graph.nodes:
            new = self._replacement(node, rule) if node.op in roots else None
            if new:
                new[-1].outputs, new[-1].name = node.outputs, new[-1].name or node.name
                has_changed = True
            nodes += new or [node]
        self._graph.nodes = nodes
        return has_changed

    def value(self, slot: Slot) -> Any:
        """Return a constant, or None."""
        value = self.parsed.constants.get(slot)
        return value if type(value) is np.ndarray else None

    def number(self, slot: Slot) -> float | None:
        """Return a finite constant of one element, which adds no axes to a matrix, or None."""
        value = self.value(slot)
        if value is None or value.size != 1 or value.ndim > 1 or value.dtype.kind not in "fiuV":
            return None
        return value.item() if math.isfinite(value.item()) else None

    def is_private(self, *nodes: Node | None) -> bool:
        """Tell whether the result of each of some nodes has one use."""
        return all(sum(self.uses[x] for x in node.outputs if x) == 1 for node in nodes if node)

    def _replacement(self, node: Node, rule: Rule) -> list[Node] | None:
        for pattern in rule.patterns if node.outputs and not any(node.outputs[1:]) else ():
            for found in self.matches(pattern, node.outputs[0], {}):
                if new := rule.replace(self, found):
                    return new
        return None

    def matches(self, pattern: Any, slot: Slot, found: Found) -> Iterator[Found]:
        """Yield `found` with the names of `pattern` added, for each way that a value fits it."""
        if isinstance(pattern, str):
            if found.get(pattern, slot) == slot != ABSENT:
                yield found | {pattern: slot}
        elif not isinstance(pattern, tuple):
            number = self.number(slot)
            # Exporters write constants with as few as 5 digits, and float16 holds 3.
            slack = 1e-3 if number is not None and self.value(slot).itemsize == 2 else 2e-5
            if number is not None and math.isclose(number, pattern, rel_tol=slack):
                yield found
        elif (node := self.makers.get(slot)) and node.outputs[0] == slot:
            op, _, name = pattern[0].partition(":")
            if (
                node.op == op
                and found.get(name, node) is node
                and len(node.inputs) >= len(pattern) - 1
            ):
                found = found | {name: node} if name else found
                yield from self._all(pattern[1:], node.inputs, found)
                if op in ("Add", "Mul"):
                    yield from self._all(pattern[1:], node.inputs[::-1], found)

    def _all(self, patterns: Any, slots: list[Slot], found: Found) -> Iterator[Found]:
        if not patterns:
            yield found
            return
        for each in self.matches(patterns[0], slots[0], found):
            yield from self._all(patterns[1:], slots[1:], each)
