"""The layers against PyTorch's in float64, over random shapes and views, where it is installed."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import as_held
from tests.nn.test_upsampling import TRANSPOSED, channels_first
from tests.support import assert_close, assert_equal, pairs, shapes

torch = pytest.importorskip("torch")
F = torch.nn.functional


def drawn(data, *wanted, dtype="float64"):
    """Return clarray's arrays of these shapes, and tensors with the same values."""
    both = [data.draw(pairs(shape, dtype)) for shape in wanted]
    return [x.array for x in both], [torch.tensor(x.host.copy()) for x in both]


def among(data, *choices):
    return data.draw(st.sampled_from(choices))


def agree(actual, expected):
    assert_close(actual, expected.numpy(), "float64", ulps=256, scale=4)


@given(data=st.data())
def test_attention(device, data):
    batch, key_heads, members = among(data, 2, 1, 0), among(data, 1, 3), among(data, 1, 2)
    queries, keys = among(data, 1, 3, 20, 70, 0), among(data, 1, 3, 65, 200, 0)
    width, value_width = among(data, 5, 19), among(data, 3, 70)
    cache = (batch, key_heads, keys)
    asked = (batch, key_heads * members, queries, width)
    ours, theirs = drawn(data, asked, (*cache, width), (*cache, value_width))
    if among(data, False, True):
        (mask,), (their_mask,) = drawn(data, (queries, keys), dtype=among(data, "bool", "float64"))
        actual = xp.nn.attention(*ours, mask=mask)
    else:
        their_mask = torch.ones(queries, keys, dtype=bool).tril(keys - queries)
        actual = xp.nn.attention(*ours, causal=True)
    agree(actual, F.scaled_dot_product_attention(*theirs, their_mask, enable_gqa=True))


@given(data=st.data())
def test_norms_and_activations(data):
    shape = data.draw(shapes(2, 4, min_side=2, max_size=2000))
    count = among(data, 1, 2)
    ours, theirs = drawn(data, shape, shape[-count:], shape[-count:])
    axes, sides = tuple(range(-count, 0)), shape[-count:]
    agree(xp.nn.layer_norm(*ours, axis=axes), F.layer_norm(theirs[0], sides, *theirs[1:]))
    agree(xp.nn.rms_norm(*ours[:2], axis=axes), F.rms_norm(theirs[0], sides, theirs[1], 1e-6))
    for name in ("gelu", "silu", "sigmoid", "relu", "leaky_relu"):
        agree(getattr(xp.nn, name)(ours[0]), getattr(F, name)(theirs[0]))
    agree(xp.nn.gelu(ours[0], approximate=True), F.gelu(theirs[0], approximate="tanh"))


@given(data=st.data())
def test_group_norm(data):
    image, groups = data.draw(shapes(1, 3, min_side=2, max_size=300)), among(data, 1, 2, 6)
    ours, theirs = drawn(data, (2, 6, *image), (6,), (6,))
    actual = xp.nn.group_norm(
        ours[0], groups, *ours[1:], eps=0.1, layout=channels_first(len(image))
    )
    agree(actual, F.group_norm(theirs[0], groups, *theirs[1:], eps=0.1))


@given(data=st.data())
def test_conv_transpose(data):
    rank, groups = among(data, 1, 2, 3), among(data, 1, 2)
    image, kernel, stride, padding, dilation = (
        [among(data, *choices) for _ in range(rank)]
        for choices in ((4, 5), (1, 2, 3, 4), (1, 2, 3), (0, 1), (1, 2))
    )
    extra = [data.draw(st.integers(0, step - 1)) for step in stride]
    ours, theirs = drawn(data, (2, 3 * groups, *image), (3 * groups, 5, *kernel), (5 * groups,))
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    actual = TRANSPOSED[rank](*ours, output_padding=extra, layout=channels_first(rank), **options)
    agree(actual, getattr(F, f"conv_transpose{rank}d")(*theirs, output_padding=extra, **options))


@given(data=st.data())
def test_resize(data):
    rank, mode = among(data, 2, 1, 3), among(data, "cubic", "linear", "nearest")
    assume(mode != "cubic" or rank == 2)
    image, size = ([data.draw(st.integers(1, 12)) for _ in range(rank)] for _ in range(2))
    (x,), (tensor,) = drawn(data, (2, 3, *image))
    corners = None if mode == "nearest" else among(data, False, True)
    named = mode if mode == "nearest" else ("", "bi", "tri")[rank - 1] + mode
    actual = xp.nn.resize(x, size, mode=mode, align_corners=corners, layout=channels_first(rank))
    agree(actual, F.interpolate(tensor, size, mode=named, align_corners=corners))


@given(data=st.data())
def test_top_k(device, data):
    (x,), (tensor,) = drawn(data, data.draw(shapes(1, 3, max_size=3000)))
    axis, largest = data.draw(st.integers(0, x.ndim - 1)), among(data, True, False)
    k = data.draw(st.integers(0, x.shape[axis]))
    values, indices = xp.nn.top_k(x, k, axis=axis, largest=largest)
    assert_equal(values, tensor.topk(k, axis, largest).values.numpy())
    assert_equal(values, np.take_along_axis(tensor.numpy(), indices.get(), axis))


@given(data=st.data())
def test_grid_sample(data):
    mode = among(data, "nearest", "linear", "cubic")
    padding, aligns = among(data, "zeros", "border", "reflection"), among(data, False, True)
    (x,), (their_x,) = drawn(data, (2, 3, among(data, 1, 4), 5))
    grid = as_held(np.random.default_rng(0).normal(size=(2, 6, 7, 2)))
    options = {"mode": mode, "padding": padding, "align_corners": aligns, "layout": "NCHW"}
    theirs = mode if mode == "nearest" else f"bi{mode}"
    expected = F.grid_sample(their_x, torch.tensor(grid), theirs, padding, aligns)
    agree(xp.nn.grid_sample(x, grid, **options), expected)


@pytest.mark.parametrize("name", ["rnn", "gru", "lstm"])
def test_recurrent_layers_take_pytorchs_weights(name):
    torch.manual_seed(0)
    layer, x = getattr(torch.nn, name.upper())(3, 5).double(), torch.randn(4, 2, 3).double()
    w, r, *biases = (each.detach().numpy() for each in layer.parameters())
    outputs, _ = getattr(xp.nn, name)(
        x.numpy(), w, r, *(biases if name == "gru" else [sum(biases)])
    )
    agree(outputs, layer(x)[0].detach())
