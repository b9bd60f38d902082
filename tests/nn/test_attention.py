"""attention, against its definition in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from clarray._kernels.attention.attention import plan_attention
from tests.device_needs import held
from tests.nn import references
from tests.support import assert_close, assert_equal, pairs, random


def check(q, k, v, dtype="float32", **options):
    on_device = {n: xp.asarray(x) if isinstance(x, np.ndarray) else x for n, x in options.items()}
    actual = xp.nn.attention(*map(xp.asarray, (q, k, v)), **on_device)
    assert_near(actual, references.attention(q, k, v, **options), dtype)


def assert_near(actual, expected, dtype):
    is_narrow = np.dtype(dtype).itemsize == 2
    assert_close(
        actual, expected, dtype, ulps=1 if is_narrow else 16, scale=0.01 if is_narrow else 1
    )


def operands(heads, key_heads, queries, keys, width, value_width, dtype="float32", batch=(2,)):
    shapes = (heads, queries, width), (key_heads, keys, width), (key_heads, keys, value_width)
    return [random((*batch, *shape), dtype, seed) for seed, shape in enumerate(shapes)]


@given(data=st.data())
def test_any_shapes_and_views(device, data):
    def draw(*choices):
        return data.draw(st.sampled_from(choices))

    batch, key_heads, members = draw((), (2,), (3,), (0,)), draw(1, 2), draw(1, 2, 3)
    queries, keys = draw(1, 2, 5, 17, 70, 0), draw(1, 7, 64, 97, 300, 0)
    # Odd widths, so that all these calls share their programs.
    width, value_width = draw(1, 5, 19, 33), draw(1, 3, 10, 37, 0)
    scores = (*batch, key_heads * members, queries, keys)
    q = data.draw(pairs((*scores[:-1], width)))
    shared = draw(batch, batch, (1,) * len(batch), ())
    k, v = (data.draw(pairs((*shared, key_heads, keys, side))) for side in (width, value_width))
    mask = data.draw(pairs([draw(size, size, 1) for size in scores][draw(0, 1, 2) :], "bool"))
    lengths = np.random.default_rng(draw(0, 1, 2)).integers(-1, keys + 20, draw(batch, ()))
    options = {"causal": draw(False, True), "scale": draw(None, -0.3)}
    actual = xp.nn.attention(
        q.array, k.array, v.array, mask=mask.array, key_lengths=xp.asarray(lengths), **options
    )
    expected = references.attention(
        q.host, k.host, v.host, mask.host, key_lengths=lengths, **options
    )
    assert_near(actual, expected, "float32")


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [
        (2, 2, 130, 130, 64, 64),
        (6, 2, 33, 200, 32, 16),
        (1, 1, 300, 100, 16, 48),
        (9, 3, 1, 333, 64, 64),
        (4, 1, 2, 65, 16, 32),
        # Few tasks and many keys, which are cut into parts.
        (3, 1, 1, 9000, 64, 64),
        (1, 1, 20, 3000, 16, 16),
    ],
)
def test_whole_vectors(device, sizes, causal):
    check(*operands(*sizes, batch=(1,)), causal=causal)


@pytest.mark.parametrize("queries", [1, 40])
def test_values_wider_than_a_tile_with_an_added_mask(device, queries):
    mask = random((queries, 600), seed=5)
    mask[:, 100:400] = -np.inf
    check(*operands(1, 1, queries, 600, 16, 240, batch=()), mask=mask)
    check(*operands(1, 1, queries, 600, 16, 240, batch=()), mask=mask[0])


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("dtype", held(["float16", "float64"]))
def test_dtypes(device, dtype, queries):
    check(*operands(2, 1, queries, 150, 16, 16, dtype), dtype, causal=True)


@pytest.mark.parametrize("queries", [1, 20])
def test_bfloat16(device, queries):
    q, k, v = (x.astype(xp.bfloat16) for x in operands(2, 1, queries, 150, 16, 16))
    actual = xp.nn.attention(q, k, v)
    assert actual.dtype == xp.bfloat16
    found = actual.get().astype(np.float64)
    np.testing.assert_allclose(found, references.attention(q, k, v), rtol=2**-8, atol=1e-6)


@pytest.mark.parametrize("value_width", [16, 80])
def test_the_tiles_that_nvidia_gets(value_width):
    real = xp.default_device()
    traits = real._traits._replace(is_cpu=False, vendor="nvidia", wide_index_from=2**30)
    with xp.use_device(real._posing_as(traits)):
        check(*operands(3, 1, 50, 150, 20, value_width), causal=True)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
@pytest.mark.parametrize("queries", [3, 50])
def test_vectors_of_sixteen_lanes(device, queries):
    with xp.use_device(device._posing_as(device._traits._replace(vector_bytes=64))):
        check(*operands(3, 1, queries, 150, 20, 37), causal=True)


def test_a_narrow_cache_is_read_as_it_is():
    q, k, v = operands(2, 1, 1, 150, 16, 16, "float16")
    arrays = [xp.asarray(x) for x in (q.astype("float32"), k, v)]
    with xp.profile() as ran:
        actual = xp.nn.attention(*arrays)
    assert [kernel.name for kernel in ran.kernels] == ["attention"]
    assert_near(actual, references.attention(q, k, v), "float32")


@pytest.mark.parametrize("queries", [1, 20])
def test_hidden_keys_do_not_matter_and_a_row_with_none_is_zero(device, queries):
    q, k, v = operands(2, 1, queries, 5000, 5, 3, batch=(3,))
    lengths, mask = np.array([4100, 0, 70]), np.ones((2, queries, 5000), bool)
    mask[1, 0] = mask[:, :, 7] = False
    expected = references.attention(q, k, v, mask, key_lengths=lengths)
    for each, length in enumerate(lengths):
        k[each, :, length:] = v[each, :, length:] = k[each, :, 7] = np.nan
    actual = xp.nn.attention(q, k, v, mask=mask, key_lengths=lengths)
    assert_near(actual, expected, "float32")
    assert not actual[1].any()
    assert not actual[:, 1, 0].any()


@pytest.mark.parametrize("queries", [2, 20])
def test_huge_scores_do_not_overflow_and_nan_stays_in_its_row(device, queries):
    q, k, v = operands(1, 1, queries, 200, 16, 16, batch=())
    q[0, 1, 3] = np.nan
    best = (q[0] @ k[0].T).argmax(-1)
    expected = np.where(np.isnan(q).any(-1, keepdims=True), np.nan, v[:, best])
    assert_equal(xp.nn.attention(q, k, v, scale=1e6), expected)


def test_two_axes_are_one_head_and_no_width_is_a_mean():
    q, k, v = (x[0] for x in operands(1, 1, 3, 9, 16, 16, batch=()))
    check(q, k, v)
    check(q[:, :0], k[:, :0], v)


def test_heads_that_were_split_off_merge_again_with_no_copy():
    q = xp.asarray(random((20, 3, 16))).transpose(1, 0, 2)
    assert xp.nn.attention(q, q, q).transpose(1, 0, 2).flags.c_contiguous


def test_one_trace_serves_a_cache_as_it_fills(device):
    q, k, v = operands(4, 2, 1, 600, 5, 3)
    arrays = [xp.asarray(x) for x in (q, k, v, np.ones(600, bool))]
    step = xp.compile(lambda q, k, v, m, n: xp.nn.attention(q, k, v, mask=m, key_lengths=n + 1))
    for length in (0, 63, 64, 599):
        expected = references.attention(q, k, v, key_lengths=length + 1)
        assert_near(step(*arrays, xp.asarray(length)), expected, "float32")
    assert step.traces == 1


def test_a_growing_view_of_a_cache(device):
    q, k, v = operands(4, 2, 1, 700, 16, 16)
    query, keys, values = map(xp.asarray, (q, k, v))
    for length in range(1, 700, 17):
        actual = xp.nn.attention(query, keys[:, :, :length], values[:, :, :length])
        assert_near(actual, references.attention(q, k, v, key_lengths=length), "float32")


def test_memory_goes_with_the_length_and_not_its_square(device):
    line = xp.ones((1, 32768, 64), dtype=xp.float32)._layout
    named = tuple((name, line.broadcast((1, 1, 32768, 64))) for name in ("q", "k", "v", "out"))
    assert sum(plan_attention(device._traits, named, True).scratch.values()) < 4 * line.span


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(4,), (3, 4), (3, 4)], r"need the axes .* q has shape \(4,\)"),
        ([(2, 4), (3, 5), (3, 4)], r"q and k need the same width.* k \(3, 5\)"),
        ([(2, 4), (3, 4), (2, 4)], r"k and v need the same heads and length.* v \(2, 4\)"),
        ([(4, 2, 4), (2, 3, 4), (1, 3, 4)], "k and v need the same heads"),
        ([(3, 2, 4), (2, 3, 4), (2, 3, 4)], "heads of q must be a multiple"),
        ([(3, 2, 4), (0, 3, 4), (0, 3, 4)], "heads of q must be a multiple"),
        ([(2, 1, 2, 4), (3, 1, 3, 4), (3, 1, 3, 4)], "before the heads must broadcast"),
    ],
)
def test_wrong_shapes(shapes, message):
    with pytest.raises(ValueError, match=f"^attention: .*{message}"):
        xp.nn.attention(*(np.zeros(shape, "float32") for shape in shapes))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"mask": np.ones((3, 2), bool)}, ValueError, r"mask has shape \(3, 2\).*\(2, 1, 3, 3\)"),
        ({"mask": np.ones((3, 3), int)}, TypeError, "mask must be bools.* not int64"),
        ({"key_lengths": [1, 2, 3]}, ValueError, r"key_lengths has shape \(3,\).*\(2,\)"),
        ({"key_lengths": [1.0, 2.0]}, TypeError, "key_lengths must be integers"),
        ({"scale": np.inf}, ValueError, "scale must be finite"),
        ({"scale": "1"}, TypeError, "scale must be a real number"),
    ],
)
def test_wrong_options(options, error, message):
    x = xp.zeros((2, 1, 3, 4), dtype=xp.float32)
    with pytest.raises(error, match=f"^attention: {message}"):
        xp.nn.attention(x, x, x, **options)
