"""Checking ONNX's graphs and numbering their values. A model's own functions are written out."""

import functools
import graphlib
import re
from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, NodeProto, defs, helper

from clarray.onnx import _narrow, _reading
from clarray.onnx._graphs import ABSENT, Graph, Node, Parsed, Port, Slot
from clarray.onnx._operators import BY_DEFINITION, OPERATORS
from clarray.onnx._reading import damaged

MOST_DEPTH = 32
MOST_NODES = 500_000
# An operator is taken in the forms that it has had in these opsets.
OLDEST_OPSET, NEWEST_OPSET = 9, 29

_DTYPE_ATTRIBUTES = {"to", "dtype", "output_dtype", "output_datatype", "precision"}


@dataclass
class _Scope:
    """What the names in a graph or a function mean."""

    opsets: dict[str, int]
    slots: MutableMapping[str, Slot] = field(default_factory=dict)
    # A function's attributes, each with the scope of the call that gave it.
    given: dict[str, tuple[AttributeProto, "_Scope"]] = field(default_factory=dict)
    depth: int = 0


def parse_model(model: onnx.ModelProto, path: Path | None) -> tuple[Parsed, list[Port], list[str]]:
    """Return a model's graph, its inputs, and all that it has that is not supported."""
    parser = _Parser(path, model.functions)
    graph = parser.graph(model.graph, _Scope(_opsets(model.opset_import)))
    inputs = [_reading.read_port(each) for each in _fed(model.graph)]
    for port in (*inputs, *graph.declared):
        if port.dtype is not None:
            parser.check_dtype(port.dtype)
        elif "any" not in port.type:
            parser.unsupported.add(f"values of type {port.type}")
    parsed = Parsed(graph, parser.constants, parser.last)
    parser.unsupported |= _narrow.widen(parsed, inputs)
    return parsed, inputs, sorted(parser.unsupported)


class _Parser:
    def __init__(self, path: Path | None, functions: Sequence[onnx.FunctionProto] = ()) -> None:
        self.constants: dict[Slot, Any] = {ABSENT: None}
        self.unsupported: set[str] = set()
        self.last = ABSENT
        self._path = path
        self._functions = {(each.domain, each.name, each.overload): each for each in functions}
        self._count = 0
        self._sizes: dict[tuple[str, str, str], int] = {}

    def graph(self, graph: onnx.GraphProto, outer: _Scope) -> Graph:
        scope = replace(outer, slots=ChainMap({}, outer.slots), depth=outer.depth + 1)
        for tensor in graph.initializer:
            self._constant(tensor.name, _reading.read_tensor(tensor, self._path), scope)
        for sparse in graph.sparse_initializer:
            self._constant(sparse.values.name, _reading.read_sparse(sparse, self._path), scope)
        inputs = [self._define(each.name, scope) for each in _fed(graph)]
        nodes = self._nodes(graph.node, scope)
        outputs = [_find(each.name, scope, "an output") for each in graph.output]
        return Graph(inputs, nodes, outputs, [*map(_reading.read_port, graph.output)])

    def call(
        self, function: onnx.FunctionProto, node: NodeProto, inputs: list[Slot], outer: _Scope
    ) -> tuple[list[Node], list[Slot]]:
        """Return the nodes of one call of a function, and its results."""
        if len(inputs) > len(function.input) or len(node.output) > len(function.output):
            raise damaged(f"{_words(node)} has more inputs or outputs than its function")
        given = {each.name: (each, outer) for each in function.attribute_proto}
        slots = dict.fromkeys(function.input, ABSENT) | dict(
            zip(function.input, inputs, strict=False)
        )
        opsets = outer.opsets | _opsets(function.opset_import)
        scope = _Scope(opsets, slots, given | _attributes_of(node, outer), outer.depth + 1)
        nodes = self._nodes(function.node, scope)
        wanted = zip(function.output, node.output, strict=False)
        return nodes, [_find(own if name else "", scope, _words(node)) for own, name in wanted]

    def new_slot(self) -> Slot:
        self.last += 1
        return self.last

    def check_dtype(self, dtype: np.dtype[Any]) -> None:
        if dtype.hasobject:
            self.unsupported.add("tensors of strings")
        elif dtype.name.startswith(("float6_", "float8_e8")):
            self.unsupported.add(f"tensors of {dtype}")

    def _define(self, name: str, scope: _Scope) -> Slot:
        if name:
            scope.slots[name] = self.new_slot()
        return scope.slots[name] if name else ABSENT

    def _constant(self, name: str, value: Any, scope: _Scope) -> None:
        self.check_dtype(value.dtype)
        if name:
            self.constants[self._define(name, scope)] = value

    def _nodes(self, protos: Sequence[NodeProto], scope: _Scope) -> list[Node]:
        # Counting ahead refuses functions that multiply without first writing them out.
        total = self._count + self._written_out(protos, scope.depth)
        self._count += len(protos)
        if total > MOST_NODES:
            raise damaged(f"with its functions written out, it has over {MOST_NODES:,} nodes")
        nodes = []
        for proto in _in_order(protos):
            inputs = [_find(name, scope, _words(proto)) for name in proto.input]
            function = self._functions.get((proto.domain, proto.op_type, proto.overload))
            if function is None:
                nodes += self._node(proto, inputs, scope)
            else:
                body, outputs = self.call(function, proto, inputs, scope)
                scope.slots.update(zip(proto.output, outputs, strict=True))
                nodes += body
        return nodes

    def _written_out(self, protos: Sequence[NodeProto], depth: int) -> int:
        """Count some nodes, with those of the functions that they call."""
        if depth > MOST_DEPTH:
            raise damaged(f"subgraphs and functions are nested more than {MOST_DEPTH} deep")
        count = len(protos)
        for proto in protos if self._functions else ():
            if (key := (proto.domain, proto.op_type, proto.overload)) in self._functions:
                if key not in self._sizes:
                    self._sizes[key] = self._written_out(self._functions[key].node, depth + 1)
                count += self._sizes[key]
        return count

    def _node(self, proto: NodeProto, inputs: list[Slot], scope: _Scope) -> list[Node]:
        domain = "" if proto.domain == "ai.onnx" else proto.domain
        op = f"{domain}.{proto.op_type}" if domain else str(proto.op_type)
        if domain not in scope.opsets:
            raise damaged(f"{_words(proto)} is of the domain {domain!r}, which has no opset")
        schema = _schema(proto.op_type, scope.opsets[domain], domain)
        given = _attributes_of(proto, scope)
        if schema is not None:
            _check_node(proto, {name: each for name, (each, _) in given.items()}, schema)
            defaults = {name: each.default_value for name, each in schema.attributes.items()}
            given = {name: (each, scope) for name, each in defaults.items() if each.name} | given
        values = {_snake_case(name): self._value(name, *each) for name, each in given.items()}
        if op == "Constant" and schema is not None:
            self._constant(proto.output[0], _constant_value(proto, values), scope)
            return []
        outputs = [self._define(name, scope) for name in proto.output]
        node = Node(op, inputs, outputs, values, proto.name, schema.since_version if schema else 0)
        if op in BY_DEFINITION and schema is not None and _has_definition(schema):
            plain = helper.make_node(proto.op_type, proto.input, proto.output, domain=domain)
            for name, (attribute, _) in given.items():
                plain.attribute.append(attribute)
                plain.attribute[-1].name = name
            node.definition = functools.partial(_definition, schema, plain, scope.opsets)
        if problem := _why_unsupported(node, domain, schema, scope.opsets[domain]):
            self.unsupported.add(problem)
        return [node]

    def _value(self, name: str, attribute: AttributeProto, scope: _Scope) -> Any:
        value: Any
        match attribute.type:
            case AttributeProto.GRAPH:
                return self.graph(attribute.g, scope)
            case AttributeProto.TENSOR:
                value = _reading.read_tensor(attribute.t, self._path)
                self.check_dtype(value.dtype)
                return value
            case AttributeProto.SPARSE_TENSOR:
                return _reading.read_sparse(attribute.sparse_tensor, self._path)
            case AttributeProto.STRING:
                return attribute.s.decode(errors="replace")
            case AttributeProto.STRINGS:
                return [each.decode(errors="replace") for each in attribute.strings]
            case AttributeProto.INT if name in _DTYPE_ATTRIBUTES:
                if not attribute.i and name != "to":
                    return None
                self.check_dtype(value := _reading.to_dtype(attribute.i))
                return value
        return helper.get_attribute_value(attribute)


def _definition(
    schema: defs.OpSchema, node: NodeProto, opsets: dict[str, int], values: Sequence[Any]
) -> Parsed:
    """Return the function by which ONNX defines a node, for inputs like `values`."""
    opset = opsets[schema.domain]
    if schema.has_context_dependent_function:  # type: ignore[attr-defined]
        types = [
            onnx.TypeProto()
            if value is None
            else helper.make_tensor_type_proto(
                helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
            )
            for value in values
        ]
        versions = schema.context_dependent_function_opset_versions  # type: ignore[attr-defined]
        data = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
            max((each for each in versions if each <= opset), default=min(versions)),
            node.SerializeToString(),
            [each.SerializeToString() for each in types],
        )
        function = onnx.FunctionProto.FromString(data)
    else:
        function = schema.function_body
    if not function.node:
        raise ValueError("ONNX does not define it for these inputs and attributes")
    parser = _Parser(None)
    inputs = [parser.new_slot() if name else ABSENT for name in node.input]
    nodes, outputs = parser.call(function, node, inputs, _Scope(opsets))
    if parser.unsupported:
        raise NotImplementedError(f"its definition needs {', '.join(sorted(parser.unsupported))}")
    return Parsed(Graph(inputs, nodes, outputs), parser.constants, parser.last)


def _has_definition(schema: Any) -> bool:
    return schema.has_function or schema.has_context_dependent_function


def _why_unsupported(node: Node, domain: str, schema: defs.OpSchema | None, opset: int) -> str:
    operator = OPERATORS.get(node.op)
    if (operator is None and node.definition is None) or node.op.startswith("clarray."):
        return node.op
    if not domain and not (operator and operator.has_no_schema):
        oldest = _schema(node.op, OLDEST_OPSET, "")
        if not (oldest.since_version if oldest else 1) <= node.version <= NEWEST_OPSET:
            return f"{node.op} of opset {opset}"
    return f"{node.op} with {problem}" if operator and (problem := operator.lacks(node)) else ""


@functools.lru_cache(1024)
def _schema(op: str, opset: int, domain: str) -> defs.OpSchema | None:
    try:
        return defs.get_schema(op, opset, domain)
    except (defs.SchemaError, TypeError):
        return None


def _check_node(node: NodeProto, given: dict[str, AttributeProto], schema: defs.OpSchema) -> None:
    single = defs.OpSchema.FormalParameterOption.Single
    for kind, names, formal, least, most in (
        ("input", node.input, schema.inputs, schema.min_input, schema.max_input),
        ("output", node.output, schema.outputs, schema.min_output, schema.max_output),
    ):
        if not least <= len(names) <= most:
            raise damaged(f"{_words(node)} cannot have {len(names)} {kind}s")
        for name, each in zip(names, formal, strict=False):
            if not name and each.option == single and each.name not in ("roi", "scales"):
                raise damaged(f"{_words(node)} lacks its {kind} {each.name}")
    known: Any = schema.attributes
    for name, attribute in given.items():
        if name not in known or known[name].type.value != attribute.type:
            raise damaged(f"{_words(node)} has an attribute {name!r} of a wrong name or type")
    for name, wanted in known.items():
        if wanted.required and name not in given:
            raise damaged(f"{_words(node)} lacks its attribute {name!r}")


def _in_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Return the nodes with each after those whose results it uses."""
    makers: dict[str, int] = {}
    for place, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in makers:
                raise damaged(f"the value {name!r} is made twice")
            makers[name] = place
    needs = {
        place: {makers[name] for name in _names_used(node) if name in makers}
        for place, node in enumerate(nodes)
    }
    if all(max(before, default=-1) < place for place, before in needs.items()):
        return list(nodes)
    try:
        return [nodes[place] for place in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        raise damaged(f"the graph has a cycle through {_words(nodes[error.args[1][0]])}") from None


def _names_used(node: NodeProto) -> set[str]:
    names = set(node.input)
    for graph in (each.g for each in node.attribute if each.type == AttributeProto.GRAPH):
        used = {each.name for each in graph.output}.union(*map(_names_used, graph.node))
        own = {each.name for each in graph.input} | {each.name for each in graph.initializer}
        names |= used.difference(own, *(each.output for each in graph.node))
    return names


def _attributes_of(node: NodeProto, scope: _Scope) -> dict[str, tuple[AttributeProto, _Scope]]:
    """Return a node's attributes, with those of the function's call where it refers to them."""
    return {
        each.name: scope.given[each.ref_attr_name] if each.ref_attr_name else (each, scope)
        for each in node.attribute
        if not each.ref_attr_name or each.ref_attr_name in scope.given
    }


def _constant_value(node: NodeProto, values: dict[str, Any]) -> Any:
    if len(values) != 1:
        raise damaged(f"{_words(node)} needs one value, and has {len(values)}")
    ((name, value),) = values.items()
    dtypes = {"float": np.float32, "int": np.int64, "string": object}
    return np.asarray(value, dtypes.get(name.removeprefix("value_").removesuffix("s")))


def _fed(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    constants = {each.name for each in graph.initializer}
    return [each for each in graph.input if each.name not in constants]


def _find(name: str, scope: _Scope, user: str) -> Slot:
    if name and name not in scope.slots:
        raise damaged(f"{user} needs the value {name!r}, which nothing makes")
    return scope.slots[name] if name else ABSENT


def _opsets(imports: Sequence[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if each.domain == "ai.onnx" else each.domain: each.version for each in imports}


@functools.lru_cache(1024)
def _snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()


def _words(node: NodeProto) -> str:
    return f"the {node.op_type} node {node.name or next(iter(node.output), '')!r}"
