"""ONNX's own node cases, at ONNX's own tolerances, for the operators that clarray shares."""

import importlib

import numpy as np
import onnxruntime
import pytest
from onnx.backend.test.case import node as node_cases
from onnx.helper import get_attribute_value

import clarray as xp
from tests.device_needs import as_held

pytestmark = pytest.mark.usefixtures("device")

CHANNELS_FIRST = {3: "NCW", 4: "NCHW", 5: "NCDHW"}
# In onnx 1.24 this case counts what overhangs the padding, unlike 1.23, PyTorch and ONNX Runtime.
COUNTS_OVERHANG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def cases(*operators, keep=lambda case: True):
    """Parametrize a test with the one-node cases of `operators` that pass `keep`.

    Importing an operator's module registers its cases. `collect_testcases` would import them all
    and compute the expected results of every operator that ONNX has.
    """
    parameters = []
    for operator in operators:
        importlib.import_module(f"{node_cases.__name__}.{operator.lower()}")
        found = [
            case
            for case in node_cases._NodeTestCases
            if [node.op_type for node in case.model.graph.node] == [operator] and keep(case)
        ]
        assert found, f"ONNX has no case for {operator}"
        parameters += [pytest.param(Case(case), id=case.name) for case in found]
    return pytest.mark.parametrize("case", parameters)


class Case:
    def __init__(self, case):
        (node,) = case.model.graph.node
        ((self.inputs, outputs),) = case.data_sets
        self.name, self.model, self.operator = case.name, case.model, node.op_type
        self.attributes = {item.name: get_attribute_value(item) for item in node.attribute}
        self.expected = outputs[0]  # MaxPool's optional second output has no counterpart.
        self.tolerances = {"rtol": case.rtol, "atol": case.atol}

    def arrays(self):
        return [xp.asarray(array) for array in self.inputs]

    def check(self, result):
        np.testing.assert_allclose(
            np.asarray(result), as_held(self.expected), strict=True, **self.tolerances
        )

    def window(self, size, kernel):
        """Return the stride, padding and dilation as clarray's keyword arguments."""
        rank = len(size)
        strides = self.attributes.get("strides", [1] * rank)
        dilations = self.attributes.get("dilations", [1] * rank)
        pads = self.attributes.get("pads", [0] * 2 * rank)
        padding = list(zip(pads[:rank], pads[rank:], strict=True))
        automatic = self.attributes.get("auto_pad")
        if automatic in (b"SAME_UPPER", b"SAME_LOWER"):
            padding = []
            for length, taps, stride, dilation in zip(
                size, kernel, strides, dilations, strict=True
            ):
                last_start = (length - 1) // stride * stride
                total = max(0, last_start + dilation * (taps - 1) + 1 - length)
                before = total // 2 if automatic == b"SAME_UPPER" else total - total // 2
                padding.append((before, total - before))
        return {"stride": tuple(strides), "padding": tuple(padding), "dilation": tuple(dilations)}


@cases("Softmax", "LogSoftmax")
def test_softmax(case):
    function = xp.softmax if case.operator == "Softmax" else xp.log_softmax
    case.check(function(*case.arrays(), axis=case.attributes.get("axis", -1)))


@cases("ArgMax", "ArgMin")
def test_argmax(case):
    function = xp.argmax if case.operator == "ArgMax" else xp.argmin
    (x,) = case.arrays()
    axis = case.attributes.get("axis", 0) % x.ndim
    keepdims = bool(case.attributes.get("keepdims", 1))
    if case.attributes.get("select_last_index"):
        backwards = x[(slice(None),) * axis + (slice(None, None, -1),)]
        case.check(x.shape[axis] - 1 - function(backwards, axis=axis, keepdims=keepdims))
    else:
        case.check(function(x, axis=axis, keepdims=keepdims))


@cases("Gemm")
def test_gemm(case):
    a, b, *bias = case.arrays()
    if case.attributes.get("transA"):
        a = xp.permute_dims(a, (*range(a.ndim - 2), a.ndim - 1, a.ndim - 2))
    if case.attributes.get("transB"):
        b = b.T
    # Without a bias, beta is 0 and c must not be read.
    c = bias[0] if bias else xp.asarray(np.array(np.nan, case.expected.dtype))
    beta = case.attributes.get("beta", 1.0) if bias else 0.0
    case.check(xp.addmm(c, a, b, beta=beta, alpha=case.attributes.get("alpha", 1.0)))


@cases("MatMul")
def test_matmul(case):
    case.check(xp.matmul(*case.arrays()))


@cases("Col2Im")
def test_col2im(case):
    size, kernel = (tuple(array.tolist()) for array in case.inputs[1:])
    case.check(xp.col2im(xp.asarray(case.inputs[0]), size, kernel, **case.window(size, kernel)))


@cases("Conv")
def test_conv(case):
    x, w, *bias = case.arrays()
    convolve = {3: xp.conv1d, 4: xp.conv2d, 5: xp.conv3d}[x.ndim]
    window = case.window(x.shape[2:], w.shape[2:])
    groups = case.attributes.get("group", 1)
    case.check(convolve(x, w, *bias, groups=groups, layout=CHANNELS_FIRST[x.ndim], **window))


@cases("Conv")
def test_conv_as_channels_last_conv3d(case):
    x, w, *bias = case.arrays()
    missing = 5 - x.ndim
    window = case.window(x.shape[2:], w.shape[2:])
    x, w = (array[(slice(None), slice(None), *[None] * missing)] for array in (x, w))
    result = xp.conv3d(
        xp.permute_dims(x, (0, 2, 3, 4, 1)),
        xp.permute_dims(w, (2, 3, 4, 1, 0)),
        *bias,
        stride=(1,) * missing + window["stride"],
        padding=((0, 0),) * missing + window["padding"],
        dilation=(1,) * missing + window["dilation"],
        groups=case.attributes.get("group", 1),
    )
    case.check(xp.permute_dims(result, (0, 4, 1, 2, 3))[(slice(None), slice(None), *[0] * missing)])


@cases("MaxPool", "AveragePool")
def test_pool(case):
    (x,) = case.arrays()
    kernel = tuple(case.attributes["kernel_shape"])
    if case.name == COUNTS_OVERHANG:
        session = onnxruntime.InferenceSession(case.model.SerializeToString())
        (case.expected,) = session.run(None, {"x": case.inputs[0]})
    options = {
        **case.window(x.shape[2:], kernel),
        "rounding": "ceil_mode" if case.attributes.get("ceil_mode") else "floor",
        "layout": CHANNELS_FIRST[x.ndim],
    }
    if case.operator == "MaxPool":
        case.check(xp.max_pool(x, kernel, **options))
    else:
        count_padding = bool(case.attributes.get("count_include_pad"))
        case.check(xp.avg_pool(x, kernel, count_padding=count_padding, **options))
