"""The layers that exporters spell out as several nodes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clarray.onnx._graphs import ABSENT, Node, Slot
from clarray.onnx._matching import Found, Matcher, rule
from clarray.onnx._values import along


def _kept_axes(matcher: Matcher, node: Node) -> list[int] | None:
    """Return the axes of a reduction that keeps them, if they are known."""
    given = matcher.value(node.inputs[1]) if len(node.inputs) > 1 else node.attributes.get("axes")
    return [*map(int, given)] if given is not None and node.attributes["keepdims"] else None


_CENTRED = ("Sub", "x", ("ReduceMean:mean", "x"))
_STANDARDISED = [
    ("Div", _CENTRED, ("Sqrt", ("Add", ("ReduceMean:variance", square), "epsilon")))
    for square in (("Pow", _CENTRED, 2), ("Mul", _CENTRED, _CENTRED))
]


@rule(*_STANDARDISED)
def _layer_norm(matcher: Matcher, found: Found) -> list[Node] | None:
    axes, epsilon = _kept_axes(matcher, found["mean"]), matcher.number(found["epsilon"])
    if not axes or axes != _kept_axes(matcher, found["variance"]) or epsilon is None or epsilon < 0:
        return None
    return [Node("clarray.LayerNorm", [found["x"]], [], {"axes": axes, "epsilon": epsilon})]


@rule(("Add", ("Mul:scaled", ("clarray.LayerNorm:norm", "x"), "scale"), "bias"))
def _affine_norm(matcher: Matcher, found: Found) -> list[Node] | None:
    norm = found["norm"]
    if len(norm.inputs) > 1 or not matcher.is_private(norm, found["scaled"]):
        return None
    return [replace(norm, inputs=[found["x"], found["scale"], found["bias"]])]


def _halved_products(curve: Any) -> list[Any]:
    """Return the ways to write `x * (1 + curve) / 2`."""
    gate = ("Add", curve, 1)
    orders = (("x", gate, 0.5), ("x", 0.5, gate), (gate, 0.5, "x"))
    return [("Mul", ("Mul", first, second), third) for first, second, third in orders]


@rule(
    *_halved_products(("Erf", ("Div", "x", math.sqrt(2)))),
    *_halved_products(("Erf", ("Mul", "x", math.sqrt(0.5)))),
)
def _gelu(matcher: Matcher, found: Found) -> list[Node] | None:
    return [Node("Gelu", [found["x"]], [])]


_CUBIC = ("Add", "x", ("Mul", ("Pow", "x", 3), 0.044715))


@rule(*_halved_products(("Tanh", ("Mul", _CUBIC, math.sqrt(2 / math.pi)))))
def _tanh_gelu(matcher: Matcher, found: Found) -> list[Node] | None:
    return [Node("Gelu", [found["x"]], [], {"approximate": "tanh"})]


_SLOPE = ("Atan", ("Div", "y", "x"))
_TURNED = ("Where", ("Greater", "y", 0), ("Add", _SLOPE, math.pi), ("Sub", _SLOPE, math.pi))


@rule(("Where", ("Less", "x", 0), _TURNED, _SLOPE))
def _angle(matcher: Matcher, found: Found) -> list[Node] | None:
    """PyTorch exports atan2 in a form that gives NaN at (0, 0), as in the spectrum of silence.

    That form also gives -pi for PyTorch's pi where y is 0. In a real bin of a Fourier transform,
    other runtimes' rounding picks either, so there it is the one that the model was trained with.
    """
    maker = matcher.makers.get(found["y"])
    while maker and maker.op in ("Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose"):
        maker = matcher.makers.get(maker.inputs[0])
    zero = 0.0 if maker and maker.op in ("DFT", "STFT") else -0.0
    return [Node("clarray.Angle", [found["y"], found["x"]], [], {"zero": zero})]


_SHIFTED = ("Sub", "x", ("ReduceMax:peak", "x"))


@rule(("Sub", _SHIFTED, ("Log", ("ReduceSum:total", ("Exp", _SHIFTED)))))
def _log_softmax(matcher: Matcher, found: Found) -> list[Node] | None:
    axes = _kept_axes(matcher, found["peak"])
    if not axes or len(axes) > 1 or axes != _kept_axes(matcher, found["total"]):
        return None
    return [Node("LogSoftmax", [found["x"]], [], {"axis": axes[0]}, version=13)]


_PRODUCT = ("MatMul:product", "q", "keys")
_SCALED = [("Div:scaled", _PRODUCT, "divisor"), ("Mul:scaled", _PRODUCT, "factor"), _PRODUCT]
_SCORES = [*(("Add:masked", each, "mask") for each in _SCALED), *_SCALED]
_WEIGHTS = [("Softmax:softmax", scores) for scores in _SCORES]
# PyTorch gives zeros to a query that sees no key, as `nn.attention` does.
_GUARDED = [("Where:guard", ("IsNaN:test", ("Softmax:softmax",)), 0, each) for each in _WEIGHTS]


@rule(*(("MatMul", weights, "v") for weights in (*_WEIGHTS, *_GUARDED)))
def _attention(matcher: Matcher, found: Found) -> list[Node] | None:
    factor, divisor = (matcher.number(found[x]) if x in found else 1 for x in ("factor", "divisor"))
    softmax, inner = (
        found["softmax"],
        map(found.get, ("product", "scaled", "masked", "guard", "test")),
    )
    if not factor or not divisor or not matcher.is_private(*inner):
        return None
    if matcher.uses[softmax.outputs[0]] != 1 + ("guard" in found):
        return None
    inputs, scale = [found["q"], found["keys"]], factor / divisor
    # PyTorch scales the queries and the keys, each by the root of the scale.
    for place, slot in enumerate(inputs):
        maker = matcher.makers.get(slot)
        if maker and maker.op == "Mul" and (root := matcher.number(maker.inputs[1])):
            inputs[place], scale = maker.inputs[0], scale * root
    inputs += [found["v"], found.get("mask", ABSENT)]
    attributes = {"scale": scale, "axis": softmax.attributes["axis"], "guarded": "guard" in found}
    return [Node("clarray.Attention", inputs, [], attributes, softmax.name, softmax.version)]


@rule(("Add", ("MatMul:product", "x", "w"), "bias"))
def _linear(matcher: Matcher, found: Found) -> list[Node] | None:
    w, bias = matcher.value(found["w"]), matcher.value(found["bias"])
    if w is None or bias is None or w.ndim != 2 or bias.shape != w.shape[1:]:
        return None
    if not matcher.is_private(found["product"]):
        return None
    inputs = [found["x"], found["w"], found["bias"]]
    return [Node("clarray.Linear", inputs, [], name=found["product"].name)]


@rule(("Reshape:reshape", "x", ("Concat:shape",)))
def _constant_shape(matcher: Matcher, found: Found) -> list[Node] | None:
    """Write 0 for a size that is the input's own, which saves the nodes that look it up."""
    reshape, sizes = found["reshape"], list[int]()
    for slot in found["shape"].inputs:
        if (value := matcher.value(slot)) is not None and value.ndim == 1:
            sizes += value.tolist()
        elif _axis_measured(matcher, slot, found["x"]) == len(sizes):
            sizes.append(0)
        else:
            return None
    if reshape.attributes.get("allowzero"):
        return None
    shape = matcher.parsed.constant(np.array(sizes, np.int64))
    return [replace(reshape, inputs=[found["x"], shape])]


def _axis_measured(matcher: Matcher, slot: Slot, x: Slot) -> float | None:
    """Return the axis of `x` whose size is the one element of a value, if there is one."""
    pattern = ("Unsqueeze", ("Gather", ("Shape:shape", "x"), "axis"))
    for found in matcher.matches(pattern, slot, {"x": x}):
        if not any(found["shape"].attributes.values()):
            return matcher.number(found["axis"])
    return None


@rule(("BatchNormalization:norm", ("Conv:conv", "x", "w")))
def _folded_batch_norm(matcher: Matcher, found: Found) -> list[Node] | None:
    conv, norm = found["conv"], found["norm"]
    w, own_bias = matcher.value(found["w"]), [*filter(None, conv.inputs[2:])]
    vectors = [matcher.value(slot) for slot in norm.inputs[1:] + own_bias]
    if w is None or not w.ndim or any(x is None or x.shape != w.shape[:1] for x in vectors):
        return None
    if norm.attributes.get("training_mode") or not matcher.is_private(conv):
        return None
    scale, shift, mean, variance, *bias = (x.astype(np.float64) for x in vectors)
    factor = scale / np.sqrt(variance + norm.attributes["epsilon"])
    folded = w.astype(np.float64) * along(factor, 0, w.ndim), (sum(bias) - mean) * factor + shift
    slots = [matcher.parsed.constant(each.astype(w.dtype)) for each in folded]
    return [replace(conv, inputs=[found["x"], *slots])]


@rule(("Relu:clamp", ("Conv:conv",)), ("Clip:clamp", ("Conv:conv",)))
def _clamped_conv(matcher: Matcher, found: Found) -> list[Node] | None:
    conv, clamp = found["conv"], found["clamp"]
    slots = [*clamp.inputs[1:], ABSENT, ABSENT][:2]
    low, high = map(matcher.number, slots)
    if (low is None) != (slots[0] == ABSENT) or (high is None) != (slots[1] == ABSENT):
        return None
    if clamp.attributes or "bounds" in conv.attributes or not matcher.is_private(conv):
        return None
    if low is not None and high is not None and low > high:
        return None
    bounds = "relu" if clamp.op == "Relu" else (low, high)
    return [replace(conv, attributes=conv.attributes | {"bounds": bounds})]


@rule(*((f"{op}:conv",) for op in ("Conv", "ConvTranspose", "QLinearConv")))
def _filters_last(matcher: Matcher, found: Found) -> list[Node] | None:
    """Lay constant filters in memory as the kernels read them, keeping their shape."""
    conv = found["conv"]
    place = 3 if conv.op == "QLinearConv" else 1
    w = matcher.value(conv.inputs[place])
    if w is not None and w.ndim > 2:
        order = (*range(2, w.ndim), *((0, 1) if conv.op == "ConvTranspose" else (1, 0)))
        moved = np.ascontiguousarray(w.transpose(order)).transpose(np.argsort(order))
        matcher.parsed.constants[conv.inputs[place]] = moved
    return None


RULES = (
    _layer_norm,
    _affine_norm,
    _gelu,
    _tanh_gelu,
    _angle,
    _log_softmax,
    _attention,
    _linear,
    _constant_shape,
    _folded_batch_norm,
    _clamped_conv,
)
FILTERS_LAST = _filters_last
