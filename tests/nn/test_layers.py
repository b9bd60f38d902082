"""The norms, the activations and rope, against their definitions in float64."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import clarray as xp
from tests.graph.support import start_afresh
from tests.nn import references
from tests.support import FLOATS, assert_close, assert_equal, pairs, random, shapes, wide

# Each new arrangement of a fused call is another program.
few = settings(max_examples=max(settings.default.max_examples // 4, 1))


def affine(data, shape, count):
    """Draw a weight and perhaps a bias, or neither, as host arrays and as clarray's."""
    drawn = [data.draw(pairs(shape)) for _ in range(data.draw(st.sampled_from([count, 0])))]
    return [each.host for each in drawn], [each.array for each in drawn]


@few
@given(data=st.data())
@pytest.mark.parametrize(("name", "count"), [("layer_norm", 2), ("rms_norm", 1)])
def test_norms_along_any_axes(name, count, data):
    x = data.draw(pairs(data.draw(shapes(1, 3, max_size=3000))))
    axes = data.draw(st.lists(st.integers(0, x.host.ndim - 1), min_size=1, unique=True))
    hosts, arrays = affine(data, [x.host.shape[axis] for axis in sorted(axes)], count)
    expected = getattr(references, name)(x.host, *hosts, axis=axes, eps=0.01)
    actual = getattr(xp.nn, name)(x.array, *arrays, axis=tuple(axes), eps=0.01)
    assert_close(actual, expected, "float32", ulps=16, scale=4)


@few
@given(data=st.data())
def test_group_norm(data):
    image = data.draw(shapes(0, 3, max_size=300))
    images, groups, each = (
        data.draw(st.sampled_from(x)) for x in ([2, 1, 0], [2, 1, 5], [3, 1, 8])
    )
    x = data.draw(pairs((images, groups * each, *image)))
    hosts, arrays = affine(data, [groups * each], 2)
    expected = references.group_norm(x.host, groups, *hosts, eps=0.01)
    if image and data.draw(st.booleans()):
        layout = "NC" + "DHW"[-len(image) :]
        actual = xp.nn.group_norm(x.array, groups, *arrays, eps=0.01, layout=layout)
    else:
        last = xp.nn.group_norm(xp.moveaxis(x.array, 1, -1), groups, *arrays, eps=0.01)
        actual = xp.moveaxis(last, -1, 1)
    assert_close(actual, expected, "float32", ulps=16, scale=4)


def test_narrow_floats_are_summed_widely_and_a_large_mean_costs_no_digits():
    x = (random((2, 6, 700)) * 4 + 1000).astype("float16")
    close = functools.partial(assert_close, dtype="float16", ulps=1, scale=0.1)
    close(xp.nn.layer_norm(x), references.layer_norm(x))
    close(xp.nn.rms_norm(x), references.rms_norm(x))
    close(xp.nn.group_norm(x, 2, layout="NCW"), references.group_norm(x, 2))


@pytest.mark.parametrize("layout", ["NCW", "NWC"])
def test_group_norm_of_long_channels_whose_first_pixels_mislead(layout):
    x = random((1, 6, 20_000)) + 100
    x[:, :, :1250] += 1000
    given = x if layout == "NCW" else x.mT.copy()
    actual = xp.nn.group_norm(given, 2, layout=layout)
    expected = references.group_norm(x, 2)
    assert_close(actual if layout == "NCW" else actual.mT, expected, "float32", ulps=256, scale=1)


@pytest.mark.parametrize("shape", [(2, 17, 5, 6), (2, 4, 5, 3, 6), (1, 17, 0, 6)])
def test_group_norm_of_many_lines_of_few_channels(shape):
    x, weight = random(shape) + np.arange(shape[-2], dtype="float32")[:, None], random(6, seed=1)
    expected = np.moveaxis(references.group_norm(np.moveaxis(x, -1, 1), 2, weight), 1, -1)
    assert_close(xp.nn.group_norm(x, 2, weight), expected, "float32", ulps=16, scale=4)


def test_a_norm_too_large_for_the_cache_with_rows_at_every_alignment():
    x = random((4200, 1001))
    assert_close(xp.nn.layer_norm(x), references.layer_norm(x), "float32", ulps=16, scale=4)


@pytest.mark.parametrize("shape", [(0, 6), (3, 0)])
def test_empty_axes(shape):
    x = np.zeros(shape, "float32")
    angles = x[:, : shape[1] // 2]
    for actual in (
        xp.nn.layer_norm(x),
        xp.nn.rms_norm(x),
        xp.nn.group_norm(x, 3),
        xp.nn.gelu(x),
        xp.nn.rope(x, angles, angles, interleaved=True),
    ):
        assert_equal(actual, x)


def test_a_layer_is_one_launch_at_once_with_the_same_bits_in_every_mode(device):
    x, weight = xp.asarray(random((40, 1000))), xp.asarray(random(1000, seed=1))
    for layer in (
        lambda x: xp.nn.layer_norm(x, weight, weight),
        lambda x: xp.nn.rms_norm(x, weight),
        lambda x: xp.nn.rope(x, weight[:500], weight[500:]),
    ):
        with xp.fusion(False):
            expected = np.asarray(layer(x))
        for run in (layer, xp.fuse(layer), xp.compile(layer)):
            with xp.profile() as ran:
                assert_equal(run(x), expected)
            assert len(ran.kernels) == 1


def test_a_compiled_norm_takes_in_its_neighbours():
    x = xp.asarray(random((40, 1000)))
    block = xp.compile(lambda x, eps: xp.nn.silu(xp.nn.rms_norm(x + x, eps=eps)))
    for eps in (1e-6, 0.5):
        with xp.profile() as ran:
            actual = block(x, eps)
        assert len(ran.kernels) == 1
        expected = references.silu(references.rms_norm(2 * np.asarray(x), eps=eps))
        assert_close(actual, expected, "float32", ulps=16)


def test_a_norm_that_comes_fused_is_not_fused_again(monkeypatch):
    start_afresh(monkeypatch, is_hot=True)
    x = random((1, 48, 48, 48, 16))
    expected = np.moveaxis(references.group_norm(np.moveaxis(wide(x), -1, 1), 16), 1, -1)
    assert_close(xp.nn.relu(xp.nn.group_norm(x, 16)), expected.clip(0), "float32", scale=1)


def test_a_norm_of_ever_new_sizes():
    for rows in range(40, 60):
        x = random((rows, 1000))
        assert_close(xp.nn.rms_norm(x), references.rms_norm(x), "float32")


@pytest.mark.parametrize("dtype", FLOATS)
def test_activations(dtype):
    x = np.concatenate([np.linspace(-9, 9, 1001), [1e-4, -1e-4, 6e4, -6e4, np.nan]]).astype(dtype)
    for actual, expected, ulps in (
        # SciPy's own ndtr loses digits of float64 in the tail.
        (xp.nn.gelu(x), references.gelu(wide(x)), 128 if dtype == "float64" else 8),
        # The error of the exponent is magnified in the far tail.
        (xp.nn.gelu(x, approximate=True), references.gelu(wide(x), True), 128),
        (xp.nn.silu(x), references.silu(wide(x)), 4),
        (xp.nn.sigmoid(x), special.expit(wide(x)), 4),
        (xp.nn.leaky_relu(x, 0.3), references.leaky_relu(wide(x), 0.3), 1),
        (xp.nn.relu(x), np.maximum(x, 0), 0),
    ):
        assert_close(actual, expected, dtype, ulps=min(ulps, 1) if dtype == "float16" else ulps)


def test_activations_at_the_infinities():
    x = np.array([-np.inf, np.inf], "float32")
    for actual in (xp.nn.gelu(x), xp.nn.gelu(x, approximate=True), xp.nn.silu(x)):
        assert_equal(actual, np.maximum(x, 0))


def test_integers_and_quantized_values():
    values, dtype = np.array([[-2, 0, 3, 1]], "int8"), xp.qasymm8(0.5, 100)
    codes = xp.asarray(values).astype(dtype)
    assert_equal(xp.nn.relu(values), np.maximum(values, 0))
    assert (xp.nn.relu(codes).dtype, xp.nn.relu(codes).tolist()) == (dtype, [[0, 0, 3, 1]])
    for x, result in ((values, xp.asarray(1.0).dtype), (codes, "float32")):
        assert_close(xp.nn.silu(x), references.silu(values / 1), result)
        assert_close(xp.nn.layer_norm(x), references.layer_norm(values), result)
        assert_close(xp.nn.attention(x, x, x), values / 1, result)


@few
@given(data=st.data())
def test_rope(data):
    leading = data.draw(shapes(0, 3, max_size=200))
    count, rest = data.draw(st.sampled_from([3, 16, 1, 0])), data.draw(st.sampled_from([0, 3]))
    x = data.draw(pairs((*leading, 2 * count + rest)))
    kept = [data.draw(st.sampled_from([size, 1])) for size in leading[1:]]
    cos, sin = (data.draw(pairs((*kept, count))) for _ in range(2))
    interleaved = data.draw(st.booleans())
    actual = xp.nn.rope(x.array, cos.array, sin.array, interleaved=interleaved)
    expected = references.rope(x.host, cos.host, sin.host, interleaved)
    assert_close(actual, expected, "float32", scale=8)


def test_rope_keeps_a_narrow_dtype_beside_wide_angles():
    x, angles = random((3, 5, 16), "float16"), random((5, 8))
    cos, sin = np.cos(angles), np.sin(angles)
    assert_close(xp.nn.rope(x, cos, sin), references.rope(x, cos, sin), "float16", 1, 0.01)


X = np.zeros((2, 3, 4), "float32")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.nn.layer_norm(X, X[0, :, 0]), ValueError, r"weight must have shape \(4,\)"),
        (lambda: xp.nn.layer_norm(X, bias=X[0]), ValueError, r"bias must .* not \(3, 4\)"),
        (lambda: xp.nn.layer_norm(X, axis=3), ValueError, "layer_norm: axis"),
        (lambda: xp.nn.rms_norm(X, eps=-1), ValueError, "rms_norm: eps must not be negative"),
        (lambda: xp.nn.rms_norm(X + 1j), TypeError, "rms_norm: x must be real"),
        (lambda: xp.nn.group_norm(X, 3), ValueError, "groups=3 must divide the 4 channels"),
        (lambda: xp.nn.group_norm(X, 0), ValueError, "groups=0 must divide"),
        (lambda: xp.nn.group_norm(X, 2.0), TypeError, "groups must be an integer"),
        (lambda: xp.nn.group_norm(X, 2, layout="NCHW"), ValueError, "group_norm: layout"),
        (lambda: xp.nn.group_norm(X, 1, X[0, 0], layout="NCW"), ValueError, r"weight .* \(3,\)"),
        (lambda: xp.nn.group_norm(X[0, 0], 1), ValueError, "group_norm: needs a batch axis"),
        (lambda: xp.nn.gelu(X, approximate="none"), TypeError, "approximate must be True or"),
        (lambda: xp.nn.relu(X + 1j), TypeError, "relu: x must be real"),
        (lambda: xp.nn.leaky_relu(X, np.nan), ValueError, "negative_slope must be finite"),
        (lambda: xp.nn.rope(X, X, X), ValueError, r"rope: .* cos \(2, 3, 4\)"),
        (lambda: xp.nn.rope(X, X[:, 0, :2], X[:, 0, :2]), ValueError, r"rope: .* cos \(2, 2\)"),
        (lambda: xp.nn.rope(X, X[..., :2], X[..., :1]), ValueError, r"sin \(2, 3, 1\)"),
        (lambda: xp.nn.rope(X, 1, 0), ValueError, r"rope: .* cos \(\)"),
    ],
)
def test_wrong_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
