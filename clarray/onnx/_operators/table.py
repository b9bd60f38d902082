"""The table from ONNX's operators to functions.

A function's positional parameters are the node's inputs, and their annotations say how it wants
them. Attributes come as keywords, in snake case and with ONNX's defaults, so an attribute that a
later opset made an input needs one parameter. These keywords are passed to those that name them:

- `ns`: NumPy if all the tensors are on the host, and otherwise clarray. Only an operator that takes
  it ever runs on the host.
- `parts`: how many outputs the node lists. `outputs`: how many up to the last that has a name.
- `version`: the opset of this form of the operator.
- `state`: a dict of the node's own, which lasts from run to run.

A function returns a value or a tuple of them, or NotImplemented to have ONNX's own definition run.
"""

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar, get_args

import numpy as np

import clarray as xp
from clarray.onnx._graphs import Node, Port, Slot
from clarray.onnx._outlining import Varying
from clarray.onnx._values import to_host

# An array of the namespace that the operator runs in.
Tensor: TypeAlias = Annotated[Any, "tensor"]
# The same, or a Python number if it is one known element and an operand is on the device.
Operand: TypeAlias = Annotated[Any, "operand"]
# Values that the host needs, and waits for if it must: a list of integers, a number, an array.
Ints: TypeAlias = Annotated[Any, "ints"]
Number: TypeAlias = Annotated[Any, "number"]
Host: TypeAlias = Annotated[Any, "host"]
# Whatever it is, wherever it is.
Value: TypeAlias = Annotated[Any, "value"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

_READERS: dict[str, Callable[[Any], Any]] = {
    "ints": lambda x: [*x.items.flat] if type(x) is Varying else [*map(int, to_host(x).flat)],
    "number": lambda x: (x.items if type(x) is Varying else to_host(x)).item(),
    "host": to_host,
}
_SUPPLIED = ("ns", "outputs", "parts", "version", "state")


class Body(NamedTuple):
    """A subgraph, as its operator gets it."""

    run: Callable[[Sequence[Any]], list[Any]]
    outputs: list[Port]


class Operator:
    """A function, and what its signature says."""

    def __init__(
        self, function: Callable[..., Any], only: dict[str, Collection[Any]], has_no_schema: bool
    ) -> None:
        self.function, self.only, self.has_no_schema = function, only, has_no_schema
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters.values()
        self._kinds = [x.annotation.__metadata__[0] for x in parameters if x.kind < x.KEYWORD_ONLY]
        self.folds = "ns" in self._signature.parameters
        self._attributes = {x.name for x in parameters if x.kind != x.VAR_KEYWORD} - {*_SUPPLIED}
        for rest in (x for x in parameters if x.kind == x.VAR_KEYWORD):
            self._attributes.update(get_args(rest.annotation)[0].__annotations__)

    def keywords(self, node: Node) -> dict[str, Any]:
        """Return the keywords that are the same at each run of a node."""
        wanted = max((at + 1 for at, slot in enumerate(node.outputs) if slot), default=1)
        supplied = zip(_SUPPLIED, (xp, wanted, len(node.outputs), node.version, {}), strict=True)
        return node.attributes | {k: v for k, v in supplied if k in self._signature.parameters}

    def read_on_host(self, node: Node) -> list[Slot]:
        """Return the inputs of a node whose values the host needs."""
        return [x for x, kind in zip(node.inputs, self._kinds, strict=False) if kind in _READERS]

    def lacks(self, node: Node) -> str:
        """Return words for what it does not support of a node, or none."""
        for name, value in node.attributes.items():
            if name not in self._attributes:
                return f"the attribute {name}"
            items = value if isinstance(value, list) else [value]
            if name in self.only and any(item not in self.only[name] for item in items):
                return f"{name}={value!r}"
        try:
            self._signature.bind(*node.inputs, **self.keywords(node))
        except TypeError as error:
            return f"these inputs and attributes ({error})"
        return ""

    def call(
        self, inputs: list[Any], keywords: dict[str, Any], upload: Callable[[int, Any], Any]
    ) -> Any:
        """Call the function. `upload` takes an input's place and its value."""
        kinds = self._kinds + self._kinds[-1:] * (len(inputs) - len(self._kinds))
        rank, hosted, arguments = -1, [], list(inputs)
        for place, value in enumerate(inputs):
            if value is None or (kind := kinds[place]) == "value":
                continue
            if kind in _READERS:
                arguments[place] = _READERS[kind](value)
            elif type(value) in (np.ndarray, Varying):
                hosted.append(place)
            elif type(value) is list:
                raise TypeError(f"input {place} must be a tensor, not a sequence")
            else:
                rank = max(rank, value.ndim)
        if self.folds and rank < 0:
            with np.errstate(all="ignore"):
                results = self.function(*arguments, **keywords | {"ns": np})
            return np.asarray(results) if isinstance(results, np.generic) else results
        for place in hosted:
            value = inputs[place]
            is_number = kinds[place] == "operand" and value.size == 1 and value.ndim <= rank
            arguments[place] = value.item() if is_number else upload(place, value)
        return self.function(*arguments, **keywords)


OPERATORS: dict[str, Operator] = {}


def operator(
    *names: str, has_no_schema: bool = False, **only: Collection[Any]
) -> Callable[[_Function], _Function]:
    """Enter a function in the table. Keywords list the supported values of attributes."""

    def enter(function: _Function) -> _Function:
        OPERATORS.update(dict.fromkeys(names, Operator(function, only, has_no_schema)))
        return function

    return enter
