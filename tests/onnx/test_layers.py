"""The layers that are found at load, and ONNX Runtime's own operators, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

import clarray as xp
from tests.onnx.support import check, codes, expected, model_of, normal

F = np.float32


def test_an_encoder_layer_as_pytorch_exports_it():
    graph = """(float[1, n, 8] x, float[1, 1, n] mask) => (float[1, n, 8] y) {
        product = MatMul(x, w)
        q = Add(b, product)
        keys = Transpose <perm = [0, 2, 1]> (x)
        scores = MatMul(q, keys)
        scaled = Div(scores, two)
        masked = Add(scaled, mask)
        weights = Softmax <axis = -1> (masked)
        h = MatMul(weights, x)
        ratio = Div(h, root)
        curve = Erf(ratio)
        gate = Add(curve, one)
        gated = Mul(h, gate)
        g = Mul(gated, half)
        mean = ReduceMean <axes = [-1]> (g)
        centred = Sub(g, mean)
        squares = Pow(centred, two)
        variance = ReduceMean <axes = [-1]> (squares)
        padded = Add(variance, half)
        spread = Sqrt(padded)
        unit = Div(centred, spread)
        stretched = Mul(unit, b)
        y = Add(stretched, b)
    }"""
    numbers = {"one": F(1), "two": F(2), "half": F(0.5), "w": normal(8, 8), "b": normal(8)}
    feeds = {"x": normal(1, 5, 8), "mask": normal(1, 1, 5)}
    ops = check(model_of(graph, 13, root=F(2**0.5), **numbers), runs=3, **feeds)
    assert ops == ["Linear", "Transpose", "Attention", "Gelu", "LayerNorm"]
    model, builds = xp.onnx.load(model_of(graph, 13, root=F(2**0.5), **numbers)), []
    for length in (40, 41, 47, 64):
        with xp.fusion(False):
            model(normal(1, length, 8), normal(1, 1, length))["y"].get()
        builds.append(xp.cache_info().builds)
    assert builds[0] == builds[-1]
    # Other numbers and other axes make other functions.
    other = graph.replace("Softmax <axis = -1>", "Softmax <axis = 1>").replace(
        "[-1]> (g)", "[1]> (g)"
    )
    assert {"Erf", "Sqrt"} <= {*check(model_of(other, 11, root=F(1.42), **numbers), **feeds)}


@pytest.mark.parametrize("also", ["", ", float[2, 4, 4] weights"])
def test_attention_as_pytorch_exports_it_with_projections_and_a_guard(also):
    graph = f"""(float[4, 8] x, float[4, 4] mask) => (float[2, 4, 2] y{also}) {{
        q0 = MatMul(x, wq)
        q1 = Add(q0, b)
        k1 = MatMul(x, wk)
        v0 = MatMul(x, wv)
        v1 = Add(c, v0)
        q2 = Reshape(q1, heads)
        k2 = Reshape(k1, heads)
        v2 = Reshape(v1, heads)
        q = Transpose <perm = [1, 0, 2]> (q2)
        keys = Transpose <perm = [1, 2, 0]> (k2)
        v = Transpose <perm = [1, 0, 2]> (v2)
        scores = MatMul(q, keys)
        masked = Add(scores, mask)
        weights = Softmax(masked)
        is_blind = IsNaN(weights)
        guarded = Where(is_blind, zero, weights)
        y = MatMul(guarded, v)
    }}"""
    numbers = {"wq": normal(8, 8), "wk": normal(8, 8, seed=1) / 8, "wv": normal(8, 4)}
    numbers |= {"b": normal(8), "c": normal(4), "zero": F(0), "heads": np.array([4, 2, -1])}
    mask = np.triu(np.full((4, 4), -np.inf, F))
    ops = check(model_of(graph, **numbers), x=normal(4, 8), mask=mask)
    assert ops[:3] == ["Linear", "Split", "Reshape"]
    assert ("Attention" in ops) != ("Softmax" in ops) == bool(also)


def test_the_guard_gives_zeros_where_heads_share_their_keys():
    graph = """(float[2, 4, 3] q, float[1, 3, 4] keys, float[1, 4, 3] v, float[4, 4] mask)
    => (float[2, 4, 3] y) {
        scores = MatMul(q, keys)
        masked = Add(scores, mask)
        weights = Softmax(masked)
        is_blind = IsNaN(weights)
        guarded = Where(is_blind, zero, weights)
        y = MatMul(guarded, v)
    }"""
    feeds = {"q": normal(2, 4, 3), "keys": normal(1, 3, 4), "v": normal(1, 4, 3, seed=1)}
    mask = np.triu(np.full((4, 4), -np.inf, F))
    assert check(model_of(graph, zero=F(0)), mask=mask, **feeds) == ["Attention"]


@pytest.mark.parametrize(
    ("outputs", "ops"),
    [("", ["Conv"]), (", float[1, 4, 3, 3] c", ["Conv", "BatchNormalization", "Relu"])],
)
def test_a_batch_norm_is_folded_unless_the_convolution_has_other_uses(outputs, ops):
    graph = f"""(float[1, 3, 6, 6] x) => (float[1, 4, 3, 3] y{outputs}) {{
        c = Conv <strides = [2, 2], auto_pad = "SAME_LOWER"> (x, w, a)
        n = BatchNormalization(c, a, b, a, v)
        y = Relu(n)
    }}"""
    weights = {"w": normal(4, 3, 3, 3), "a": normal(4), "b": normal(4, seed=1), "v": normal(4) ** 2}
    assert check(model_of(graph, **weights), x=normal(1, 3, 6, 6)) == ops


ATAN2 = """
    ratio = Div(y, x)
    slope = Atan(ratio)
    above = Greater(y, zero)
    left = Less(x, zero)
    more = Add(slope, pi)
    less = Sub(slope, pi)
    turned = Where(above, more, less)
    angle = Where(left, turned, slope)
"""


def test_an_exported_atan2_has_no_nan_at_the_origin():
    graph = f"(float[4] y, float[4] x) => (float[4] angle) {{ {ATAN2} }}"
    model = xp.onnx.load(model_of(graph, zero=F(0), pi=F(np.pi)))
    angles = model([0, 0, 1, -1], [-0.0, -1, -1, 1])["angle"].get()
    np.testing.assert_allclose(angles, np.pi * np.array([0, -1, 0.75, -0.25]), 1e-6)


def test_the_phase_of_a_negative_real_bin_is_numpys():
    graph = f"""(float[1, 4, 1] signal) => (float[1, 3, 1] angle) {{
        bins = DFT <onesided = 1> (signal)
        x, y = Split <axis = 2, num_outputs = 2> (bins)
        {ATAN2}
    }}"""
    model, signal = xp.onnx.load(model_of(graph, zero=F(0), pi=F(np.pi))), F([-3, 1, -2, 0])
    angles = model(signal.reshape(1, 4, 1))["angle"].get().ravel()
    np.testing.assert_allclose(angles, np.angle(np.fft.rfft(signal)), 1e-6)


def test_operators_between_quantize_and_dequantize_run_on_codes():
    graph = """(uint8[1, 4, 6, 6] x) => (uint8[1, 4, 3, 3] p, float[1, 5] y) {
        xf = DequantizeLinear(x, s, z)
        wf = DequantizeLinear <axis = 0> (w, ws, wz)
        bf = DequantizeLinear <axis = 0> (b, bs)
        cf = Conv <pads = [1, 1, 1, 1]> (xf, wf, bf)
        c = QuantizeLinear(cf, t, z)
        cd = DequantizeLinear(c, t, z)
        af = Add(cd, xf)
        a = QuantizeLinear(af, t, z)
        ad = DequantizeLinear(a, t, z)
        pf = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (ad)
        p = QuantizeLinear(pf, t, z)
        pd = DequantizeLinear(p, t, z)
        ff = Flatten(pd)
        f = QuantizeLinear(ff, t, z)
        fd = DequantizeLinear(f, t, z)
        gf = DequantizeLinear(g, s, gz)
        y = Gemm <transB = 1> (fd, gf, h)
    }"""
    # Scales that are powers of 2 leave no rounding in the floats to disagree about.
    ws = np.array([1, 2, 4, 1], F) / 256
    constants = {"s": F(1 / 32), "t": F(1 / 8), "z": np.uint8(120), "ws": ws, "bs": ws / 32}
    constants |= {"w": codes(np.int8, 4, 4, 3, 3), "wz": np.zeros(4, np.int8), "gz": np.int8(3)}
    constants |= {"b": 50 * codes(np.int32, 4), "g": codes(np.int8, 5, 36), "h": normal(5)}
    ops = check(model_of(graph, **constants), x=codes(np.uint8, 1, 4, 6, 6))
    assert ops == ["QLinearConv", "QLinearAdd", "MaxPool", "Flatten", "QGemm"]


def test_a_dynamically_quantized_product():
    graph = """(float[3, 16] x) => (float[3, 5] y, uint8[3, 16] a, float s, uint8 z) {
        a, s, z = DynamicQuantizeLinear(x)
        sums = MatMulInteger(a, w, z, wz)
        floats = Cast <to = 1> (sums)
        y = Mul(floats, s)
    }"""
    model = model_of(graph, w=codes(np.int8, 16, 5), wz=np.int8(2))
    for x in (normal(3, 16), abs(normal(3, 16)), np.zeros((3, 16), F)):
        assert check(model, atol=0, x=x) == ["DynamicQuantizeLinear", "DynamicLinear"]


@pytest.mark.parametrize("rows", [2, 0])
def test_dynamic_quantization_of_long_rows(rows):
    graph = """(float[n, 70] x) => (uint8[n, 70] a, float s, uint8 z) {
        a, s, z = DynamicQuantizeLinear(x)
    }"""
    check(model_of(graph), atol=0, runs=3, x=normal(rows, 70))


def test_dynamic_quantization_rounds_ties_to_even_before_the_zero_point():
    graph = "(float[8] x) => (uint8[8] a, float s, uint8 z) { a, s, z = DynamicQuantizeLinear(x) }"
    codes, *_ = xp.onnx.load(model_of(graph))([-3, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 252]).values()
    assert codes.tolist() == [0, 1, 1, 3, 3, 5, 5, 255]


def test_dynamically_quantized_projections_are_one_product():
    graph = """(float[3, 16] x) => (float[15] q, float[12] k) {
        a, s, z = DynamicQuantizeLinear(x)
        sums = MatMulInteger(a, wq, z)
        floats = Cast <to = 1> (sums)
        scales = Mul(sq, s)
        scaled = Mul(floats, scales)
        q1 = Add(b, scaled)
        k1 = com.microsoft.MatMulIntegerToFloat(a, wk, s, sk, z)
        q = Reshape(q1, flat)
        k = Reshape(k1, flat)
    }"""
    numbers = {"wq": codes(np.int8, 16, 5), "wk": codes(np.int8, 16, 4), "flat": np.array([-1])}
    numbers |= {"sq": abs(normal(5)) / 64, "sk": F(0.01), "b": normal(5)}
    ops = check(model_of(graph, **numbers), x=normal(3, 16))
    assert ops == ["DynamicQuantizeLinear", "DynamicLinear", "Split", "Reshape", "Reshape"]


def test_integer_convolutions_are_exact_beyond_float32():
    graph = "(uint8[1, 600, 3] x) => (int32[1, 2, 2] y) { y = ConvInteger(x, w, z) }"
    model = model_of(graph, w=codes(np.uint8, 2, 600, 2) | 128, z=np.uint8(1))
    x = codes(np.uint8, 1, 600, 3) | 128
    np.testing.assert_array_equal(xp.onnx.load(model)(x)["y"].get(), expected(model, {"x": x})[0])


def microsoft(call, outputs=1, **values):
    """Compare one operator. `x` is fed, and the other values are constants."""
    names, x = [f"y{at}" for at in range(outputs)], values.pop("x")
    model = model_of(
        f"(x) => ({', '.join(names)}) {{ {', '.join(names)} = com.microsoft.{call} }}", **values
    )
    code = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x", code, x.shape))
    check(model, atol=1 if x.dtype == np.uint8 else 1e-4, x=x)


X, VECTOR = normal(2, 3, 32), normal(32)
PAST, ANGLES = normal(2, 2, 4, 16), {"cos": np.cos(normal(9, 8)), "sin": np.sin(normal(9, 8))}
GROUPED = "num_heads = 4, kv_num_heads = 2, do_rotary = 1"
CODES = {"x": codes(np.uint8, 1, 2, 4, 4), "s": F(0.02), "z": np.uint8(100), "t": F(0.01)}
PRODUCT = {"w": codes(np.int8, 32, 5), "s": abs(normal(5)) / 64, "z": codes(np.int8, 5) // 8}
BLOCKS = {"x": normal(3, 40), "w": codes(np.uint8, 5, 3, 8), "s": normal(5, 3) / 8}


@pytest.mark.parametrize(
    ("call", "outputs", "values"),
    [
        ("BiasGelu(x, b)", 1, {"x": X, "b": VECTOR}),
        ("FastGelu(x, b)", 1, {"x": X, "b": VECTOR}),
        ("QuickGelu(x)", 1, {"x": X}),
        ("FusedMatMul <alpha = 0.5, transB = 1> (x, x)", 1, {"x": X}),
        ("SkipLayerNormalization(x, x, b, b, b)", 1, {"x": X, "b": VECTOR}),
        ("SkipSimplifiedLayerNormalization(x, x, b)", 1, {"x": X, "b": VECTOR}),
        (
            "EmbedLayerNormalization(x, x, w, w, w, b, b, x)",
            2,
            {"x": np.array([[1, 1, 0]], np.int32), "w": normal(4, 32), "b": VECTOR},
        ),
        (
            "Attention <num_heads = 2> (x, w, b, n)",
            1,
            {"x": X, "w": normal(32, 96) / 8, "b": normal(96), "n": np.array([3, 2], np.int32)},
        ),
        (
            "MultiHeadAttention <num_heads = 2> (x, x, x, b, m)",
            1,
            {"x": X, "b": normal(96), "m": np.array([[1, 0, 1], [1, 1, 0]], np.int32)},
        ),
        (
            "MultiHeadAttention <num_heads = 2, unidirectional = 1> (x, x, x, , , , p, p)",
            3,
            {"x": X, "p": PAST},
        ),
        (
            f"GroupQueryAttention <{GROUPED}> (x, k, k, p, p, n, t, cos, sin)",
            3,
            {
                "x": normal(1, 3, 64),
                "k": X[:1],
                "p": PAST[:1],
                "n": np.array([6], np.int32),
                "t": np.int32(7),
            }
            | ANGLES,
        ),
        ("RotaryEmbedding(x, at, cos, sin)", 1, {"x": X, "at": np.array([2])} | ANGLES),
        ("DynamicQuantizeMatMul(x, w, s, z, s)", 1, {"x": X} | PRODUCT),
        ("DynamicQuantizeMatMul(x, w, s, , s)", 1, {"x": X} | PRODUCT),
        ("MatMulNBits <K = 40, N = 5, bits = 4, block_size = 16> (x, w, s)", 1, BLOCKS),
        (
            "MatMulNBits <K = 40, N = 5, bits = 4, block_size = 16> (x, w, s, z, , b)",
            1,
            BLOCKS | {"z": codes(np.uint8, 5, 2), "b": normal(5)},
        ),
        ("QLinearMul(x, s, z, x, s, z, t, z)", 1, CODES),
        ("QLinearSigmoid(x, s, z, t, z)", 1, CODES),
        ("QLinearLeakyRelu <alpha = 0.1> (x, s, z, t, z)", 1, CODES),
        ("QLinearGlobalAveragePool(x, s, z, t, z)", 1, CODES),
        ("QLinearAveragePool <kernel_shape = [2, 2]> (x, s, z, t, z)", 1, CODES),
        ("QLinearConcat <axis = 1> (t, z, x, s, z, x, t, z)", 1, CODES),
        (
            "QLinearSoftmax <opset = 13> (x, s, z, t, z)",
            1,
            CODES | {"t": F(1 / 256), "z": np.uint8(0)},
        ),
    ],
    ids=lambda value: value.split("(")[0].split()[0] if isinstance(value, str) else "",
)
def test_onnx_runtimes_operators(call, outputs, values):
    microsoft(call, outputs, **values)
