"""top_k, against a stable sort of the elements' ranks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import held
from tests.nn import references
from tests.support import assert_equal, pairs, random, shapes


def check(x, k, array=None, **options):
    actual = xp.nn.top_k(x if array is None else array, k, **options)
    for ours, theirs in zip(actual, references.top_k(x, k, **options), strict=True):
        assert_equal(ours, theirs)


def awkward(shape, dtype, seed=0):
    """Return floats with many ties, both zeros, both infinities and NaNs of both signs."""
    choices = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], dtype)
    rng = np.random.default_rng(seed)
    plain = random(shape, dtype, seed).round(1)
    return np.where(rng.random(shape) < 0.05, rng.choice(choices, shape), plain)


@given(data=st.data())
def test_any_shapes_and_views(device, data):
    x = data.draw(pairs(data.draw(shapes(1, 3, max_size=3000)), values=awkward))
    axis = data.draw(st.integers(-x.host.ndim, x.host.ndim - 1))
    k = data.draw(st.integers(0, x.host.shape[axis]))
    check(x.host, k, x.array, axis=axis, largest=data.draw(st.booleans()))


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize(
    ("shape", "k"),
    [((3, 4099), 5), ((1, 600_001), 3), ((1, 9000), 128), ((2, 700), 40), ((2, 700), 300)],
)
def test_long_rows(device, shape, k, largest):
    check(random(shape), k, largest=largest)
    check(awkward(shape, "float32"), k, largest=largest)
    check(np.sort(random(shape)), k, largest=largest)


@pytest.mark.parametrize("k", [100, 128])
def test_the_best_elements_may_all_be_held_by_a_few_work_items(device, k):
    check(random((2, 8192)) + 100 * (np.arange(8192, dtype="float32") % 256), k)


@pytest.mark.parametrize("dtype", held(["bool", "int8", "uint64", "float16", "float64"]))
def test_dtypes(device, dtype):
    x = random((3, 200), dtype)
    if x.dtype.kind in "iu":
        x[0], x[1, ::7] = np.iinfo(dtype).min, np.iinfo(dtype).max
    check(x, 9)
    check(x, 9, largest=False)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_vectors_of_sixteen_lanes(device):
    with xp.use_device(device._posing_as(device._traits._replace(vector_bytes=64))):
        check(awkward((3, 1000), "float32"), 60, largest=False)


def test_quantized_values_keep_their_dtype():
    x = xp.asarray([1.0, -2.0, 3.5]).astype(xp.qasymm8_signed(0.5, 7))
    values, indices = xp.nn.top_k(x, 2)
    assert (values.dtype, values.tolist(), indices.tolist()) == (x.dtype, [3.5, 1], [2, 0])


def test_under_compile():
    best = xp.compile(lambda x: x[xp.nn.top_k(-x, 3)[1]])
    for seed in range(2):
        x = random(5000, seed=seed)
        assert_equal(best(xp.asarray(x)), np.sort(x)[:3])


@pytest.mark.parametrize(
    ("x", "k", "axis", "error", "message"),
    [
        ([[1, 2]], 2, 0, ValueError, r"k must be from 0 to 1.* shape \(1, 2\), not 2"),
        ([1, 2], -1, 0, ValueError, "k must be from 0 to 2"),
        ([1, 2], 1.0, 0, TypeError, "k must be an integer"),
        (1, 1, -1, ValueError, "axis"),
        ([1j], 1, 0, TypeError, "x must be real"),
    ],
)
def test_wrong_arguments(x, k, axis, error, message):
    with pytest.raises(error, match=f"^top_k: {message}"):
        xp.nn.top_k(x, k, axis=axis)
