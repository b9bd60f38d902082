"""A model as clarray holds it: nodes whose values are numbered, with no names left to look up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

# The number of a value, which is unique in a model, subgraphs included.
Slot: TypeAlias = int
# An optional input or output that is left out. Its value is None.
ABSENT: Slot = 0


@dataclass(eq=False)
class Node:
    """One use of an operator."""

    op: str
    inputs: list[Slot]
    outputs: list[Slot]
    attributes: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    # The opset in which this form of the operator appeared.
    version: int = 0
    # Takes the inputs, and returns the `Parsed` function by which ONNX defines the operator.
    definition: Any = None

    def subgraphs(self) -> dict[str, "Graph"]:
        """Return the attributes that are graphs."""
        return {name: each for name, each in self.attributes.items() if isinstance(each, Graph)}

    def uses(self) -> list[Slot]:
        """Return its inputs, and what its subgraphs take from outside themselves."""
        return self.inputs + [slot for each in self.subgraphs().values() for slot in each.free()]


@dataclass(eq=False)
class Graph:
    """Nodes in an order in which they can run."""

    inputs: list[Slot]
    nodes: list[Node]
    outputs: list[Slot]
    # The dtype and the shape that each output is declared to have, as `Port`s.
    declared: list["Port"] = field(default_factory=list)

    def free(self) -> set[Slot]:
        """Return the slots that it uses and does not make."""
        used = {*self.outputs}.union(*(node.uses() for node in self.nodes))
        return used.difference(self.inputs, *(node.outputs for node in self.nodes))

    def walk(self) -> Iterator["Graph"]:
        """Yield this graph and all those within it."""
        yield self
        for node in self.nodes:
            for graph in node.subgraphs().values():
                yield from graph.walk()


@dataclass(frozen=True)
class Port:
    """An input or an output of a model.

    `shape` has an integer for a fixed size, a name or None for a free one, and is itself None if
    the rank is free. `type` is ONNX Runtime's text, such as "tensor(float)".
    """

    name: str
    dtype: Any
    shape: list[int | str | None] | None
    type: str

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape or ())
        shape = "of any shape" if self.shape is None else f"[{sizes}]"
        return f"{self.dtype} {shape}" if self.type.startswith("tensor") else self.type


@dataclass(eq=False)
class Parsed:
    """A graph with its constants."""

    graph: Graph
    constants: dict[Slot, Any]
    # The highest slot in use.
    last: Slot

    def new_slot(self) -> Slot:
        """Return a slot that nothing uses."""
        self.last += 1
        return self.last

    def constant(self, value: Any) -> Slot:
        """Return a new slot that holds `value`."""
        slot = self.new_slot()
        self.constants[slot] = value
        return slot
