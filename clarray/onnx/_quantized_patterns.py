"""Turning float operators between DequantizeLinear and QuantizeLinear into integer ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from clarray.onnx._graphs import ABSENT, Node, Slot
from clarray.onnx._matching import Found, Matcher, rule
from clarray.onnx._operators.microsoft import blocks_of
from clarray.onnx._operators.quantized import dtype_of

_X, _W = ("DequantizeLinear:x",), ("DequantizeLinear:w",)
_PRODUCTS = [(f"{op}:op", _X, _W) for op in ("Conv", "MatMul", "Gemm")]
# These give the same values from codes as from floats, if both sides have one dtype.
_MOVES = ("Flatten", "Gather", "MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")


def _parameters(matcher: Matcher, node: Node, axis: int | None = None) -> list[Slot] | None:
    """Return the scale and the zero point of 8-bit codes, if they are constants that fit a dtype.

    Given `axis`, the codes are constant weights, which may have scales along that axis.
    """
    slots = [*node.inputs[1:], ABSENT][:2]
    scale, zero = map(matcher.value, slots)
    codes = matcher.value(node.inputs[0]) if node.op == "DequantizeLinear" else None
    if scale is None or scale.dtype != np.float32 or (zero is None and (slots[1] or codes is None)):
        return None
    if any(node.attributes.get(name) for name in ("block_size", "output_dtype", "precision")):
        return None
    storage = matcher.value(slots[1] or node.inputs[0]).dtype
    if scale.size == 1:
        return slots if dtype_of(storage, scale, zero) else None
    own = node.attributes.get("axis", 1)
    if axis is None or codes is None or not codes.ndim or (own - axis) % codes.ndim:
        return None
    return slots if storage.itemsize == 1 and scale.ndim == 1 and (scale > 0).all() else None


def _bias(matcher: Matcher, found: Found, channels: int) -> Slot | None:
    """Return the bias of a product as int32 codes, or as floats if its scale is not the sums'."""
    slot = [*found["op"].inputs, ABSENT][2]
    maker = matcher.makers.get(slot)
    if maker is None or maker.op != "DequantizeLinear":
        is_vector = np.shape(matcher.value(slot)) == (channels,)
        return slot if slot == ABSENT or is_vector or found["op"].op == "Conv" else None
    codes, scale, *zero = values = [matcher.value(each) for each in maker.inputs if each]
    if any(each is None for each in values) or codes.shape != (channels,):
        return None
    sums = np.multiply(*(matcher.value(found[name].inputs[1]) for name in "xw"))
    is_plain = codes.dtype == np.int32 and not np.any(zero)
    return maker.inputs[0] if is_plain and np.allclose(scale, sums, 1e-6, 0) else slot


@rule(*(("QuantizeLinear:y", each) for each in _PRODUCTS))
def _product(matcher: Matcher, found: Found) -> list[Node] | None:
    op, weights = found["op"], matcher.value(found["w"].inputs[0])
    axis = 0 if op.op == "Conv" or op.attributes.get("trans_b") else -1
    x, w = _parameters(matcher, found["x"]), _parameters(matcher, found["w"], axis)
    y = _parameters(matcher, found["y"]) if "y" in found else [ABSENT, ABSENT]
    if not (x and w and y) or ("y" in found and not matcher.is_private(op)):
        return None
    inputs = [found["x"].inputs[0], *x, found["w"].inputs[0], *w]
    if op.op == "MatMul":
        return [Node("QLinearMatMul", inputs + y, [], name=op.name)]
    if weights is None or weights.ndim < 2:
        return None
    if (bias := _bias(matcher, found, weights.shape[axis])) is None:
        return None
    if op.op == "Conv":
        return [replace(op, op="QLinearConv", inputs=[*inputs, *y, bias])]
    if op.attributes["alpha"] != 1 or op.attributes["beta"] != 1:
        return None
    attributes = {name: op.attributes[name] for name in ("trans_a", "trans_b")}
    return [Node("com.microsoft.QGemm", [*inputs, bias, *y], [], attributes, op.name)]


_product_to_floats = rule(*_PRODUCTS)(_product.replace)


@rule(*(("QuantizeLinear:y", (f"{op}:op", _X, _W)) for op in ("Add", "Mul")))
def _arithmetic(matcher: Matcher, found: Found) -> list[Node] | None:
    x, w, y = (_parameters(matcher, found[name]) for name in "xwy")
    if not (x and w and y):
        return None
    inputs = [found["x"].inputs[0], *x, found["w"].inputs[0], *w, *y]
    return [Node(f"com.microsoft.QLinear{found['op'].op}", inputs, [], name=found["op"].name)]


def _dtype(matcher: Matcher, node: Node) -> Any:
    slots = _parameters(matcher, node)
    if not slots or not slots[1]:
        return None
    scale, zero = map(matcher.value, slots)
    return dtype_of(zero.dtype, scale, zero)


@rule(*(("QuantizeLinear:y", (f"{op}:op", _X)) for op in _MOVES))
def _move(matcher: Matcher, found: Found) -> list[Node] | None:
    op, dtype = found["op"], _dtype(matcher, found["x"])
    if dtype is None or dtype != _dtype(matcher, found["y"]):
        return None
    return [replace(op, inputs=[found["x"].inputs[0], *op.inputs[1:]])]


@rule(("Gather:op", _X))
def _gathered_codes(matcher: Matcher, found: Found) -> list[Node] | None:
    """Look rows up in a table of codes, and dequantize only those."""
    op, table, rows = found["op"], found["x"], matcher.parsed.new_slot()
    if not _parameters(matcher, table):
        return None
    gather = replace(op, inputs=[table.inputs[0], op.inputs[1]], outputs=[rows])
    return [gather, replace(table, inputs=[rows, *table.inputs[1:]])]


_SUMS = ("Cast:cast", ("MatMulInteger:op", "a", "b", "a_zero"))


@rule(("Mul", _SUMS, ("Mul", "a_scale", "b_scale")), ("Mul", _SUMS, "a_scale"))
def _scaled_sums(matcher: Matcher, found: Found) -> list[Node] | None:
    op, cast = found["op"], found["cast"]
    if cast.attributes["to"] != np.float32 or not matcher.is_private(op, cast):
        return None
    b_scale = matcher.value(found["b_scale"]) if "b_scale" in found else np.ones(1, np.float32)
    return _dynamic_linear(matcher, found, b_scale, [*op.inputs, ABSENT][3], ABSENT)


@rule(("com.microsoft.MatMulIntegerToFloat:op", "a", "b", "a_scale", "b_scale", "a_zero"))
def _fused_scaled_sums(matcher: Matcher, found: Found) -> list[Node] | None:
    b_zero, bias = [*found["op"].inputs, ABSENT, ABSENT][5:7]
    return _dynamic_linear(matcher, found, matcher.value(found["b_scale"]), b_zero, bias)


@rule(("com.microsoft.DynamicQuantizeMatMul:op", "x", "b", "b_scale"))
def _quantized_apart(matcher: Matcher, found: Found) -> list[Node] | None:
    if matcher.value(found["b"]) is None:
        return None
    op, (a, scale, zero) = found["op"], (matcher.parsed.new_slot() for _ in range(3))
    inputs = [a, found["b"], scale, found["b_scale"], zero, *op.inputs[3:]]
    return [
        Node("DynamicQuantizeLinear", [found["x"]], [a, scale, zero], name=op.name),
        Node("com.microsoft.MatMulIntegerToFloat", inputs, []),
    ]


def _dynamic_linear(
    matcher: Matcher, found: Found, b_scale: Any, b_zero: Slot, bias: Slot
) -> list[Node] | None:
    """Return the product of dynamically quantized values with constants of one zero point."""
    b, maker = matcher.value(found["b"]), matcher.makers.get(found["a_zero"])
    zero = matcher.value(b_zero) if b_zero else np.zeros(1, int)
    if b is None or b.ndim != 2 or b.dtype not in (np.int8, np.uint8):
        return None
    if not maker or maker.op != "DynamicQuantizeLinear" or maker.outputs[1] != found["a_scale"]:
        return None
    if zero is None or np.unique(zero).size != 1:
        return None
    if b_scale is None or b_scale.shape not in ((), (1,), b.shape[1:]):
        return None
    if bias and np.shape(matcher.value(bias)) != b.shape[1:]:
        return None
    centre = int(zero.flat[0])
    sums = (b.sum(0, np.int64) - len(b) * centre).astype(np.float32)
    columns = map(matcher.parsed.constant, (np.resize(b_scale, b.shape[1]), sums))
    inputs = [found["a"], found["a_scale"], found["a_zero"], found["b"], *columns]
    inputs += [bias] if bias else []
    return [Node("clarray.DynamicLinear", inputs, [], {"b_zero": centre}, found["op"].name)]


@rule(("Add", ("clarray.DynamicLinear:op", "a", "a_scale", "a_zero", "b"), "bias"))
def _dynamic_bias(matcher: Matcher, found: Found) -> list[Node] | None:
    op, columns = found["op"], matcher.value(found["b"]).shape[1:]
    if op.inputs[6:] or np.shape(matcher.value(found["bias"])) != columns:
        return None
    return [replace(op, inputs=[*op.inputs, found["bias"]])] if matcher.is_private(op) else None


@rule(("com.microsoft.MatMulNBits:op",))
def _blocks(matcher: Matcher, found: Found) -> list[Node] | None:
    op = found["op"]
    slots = [*op.inputs[1:], ABSENT][:3]
    if not all(slots[:2]) or any(slot and matcher.value(slot) is None for slot in slots):
        return None
    codes, scales, zeros = map(matcher.value, slots)
    try:
        matrix = blocks_of(codes, scales, zeros, {"bits": 4} | op.attributes)
    except (ValueError, TypeError, ZeroDivisionError) as error:
        raise ValueError(f"onnx.load: the MatMulNBits node {op.name!r}: {error}") from error
    inputs = [op.inputs[0], matcher.parsed.constant(matrix), ABSENT, ABSENT, *op.inputs[4:]]
    return [replace(op, inputs=inputs)]


RULES = (
    _blocks,
    _product,
    _product_to_floats,
    _arithmetic,
    _move,
    _gathered_codes,
    _scaled_sums,
    _quantized_apart,
    _fused_scaled_sums,
    _dynamic_bias,
)
