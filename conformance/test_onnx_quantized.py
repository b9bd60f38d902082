"""ONNX's per-tensor 8-bit node cases, exactly, and ONNX Runtime's kernels, to one step."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import clarray as xp
from conformance.test_onnx import cases
from tests.support import assert_equal, random

FAMILIES = {np.dtype(np.uint8): xp.qasymm8, np.dtype(np.int8): xp.qasymm8_signed}


def per_tensor(*places):
    """Keep the cases whose inputs at `places` are single 8-bit zero points."""

    def keep(case):
        inputs = case.data_sets[0][0]
        points = [inputs[place] for place in places if place < len(inputs)]
        return bool(points) and all(
            getattr(point, "dtype", None) in FAMILIES and point.size == 1 for point in points
        )

    return keep


def dtype_of(scale, zero_point):
    return FAMILIES[zero_point.dtype](np.asarray(scale).item(), zero_point.item())


def coded(codes, scale, zero_point):
    return xp.asarray(codes).view(dtype_of(scale, zero_point))


def codes_of(x):
    return x.view(x.dtype.storage)


@cases("QuantizeLinear", keep=per_tensor(2))
def test_quantize(case):
    x, *parameters = case.inputs
    assert_equal(codes_of(xp.quantize(xp.asarray(x), dtype_of(*parameters))), case.expected)


@cases("DequantizeLinear", keep=per_tensor(2))
def test_dequantize(case):
    assert_equal(xp.dequantize(coded(*case.inputs)), case.expected)


@cases("QLinearMatMul")
def test_matmul(case):
    a, b, result = coded(*case.inputs[:3]), coded(*case.inputs[3:6]), dtype_of(*case.inputs[6:])
    assert_equal(codes_of(xp.matmul(a, b, out_dtype=result)), case.expected)


@cases("QLinearConv")
def test_conv(case):
    x, w, result = coded(*case.inputs[:3]), coded(*case.inputs[3:6]), dtype_of(*case.inputs[6:])
    window = case.window(x.shape[2:], w.shape[2:])
    actual = xp.conv2d(x, w, layout="NCHW", out_dtype=result, **window)
    assert_equal(codes_of(actual), case.expected)


@cases("MatMulInteger")
def test_matmul_integer(case):
    a, b, a_zero, b_zero = case.inputs
    assert_equal(coded(a, 1, a_zero) @ coded(b, 1, b_zero), case.expected.astype(np.float32))


@cases("ConvInteger")
def test_conv_integer(case):
    x, w, x_zero, *w_zeros = case.inputs
    window = case.window(x.shape[2:], w.shape[2:])
    # A zero point for each filter makes each filter a tensor of its own.
    for index, w_zero in enumerate(w_zeros[0] if w_zeros else np.zeros(len(w), w.dtype)):
        one = slice(index, index + 1)
        actual = xp.conv2d(coded(x, 1, x_zero), coded(w[one], 1, w_zero), layout="NCHW", **window)
        assert_equal(actual, case.expected[:, one].astype(np.float32))


def run_onnx_runtime(operator, inputs, **attributes):
    named = {f"input{index}": np.asarray(value) for index, value in enumerate(inputs)}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in named.items()
    ]
    node = helper.make_node(operator, list(named), ["y"], **attributes)
    graph = helper.make_graph(
        [node], operator, declared, [helper.make_empty_tensor_value_info("y")]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return session.run(None, named)[0]


def operand(shape, storage, scale, zero_point, seed):
    return random(shape, storage, seed), np.float32(scale), np.dtype(storage).type(zero_point)


def assert_within_one_step(actual, expected):
    assert (actual.shape, actual.dtype.storage) == (expected.shape, expected.dtype)
    assert len(np.unique(expected)) > 100
    difference = abs(np.asarray(codes_of(actual)).astype(int) - expected)
    assert difference.max() <= 1
    assert difference.mean() < 0.001


# ONNX Runtime's kernels for int8 weights saturate their sums on some x86 processors.
@pytest.mark.parametrize("per_channel", [False, True])
def test_matmul_agrees_with_onnx_runtime(per_channel):
    a, b = operand((64, 300), "uint8", 0.02, 120, 1), operand((300, 48), "uint8", 0.05, 131, 2)
    result = (np.float32(2.1), np.uint8(125))
    scales = np.linspace(0.5, 1.5, 48, dtype=np.float32) if per_channel else None
    theirs = (b[0], b[1] * scales, np.full(48, b[2])) if per_channel else b
    expected = run_onnx_runtime("QLinearMatMul", [*a, *theirs, *result])
    actual = xp.matmul(coded(*a), coded(*b), out_dtype=dtype_of(*result), channel_scales=scales)
    assert_within_one_step(actual, expected)


@pytest.mark.parametrize(("groups", "per_channel"), [(1, False), (2, True), (8, True)])
def test_conv3d_agrees_with_onnx_runtime(groups, per_channel):
    x = operand((2, 8, 7, 9, 10), "uint8", 0.02, 120, 1)
    w = operand((8, 8 // groups, 3, 2, 3), "uint8", 0.05, 131, 2)
    result, bias = (np.float32(1.3 / groups**0.5), np.uint8(125)), random(8, "int32") >> 17
    scales = np.linspace(0.5, 1.5, 8, dtype=np.float32) if per_channel else None
    theirs = (w[0], w[1] * scales, np.full(8, w[2])) if per_channel else w
    expected = run_onnx_runtime(
        "QLinearConv",
        [*x, *theirs, *result, bias],
        group=groups,
        strides=[1, 2, 1],
        dilations=[2, 1, 1],
        pads=[1, 0, 2, 2, 1, 0],
    )
    actual = xp.conv3d(
        coded(*x),
        coded(*w),
        bias,
        groups=groups,
        stride=(1, 2, 1),
        dilation=(2, 1, 1),
        padding=((1, 2), (0, 1), (2, 0)),
        layout="NCDHW",
        out_dtype=dtype_of(*result),
        channel_scales=scales,
    )
    assert_within_one_step(actual, expected)
