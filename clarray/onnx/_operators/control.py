"""Branches, loops, sequences and optional values."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

import clarray as xp
from clarray.onnx._graphs import Port
from clarray.onnx._operators.shape import split_up
from clarray.onnx._operators.table import Body, Host, Number, Tensor, Value, operator
from clarray.onnx._values import to_device, to_host


@operator("If")
def branch(condition: Number, *, then_branch: Body, else_branch: Body) -> Any:
    return tuple((then_branch if condition else else_branch).run(()))


@operator("Loop")
def loop(trips: Number = None, condition: Number = None, *carried: Value, body: Body) -> Any:
    count, rounds = len(carried), []
    goes_on = condition is None or condition
    for trip in itertools.count() if trips is None else range(trips):
        if not goes_on:
            break
        again, *results = body.run((np.array(trip, np.int64), np.array(True), *carried))
        carried = tuple(results[:count])
        rounds.append(results[count:])
        goes_on = (condition is None and trips is not None) or to_host(again).item()
    ports = body.outputs[1 + count :]
    return *carried, *(_stacked([x[at] for x in rounds], 0, port) for at, port in enumerate(ports))


@operator("Scan")
def scan(
    *inputs: Tensor,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> Any:
    count = len(inputs) - num_scan_inputs
    carried, rounds = inputs[:count], []
    scanned = [
        xp.unstack(x, axis=_item(scan_input_axes, at))[:: 1 - 2 * _item(scan_input_directions, at)]
        for at, x in enumerate(inputs[count:])
    ]
    for items in zip(*scanned, strict=True):
        results = body.run((*carried, *items))
        carried = tuple(results[:count])
        rounds.append(results[count:])
    for at, port in enumerate(body.outputs[count:]):
        parts = [x[at] for x in rounds][:: 1 - 2 * _item(scan_output_directions, at)]
        carried += (_stacked(parts, _item(scan_output_axes, at), port),)
    return carried


def _item(values: Sequence[int], at: int) -> int:
    return values[at] if values else 0


def _stacked(parts: list[Any], axis: int, port: Port) -> Any:
    if parts:
        return xp.stack([*map(to_device, parts)], axis=axis)
    shape = [size if isinstance(size, int) else 0 for size in port.shape or ()]
    dtype = np.float32 if port.dtype is None else port.dtype
    return xp.moveaxis(xp.empty((0, *shape), dtype=dtype), 0, axis)


@operator("SequenceEmpty")
def sequence_empty(*, dtype: Any = None) -> Any:
    return []


@operator("SequenceConstruct")
def sequence_construct(*items: Value) -> Any:
    return list(items)


@operator("SequenceLength")
def sequence_length(items: Value) -> Any:
    return np.array(len(items), np.int64)


@operator("SequenceAt")
def sequence_at(items: Value, position: Number) -> Any:
    return items[position]


@operator("SequenceInsert")
def sequence_insert(items: Value, item: Value, position: Number = None) -> Any:
    position = len(items) if position is None else position
    if abs(position) > len(items):
        raise IndexError(f"position {position} is outside a sequence of {len(items)}")
    return [*items[:position], item, *items[position:]]


@operator("SequenceErase")
def sequence_erase(items: Value, position: Number = None) -> Any:
    items = list(items)
    del items[-1 if position is None else position]
    return items


@operator("SequenceMap")
def sequence_map(*inputs: Value, body: Body) -> Any:
    columns = [x if isinstance(x, list) else [x] * len(inputs[0]) for x in inputs]
    rounds = [body.run(items) for items in zip(*columns, strict=True)]
    return tuple([x[at] for x in rounds] for at in range(len(body.outputs)))


@operator("ConcatFromSequence")
def concat_from_sequence(items: Value, *, axis: int, new_axis: int) -> Any:
    return (xp.stack if new_axis else xp.concat)([*map(to_device, items)], axis=axis)


@operator("SplitToSequence")
def split_to_sequence(x: Tensor, split: Host = None, *, axis: int, keepdims: int) -> Any:
    if split is None and not keepdims:
        return list(xp.unstack(x, axis=axis))
    size, sizes = x.shape[axis], 1 if split is None else split.tolist()
    if isinstance(sizes, int):
        sizes = [min(sizes, size - start) for start in range(0, size, sizes)]
    return list(split_up(x, sizes, axis=axis, parts=len(sizes), ns=xp)) if sizes else []


@operator("Optional")
def optional(x: Value = None, *, type: Any = None) -> Any:
    return x


@operator("OptionalHasElement")
def optional_has_element(x: Value = None) -> Any:
    return np.array(x is not None)


@operator("OptionalGetElement")
def optional_get_element(x: Value) -> Any:
    if x is None:
        raise ValueError("the optional value is empty")
    return x
