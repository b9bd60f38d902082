"""Block-quantized matrices, against their definition in NumPy's float64."""

import copy
import operator

import numpy as np
import pytest

import clarray as xp
from clarray._ops.blocks import products
from tests.support import assert_close, assert_equal, random

# Bits, columns and the group's size: whole groups, a short last one, groups that need padding, runs
# of 16, several runs to a group, and one group that is longer than the row.
FORMS = [(4, 320, 32), (8, 77, 32), (4, 45, 7), (8, 40, 16), (4, 300, 128), (8, 5, 1000)]
ROWS = 37


def spread(per_group, columns, group_size):
    return np.repeat(per_group.astype(np.float64), group_size, axis=1)[:, :columns]


def values_of(codes, scales, zero_points, group_size):
    scales, zero_points = (spread(x, codes.shape[1], group_size) for x in (scales, zero_points))
    return (codes - zero_points) * scales


def coded(bits=4, columns=320, group_size=32, rows=ROWS, scales=xp.bfloat16, offset=0):
    """Return a matrix of random codes, and its values. Its sums with small integers are exact."""
    rng = np.random.default_rng(columns)
    shape = (rows, -(-columns // group_size))
    parts = (
        rng.integers(0, 2**bits, (rows, columns)),
        rng.choice([-0.5, 0.25, 1, 1.5], shape).astype(scales),
        rng.integers(0, 2**bits, shape) + offset,
    )
    w = xp.BlockQuantized.from_codes(*parts, bits=bits, group_size=group_size)
    return w, values_of(*parts, group_size)


def whole(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_values_and_rows(device, form):
    w, values = coded(*form)
    values = values.astype(np.float32)
    assert (w.shape, w.T.shape, w.device) == (values.shape, values.T.shape, device)
    assert_equal(xp.dequantize(w), values)
    assert_equal(xp.dequantize(w.T.T.T), values.T)
    np.testing.assert_array_equal(values_of(*w.to_codes(), w.group_size), values)
    for key in (3, -1, [[36, 0], [-37, 17]], slice(None, None, -2), values[:, 0] > 0, []):
        assert_equal(w[key], values[key])


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_products_of_any_number_of_rows(device, form):
    w, values = coded(*form)
    for shape in ((), (2,), (3, 5), (151,)):
        x = whole((*shape, w.shape[1]))
        assert_equal(xp.asarray(x) @ w.T, np.float32(x @ values.T))


@pytest.mark.parametrize(
    "traits", [{"vector_bytes": 64}, {"is_cpu": False, "vector_bytes": 16, "compute_units": 132}]
)
def test_the_tiles_and_teams_of_larger_devices(traits):
    device = xp.default_device()
    w, values = coded(columns=4160)
    w = w.to_device(device._posing_as(device._traits._replace(**traits)))
    for rows in (1, 29):
        x = whole((rows, 4160))
        assert_equal(x @ w.T, np.float32(x @ values.T))


def test_others_scales_and_zero_points_are_kept(device):
    w, values = coded(scales=np.float16, offset=-0.25)
    assert [each.dtype for each in w.to_codes()] == [np.uint8, np.float16, np.float32]
    assert_equal(xp.dequantize(w), np.float32(values))
    for rows in (1, 5):
        x = whole((rows, 320))
        assert_equal(x @ w.T, np.float32(x @ values.T))


@pytest.mark.parametrize("bits", [4, 8])
def test_x_is_not_rounded(device, bits):
    w, values = coded(bits)
    for rows in (1, 9):
        x = random((rows, 320))
        assert_close(x @ w.T, x @ values.T, "float32", ulps=1, scale=abs(x) @ abs(values.T))


@pytest.mark.parametrize(("bits", "precision"), [(4, "float32"), (4, "tf32"), (8, "tf32")])
def test_x_of_any_size(bits, precision):
    """With AVX2 and "tf32", each run of x becomes whole numbers."""
    w, values = coded(bits)
    # The largest of each run is at a power of two, or just below.
    x = random((3, 320)).clip(-1, 1) * np.float32([[1], [1 - 2**-24], [0.9921]])
    x[:, 32:64] = 0
    with xp.matmul_precision(precision):
        for size in (2.0**-100, 1, 2.0**110):
            errors = np.asarray((x * size) @ w.T, np.float64) / size - x @ values.T
            bounds = abs(x) @ abs(values.T) * (2**-23 if precision == "float32" else 2**-17)
            assert (abs(errors) <= bounds).all()
        x[0, 7], x[1, 300] = np.nan, np.inf
        assert np.isfinite(np.asarray(x @ w.T)).sum(axis=1).tolist() == [0, 0, ROWS]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int8", "float64", "complex64"])
def test_the_result_has_the_float_dtype_of_x(device, dtype):
    if dtype == "float64" and not device.has_float64:
        pytest.skip("the device has no float64")
    w, values = coded()
    x = whole((641, 1))[1:].reshape(2, 320)
    found = xp.asarray(np.append(0, x), dtype=dtype)[1:].reshape(2, 320) @ w.T
    assert_equal(found, (x @ values.T).astype("float32" if dtype == "int8" else dtype))


@pytest.mark.parametrize(
    ("dtype", "form"),
    [
        ("float16", (4, 1120, 32)),
        ("float16", (8, 300, 128)),
        ("bfloat16", (4, 300, 128)),
        ("bfloat16", (8, 1120, 32)),
    ],
    ids=str,
)
def test_16_bit_rows_give_exact_sums(dtype, form):
    """On NVIDIA's GPUs, these are the tiles for tensor cores."""
    w, values = coded(*form)
    # With a few compute units, a small matrix gets a large one's tiles.
    traits = w.device._traits
    small = w.device._posing_as(traits._replace(compute_units=2))
    for rows, device in ((1, w.device), (13, w.device), (70, w.device), (40, small), (70, small)):
        x, c = whole((rows, w.shape[1])), whole(ROWS, seed=1)
        given = xp.asarray(x, dtype=dtype, device=device), w.to_device(device).T
        found = xp.addmm(c, *given, out_dtype=xp.float32)
        assert_equal(found, np.float32(x @ values.T + c))


def test_views_of_x(device):
    w, values = coded()
    host = whole((640, 3))
    x = xp.asarray(host)
    assert_equal(x[::-2].T @ w.T, np.float32(host[::-2].T @ values.T))
    assert_equal(xp.broadcast_to(x[0, 0], (320,)) @ w.T, np.float32(host[0, 0] * values.sum(1)))


@pytest.mark.parametrize("rows", [1, 5, 40])
def test_addmm_scales_and_out(device, rows, monkeypatch):
    monkeypatch.setattr(products, "_SLAB_ELEMENTS", 16 * 320)
    w, values = coded()
    x, c, scales = whole((rows, 320)), whole((rows, ROWS), seed=1), whole(ROWS, seed=2)
    sums = x @ values.T
    out = xp.asarray(c)
    found = xp.addmm(out, x, w.T, alpha=0.5, beta=-2, channel_scales=scales, out=out)
    assert found is out
    assert_equal(out, np.float32(0.5 * sums * scales - 2 * c))
    assert_equal(xp.addmm(c[0], x, w.T), np.float32(sums + c[0]))
    assert_equal(xp.addmm(c * np.nan, x, w.T, beta=0), np.float32(sums))
    assert_equal(xp.matmul(x, w.T, channel_scales=scales), np.float32(sums * scales))


def test_what_follows_a_product_joins_its_kernel(device):
    w, values = coded()
    x, bias = xp.asarray(whole((2, 320))), xp.asarray(whole(ROWS))
    expected = abs(np.asarray(x) @ values.T + np.asarray(bias))
    with xp.profile() as ran:
        found = xp.fuse(lambda: abs(x @ w.T + bias))()
    assert len(ran.kernels) == 1
    assert_equal(found, np.float32(expected))
    assert_equal(xp.fuse(lambda: abs(x @ w.T + bias) * 1j)(), np.complex64(expected * 1j))


def test_a_compiled_function_takes_one():
    w, values = coded()
    step = xp.compile(lambda ids, matrix: matrix.T[ids] @ matrix)
    for ids in ([1, 2], [-1, 30]):
        assert_equal(step(xp.asarray(ids), w.T), np.float32(values[ids] @ values.T))
    assert step.traces == 1
    with pytest.raises(IndexError, match="37"):
        step(xp.asarray([0, 37]), w.T).tolist()


def test_rows_that_keep_changing(device, monkeypatch):
    monkeypatch.setattr(products, "_SLAB_ELEMENTS", 16 * 320)
    w, values = coded()
    host = whole((50, 320))
    x = xp.asarray(host)
    for rows in range(1, 51):
        assert_equal(x[:rows] @ w.T, np.float32(host[:rows] @ values.T))


@pytest.mark.parametrize(("rows", "columns"), [(0, 5), (5, 0), (0, 0)])
def test_empty_axes(device, rows, columns):
    w = xp.quantize_blocks(xp.ones((rows, columns), dtype=xp.float32))
    assert_equal(xp.dequantize(w), np.ones((rows, columns), np.float32))
    assert w.to_codes()[0].shape == (rows, columns)
    for count in (0, 1, 5):
        assert_equal(whole((count, columns)) @ w.T, np.zeros((count, rows), np.float32))


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_quantizing_beats_spanning_each_group(device, form):
    bits, columns, group_size = form
    sizes = 10.0 ** np.linspace(-30, 30, ROWS)[:, None]
    host = np.float32(random((ROWS, columns)) * sizes)
    host[:, 2] = 0
    w = xp.quantize_blocks(xp.asarray(host.T).T, bits=bits, group_size=group_size)
    codes, scales, zero_points = w.to_codes()
    values = values_of(codes, scales, zero_points, group_size)
    assert not values[:, 2].any()
    # Each code is the nearest that there is.
    scale, zero_point = (spread(x, columns, group_size) for x in (scales, zero_points))
    assert abs(np.clip(host / scale + zero_point, 0, 2**bits - 1) - codes).max() < 0.5001
    starts = np.arange(0, columns, group_size)
    low, high = np.minimum.reduceat(host, starts, 1), np.maximum.reduceat(host, starts, 1)
    steps = spread((high.clip(0) - low.clip(None, 0)) / (2**bits - 1), columns, group_size)
    errors = (values - host) / np.where(steps, steps, 1)
    assert abs(errors).max() < 2.1
    assert (errors**2).mean() < 1 / 12


def test_quantizing_odd_values():
    host = np.float32([[0, 0, 0, 0], [np.nan, np.inf, -np.inf, 15], [-3e38, 3e38, 0, 0]])
    found = np.asarray(xp.dequantize(xp.quantize_blocks(host)))
    np.testing.assert_allclose(found[:2], [[0, 0, 0, 0], [0, 15, 0, 15]], rtol=0.01)
    np.testing.assert_allclose(found[2], host[2], rtol=0.1)


def test_quantizing_bfloat16_gives_what_its_values_do():
    host = random((20, 64)).astype(xp.bfloat16)
    narrow, wide = (xp.quantize_blocks(x).to_codes() for x in (host, host.astype(np.float32)))
    np.testing.assert_equal(narrow, wide)


def test_memory_is_the_codes_and_three_bytes_a_group():
    w = xp.quantize_blocks(xp.ones((256, 1024), dtype=xp.float32))
    x = xp.ones((3, 1024), dtype=xp.float32)
    assert w.nbytes == 256 * (512 + 32 * 3)
    xp.empty_cache()
    before = xp.memory_info().used
    (x @ w.T).tolist()
    assert xp.memory_info().peak - before < w.nbytes
    assert copy.deepcopy(w) is w


USES = [
    lambda w, x: w + 1,
    lambda w, x: x * w,
    lambda w, x: np.ones(320) - w,
    lambda w, x: x == w,
    lambda w, x: w @ x,
    lambda w, x: x[:37] @ w,
    lambda w, x: xp.matmul(w, w.T),
    lambda w, x: xp.addmm(w, x, w.T),
    lambda w, x: w[0, 0],
    lambda w, x: w.T[0],
    lambda w, x: operator.setitem(w, 0, 1),
    lambda w, x: w.sum(),
    lambda w, x: list(w),
    lambda w, x: np.asarray(w),
    lambda w, x: np.exp(w),
    lambda w, x: xp.exp(w),
    lambda w, x: xp.sum(w),
    lambda w, x: xp.asarray(w),
    lambda w, x: xp.concat([w, w]),
    lambda w, x: xp.reshape(w, -1),
    lambda w, x: xp.quantize_blocks(w),
    lambda w, x: xp.save_safetensors("unused", {"w": w}),
]


@pytest.mark.parametrize("use", USES)
def test_all_else_says_to_dequantize(use):
    with pytest.raises(TypeError, match="dequantize"):
        use(coded()[0], xp.ones(320))


ONES, FROM_CODES = np.ones((2, 40), np.uint8), xp.BlockQuantized.from_codes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: xp.quantize_blocks(ONES, bits=3), "quantize_blocks: bits must be 4 or 8, not 3"),
        (lambda: xp.quantize_blocks(ONES, group_size=0), "group_size must be a positive"),
        (lambda: xp.quantize_blocks(ONES, group_size=1.5), "group_size must be an integer"),
        (lambda: xp.quantize_blocks(ONES[0]), r"needs a matrix, not shape \(40,\)"),
        (lambda: xp.quantize_blocks(ONES * np.complex64(1j)), "needs real numbers"),
        (lambda: FROM_CODES(ONES * 16, 1.0), "from_codes: codes of 4 bits are 0 to 15, not 16"),
        (lambda: FROM_CODES(-ONES.view(np.int8), 1.0, bits=8), "add 128 to signed ones"),
        (lambda: FROM_CODES(ONES * 0.5, 1.0), "codes must be integers"),
        (lambda: FROM_CODES(ONES, np.ones((2, 1))), r"scales must have shape \(2, 2\), not"),
        (lambda: FROM_CODES(ONES, 1.0, np.ones(2)), "zero_points must have shape"),
        (lambda: FROM_CODES(ONES, 1e60), "must be finite"),
        (lambda: ONES.T @ FROM_CODES(ONES, 1).T, r"matmul: shapes \(40, 2\) and \(40, 2\)"),
        (lambda: xp.addmm(ONES, ONES, FROM_CODES(ONES, 1).T), r"addmm: c of shape \(2, 40\)"),
        (lambda: xp.matmul(ONES, FROM_CODES(ONES, 1).T, xp.ones(3)), "matmul: out is"),
        (lambda: xp.matmul(ONES, FROM_CODES(ONES, 1).T, out_dtype=int), "cannot be stored"),
        (lambda: xp.matmul(ONES, FROM_CODES(ONES, 1).T, channel_scales=[1]), "must have shape"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
