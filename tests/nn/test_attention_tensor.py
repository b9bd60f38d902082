"""Attention at the sizes that NVIDIA's tensor cores take; other devices run their own kernels."""

import itertools

import numpy as np
import pytest

import clarray as xp
from clarray._kernels.attention import attention_tensor
from clarray._kernels.attention.forms import Problem
from clarray._types.layout import ceil_div, dense
from tests.nn import references
from tests.nn.test_attention import assert_near, operands
from tests.support import assert_equal, random

EPS = {"float16": 2.0**-10, "bfloat16": 2.0**-7}


def check(actual, q, k, v, **options):
    """Rounding each 16-bit weight, and then the result, costs half an ulp of what is summed."""
    expected = references.attention(q, k, v, **options)
    if q.dtype == np.float32:
        assert_near(actual, expected, "float32")
        return
    summed = references.attention(q, k, abs(v), **options)
    error, eps = abs(actual.get().astype(np.float64) - expected), EPS[q.dtype.name]
    assert actual.dtype == q.dtype
    assert (error <= 0.51 * eps * (abs(expected) + summed)).all()
    assert np.linalg.norm(error) <= 0.4 * eps * np.linalg.norm(expected)


def typed(dtype, *sizes, **options):
    return [x.astype(getattr(xp, dtype)) for x in operands(*sizes, **options)]


def posing(**traits):
    real = xp.default_device()
    return xp.use_device(real._posing_as(real._traits._replace(**traits)))


@pytest.mark.parametrize(
    ("dtype", "width", "value_width", "capability"),
    [
        ("float16", 64, 64, 90),
        ("float16", 256, 200, 90),
        ("bfloat16", 80, 96, 90),
        ("float32", 64, 64, 90),
        ("float32", 100, 128, 90),
        ("float16", 24, 32, 80),
        ("bfloat16", 128, 128, 80),
    ],
)
def test_prompts_and_tokens(dtype, width, value_width, capability):
    own = xp.default_device()._traits.ptx_capability
    for sizes in [(6, 2, 211, 211), (2, 2, 400, 130), (8, 2, 1, 1500), (6, 2, 7, 900)]:
        q, k, v = typed(dtype, *sizes, width, value_width)
        with posing(ptx_capability=capability if own == 90 else own):
            for causal in (False, True):
                check(xp.nn.attention(q, k, v, causal=causal), q, k, v, causal=causal)


def test_32768_keys():
    q, k, v = typed("float16", 1, 1, 300, 32768, 64, 64, batch=())
    check(
        xp.nn.attention(q, k, v, causal=True)[:, ::10],
        q[:, ::10],
        k,
        v,
        mask=np.tri(300, 32768, 32768 - 300, bool)[::10],
    )


@pytest.mark.parametrize("queries", [1, 200])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_hidden_keys_do_not_matter_and_a_row_with_none_is_zero(dtype, queries):
    q, k, v = typed(dtype, 2, 1, queries, 1200, 64, 64, batch=(3,))
    mask = random((2, queries, 1200)) > -1
    mask[1, 0] = mask[:, :, 7] = False
    lengths = np.array([1100, 0, 70])
    keys, values = k.copy(), v.copy()
    for each, length in enumerate(lengths):
        keys[each, :, length:] = values[each, :, length:] = keys[each, :, 7] = np.nan
    for given in (mask, mask.mT.copy().mT):
        actual = xp.nn.attention(q, keys, values, mask=given, key_lengths=lengths)
        check(actual, q, k, v, mask=given, key_lengths=lengths)


@pytest.mark.parametrize("keys", [301, 304])
def test_an_added_mask(keys):
    q, k, v = typed("float16", 2, 2, 300, keys, 64, 64)
    mask = random((2, 1, 300, keys), "float16")
    mask[..., 64:200] = -np.inf
    mask[1, :, :9, :20] = np.finfo("float16").min
    check(xp.nn.attention(q, k, v, mask=mask), q, k, v, mask=mask)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_views_among_nans(dtype):
    def framed(x, margin):
        margins = [(0, 0), (3, 3), (0, 0), (margin, margin)]
        whole = np.pad(x.transpose(0, 2, 1, 3), margins, constant_values=np.nan).copy()
        return xp.asarray(whole)[:, 3:-3, :, margin:-margin].transpose(0, 2, 1, 3)

    for margin, width, scale in [(8, 56, 0.1), (1, 53, -0.1), (1, 53, 0)]:
        q, k, v = typed(dtype, 4, 2, 150, 333, width, width)
        views = [framed(x, margin)[:, :, ::-1] for x in (q, k, v)]
        check(xp.nn.attention(*views, scale=scale)[:, :, ::-1], q, k, v, scale=scale)


@pytest.mark.parametrize("scale", [1e4, 1e20])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_huge_scores_pick_one_value_and_nan_stays_in_its_row(dtype, scale):
    _, _, v = typed(dtype, 4, 4, 1, 512, 64, 64, batch=())
    k = np.sign(random((4, 512, 64), dtype))
    q = k[:, ::-1].copy()
    q[0, 1, 3] = np.nan
    expected = np.where(np.isnan(q).any(-1, keepdims=True), np.nan, v[:, ::-1])
    assert_equal(xp.nn.attention(q, k, v, scale=scale), expected)


def test_the_largest_float32_values_and_infinities_are_kept():
    q, k, v = operands(4, 4, 512, 512, 64, 64, batch=())
    v[0, 5, 0], v[1, 70, 1], v[2, 3, 2] = np.inf, -np.inf, np.finfo("float32").max
    np.testing.assert_allclose(
        xp.nn.attention(q, k, v).get(), references.attention(q, k, v), rtol=1e-5, atol=1e-6
    )


@pytest.mark.parametrize(("capability", "kilobytes"), [(80, 99), (90, 227)])
def test_every_usual_width_has_a_tiling_that_fits_local_memory(capability, kilobytes):
    traits = xp.default_device()._traits._replace(ptx_capability=capability, max_group_size=1024)
    dtypes = ["float16", "float32"] if capability == 90 else ["float16"]
    for dtype, rows, width, names in itertools.product(
        dtypes, [20, 2048], range(8, 257, 8), ["qkv", [*"qkv", "mask"]]
    ):
        layouts = dict.fromkeys(names, dense((8, 1, 2048, width), np.dtype(dtype)))
        problem = Problem(8, rows, 2048, width, width, np.dtype("float32"))
        spec = attention_tensor.form_for(traits, problem, layouts, True).tensor
        tiling, (deep, wide) = spec.tiling, (ceil_div(x, 64) for x in (spec.depth, spec.columns))
        lines = tiling.rows * deep + tiling.stages * tiling.keys * (deep + wide)
        assert spec.parts * lines * 128 <= kilobytes * 1024


def test_the_portable_kernel_takes_over_from_one_that_the_driver_refuses():
    if xp.default_device()._traits.ptx_capability:
        pytest.skip("this driver takes the kernel")
    q, k, v = typed("float16", 2, 1, 200, 300, 64, 64)
    with posing(is_cpu=False, ptx_capability=90):
        with pytest.warns(RuntimeWarning, match="tensor cores, so a slower kernel is used"):
            actual = xp.nn.attention(q, k, v)
        check(actual, q, k, v)
