"""The CPU's products: each way of multiplying 8-bit elements, and each block of registers."""

from functools import partial

import numpy as np
import pytest

import clarray as xp
from clarray._runtime.drivers.pocl_cpu import choose_vnni
from tests.support import random

# A width or an instruction that the processor lacks gets the portable form of the multiply-add.
_WAYS = {
    "the device's own": {},
    "quads in 32 bytes": {"vector_bytes": 32},
    "Arm's quads": {"vnni": "udot", "vector_bytes": 32},
    "pairs in 32 bytes": {"multiplies_pairs": True, "vnni": "", "vector_bytes": 32},
    "pairs in 64 bytes": {"multiplies_pairs": True, "vnni": "", "vector_bytes": 64},
    "singles": {"multiplies_pairs": False, "vnni": ""},
}
_ZERO_POINTS = [(0, 255), (255, 255), (128, 3), (0, 128), (255, 0)]


def _cpu(**traits):
    cpu = next((each for each in xp.devices() if each.kind == "cpu"), None)
    if cpu is None:
        pytest.skip("the CPU loop shapes need a CPU device")
    return xp.use_device(cpu._posing_as(cpu._traits._replace(**traits)))


@pytest.fixture(params=_WAYS)
def way(request):
    """Without VNNI, the first two ways are among the others, and share their programs."""
    with _cpu(**_WAYS[request.param]):
        yield


@pytest.fixture
def cpu():
    with _cpu():
        yield


def _bytes(shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8).view(dtype)


def _centred(codes, zero_point, signed=False):
    """Return an array whose real values are the integers `codes - zero_point`, and those."""
    steps = codes.astype(np.int64) - zero_point
    dtype = xp.qasymm8_signed(1.0, zero_point - 128) if signed else xp.qasymm8(1.0, zero_point)
    return xp.asarray(steps.astype(np.float32)).astype(dtype), steps


def _views(x):
    """Yield the matrix `x` as it is, by columns, misaligned either way, and backwards with gaps."""
    yield x
    yield x.T.copy().T
    yield xp.concat([x[:, :1], x], axis=1)[:, 1:]
    yield xp.concat([x.T[:, :1], x.T], axis=1).copy()[:, 1:].T
    yield xp.stack([x[::-1, ::-1]] * 2, axis=2)[::-1, ::-1, 0]


def _assert_exact(x, y, expected, dtype=xp.float32):
    for left, right in zip(_views(x), _views(y), strict=True):
        product = np.asarray(xp.matmul(left, right, out_dtype=dtype))
        np.testing.assert_array_equal(product, expected.astype(product.dtype))


@pytest.mark.parametrize("depth", [2, 7, 33, 512, 1031])
def test_signed_bytes(way, depth):
    a, b = _bytes((19, depth), np.int8), _bytes((depth, 107), np.int8)
    _assert_exact(xp.asarray(a), xp.asarray(b), a.astype(np.int64) @ b, xp.int32)


@pytest.mark.parametrize("zero_points", _ZERO_POINTS)
def test_zero_points_at_the_ends_of_their_range(way, zero_points):
    x, a = _centred(_bytes((13, 201)), zero_points[0])
    y, b = _centred(_bytes((201, 37)), zero_points[1])
    _assert_exact(x, y, a @ b)


@pytest.mark.parametrize("signs", [(False, False), (False, True), (True, False), (True, True)])
def test_extreme_codes_of_either_sign_in_the_deepest_sums_of_32_bits(cpu, signs):
    depth = 2**31 // 255**2
    codes = np.resize(np.array([0, 255, 255, 127, 128], np.uint8), (depth, 35))
    for a_zero, b_zero in _ZERO_POINTS:
        x, a = _centred(codes[:, :3].T.copy(), a_zero, signs[0])
        y, b = _centred(codes, b_zero, signs[1])
        product = np.asarray(xp.matmul(x, y, out_dtype=xp.float32))
        np.testing.assert_array_equal(product, (a @ b).astype(np.float32))


def test_many_tiles(cpu):
    (x, a), (y, b) = _centred(_bytes((277, 1100)), 7), _centred(_bytes((1100, 530)), 201)
    expected = (a.astype(np.float64) @ b).astype(np.float32)
    np.testing.assert_array_equal(np.asarray(xp.matmul(x, y, out_dtype=xp.float32)), expected)


def test_many_rows_and_few_columns(cpu):
    (x, a), (y, b) = _centred(_bytes((1101, 130)), 7), _centred(_bytes((130, 7)), 201)
    _assert_exact(x, y, a @ b)
    _assert_exact(x.astype(xp.float32), y.astype(xp.float32), a @ b)


# Under Arm's name, the matrix registers get their portable form on any processor.
@pytest.mark.parametrize(
    "traits",
    [{}, {"has_amx": False}, {"has_amx": True, "vnni": "udot", "vector_bytes": 64}],
    ids=["the device's own", "no AMX", "portable AMX"],
)
@pytest.mark.parametrize(("rows", "depth", "columns"), [(70, 203, 45), (9, 1091, 77)])
def test_matrix_registers_take_ragged_strips_panels_and_depths(traits, rows, depth, columns):
    with _cpu(**traits):
        for a_zero, b_zero in _ZERO_POINTS[2:]:
            x, a = _centred(_bytes((rows, depth)), a_zero)
            y, b = _centred(_bytes((depth, columns)), b_zero)
            _assert_exact(x, y, a @ b)


@pytest.mark.parametrize("vector_bytes", [32, 64])
@pytest.mark.parametrize("columns", [5, 41, 123])
def test_b_has_the_same_bits_read_in_place_as_packed(vector_bytes, columns):
    batch = 1 + 200 // columns
    a, b = random((batch, 11, 300)), random((batch, 300, columns), seed=1)
    with _cpu(vector_bytes=vector_bytes):
        x, y = xp.asarray(a), xp.asarray(b)
        packed = np.asarray(x @ y.mT.copy().mT)
        np.testing.assert_allclose(packed, a.astype(float) @ b, atol=1e-4)
        # Spare lanes meet what lies beside the columns.
        beside = xp.asarray(np.pad(b, [(0, 0), (0, 0), (0, 2)], constant_values=np.nan))
        for view in (y, beside[..., :columns]):
            np.testing.assert_array_equal(np.asarray(x @ view), packed)


def _in_parts(compute):
    """Return the result of `compute`, which must join the parts of a product."""
    xp.synchronize()
    with xp.profile() as profile:
        result = np.asarray(compute())
    assert any(each.name.endswith("(of parts)") for each in profile.kernels)
    return result


@pytest.fixture
def many_cores():
    with _cpu(compute_units=16):
        yield


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize("shape", [(13, 9001, 21), (2, 7, 12_345, 70), (150, 4099, 9)])
def test_cores_share_a_long_depth(shape):
    *batch, rows, depth, columns = shape
    a, b = (_bytes((*batch, *x), np.int8) // 8 for x in ((rows, depth), (depth, columns)))
    c = _bytes((*batch, rows, columns))
    expected = 2 * (a.astype(float) @ b) + c
    x, y = xp.asarray(a, dtype=xp.float32), xp.asarray(b, dtype=xp.float32)
    for left, right in ((x, y), (x.mT.copy().mT, y.mT.copy().mT)):
        out = xp.asarray(c, dtype=xp.float32)
        result = _in_parts(partial(xp.addmm, out, left, right, alpha=2, out=out))
        np.testing.assert_array_equal(result, expected)


@pytest.mark.usefixtures("many_cores")
def test_codes_and_convolutions_share_a_long_depth():
    (x, a), (y, b) = _centred(_bytes((19, 30_001)), 7), _centred(_bytes((30_001, 37)), 201)
    result = _in_parts(lambda: xp.matmul(x, y, out_dtype=xp.float32))
    np.testing.assert_array_equal(result, (a @ b).astype(np.float32))

    image, taps = _bytes((1, 21, 2050), np.int8) // 8, _bytes((5, 2050, 19), np.int8) // 8
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image[0], [(2, 2), (0, 0)]), 5, 0)
    x, w = xp.asarray(image, dtype=xp.float32), xp.asarray(taps, dtype=xp.float32)
    result = _in_parts(lambda: xp.conv1d(x, w, padding=2))
    np.testing.assert_array_equal(result[0], np.einsum("xct,tcf->xf", windows.astype(int), taps))


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize("phase", [1, 1j])
def test_parts_have_the_same_bits_fused_or_not(phase):
    def layer(x, w, bias):
        return ((x * x) @ w + bias) * phase

    hosts = random((13, 9001)), random((9001, 21), seed=1), random(21, seed=2)
    arrays = [*map(xp.asarray, hosts)]
    with xp.fusion(False):
        apart = _in_parts(lambda: layer(*arrays))
    np.testing.assert_allclose(apart, layer(*(x.astype(float) for x in hosts)), atol=1e-3)
    np.testing.assert_array_equal(_in_parts(lambda: xp.fuse(layer)(*arrays)), apart)


@pytest.mark.parametrize("columns", [17, 33, 40, 72, 300])
def test_each_block_of_registers_and_its_last_panel(cpu, columns):
    a, b = _bytes((2, 52, 301), np.int8) // 8, _bytes((2, 301, columns), np.int8) // 8
    c = xp.asarray(_bytes((2, 52, columns)).astype(np.float32))
    expected = a.astype(np.int64) @ b + np.asarray(c)
    xp.addmm(c, xp.asarray(a, dtype=xp.float32), xp.asarray(b, dtype=xp.float32), out=c)
    np.testing.assert_array_equal(np.asarray(c), expected)


@pytest.mark.parametrize(("rows", "depth"), [(4, 5), (7, 48), (1031, 131), (6, 9001)])
def test_a_matrix_times_a_vector_has_the_bits_of_each_row_alone(cpu, rows, depth):
    rng = np.random.default_rng(depth)
    a, v = rng.standard_normal((rows, depth), np.float32), rng.standard_normal(depth, np.float32)
    x, y = xp.asarray(a), xp.asarray(v)
    product = np.asarray(x @ y)
    np.testing.assert_allclose(product, a.astype(float) @ v, atol=1e-6 * depth)
    for row in (0, rows // 2, rows - 1):
        assert product[row] == np.asarray(x[row] @ y)


@pytest.mark.parametrize(("depth", "side"), [(1, 64), (77, 203), (4171, 67), (9, 4200)])
def test_a_vector_and_a_matrix_of_codes(way, depth, side):
    (x, a), (y, b) = _centred(_bytes((1, depth)), 255), _centred(_bytes((depth, side)), 3)
    _assert_exact(x, y, a @ b)
    _assert_exact(y.T, x.T, b.T @ a.T)


def test_a_vector_of_floats_and_a_matrix_of_codes(cpu):
    a, (y, b) = _bytes((1, 77), np.int8), _centred(_bytes((77, 203)), 200, signed=True)
    x = xp.asarray(a.astype(np.float32))
    _assert_exact(x, y, a @ b)
    _assert_exact(y.T, x.T, b.T @ a.T)


def test_batches_of_vectors_and_matrices_of_either_sign(cpu):
    a, b = _bytes((3, 1, 70), np.int8), _bytes((3, 70, 65))
    x, y, expected = xp.asarray(a), xp.asarray(b), a.astype(np.int32) @ b
    np.testing.assert_array_equal(np.asarray(xp.matmul(x, y, out_dtype=xp.int32)), expected)
    np.testing.assert_array_equal(
        np.asarray(xp.matmul(y.mT, x.mT, out_dtype=xp.int32)), expected.mT
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_floats_are_packed_from_any_view(cpu, dtype):
    a, b = _bytes((7, 300), np.int8) // 32, _bytes((300, 45), np.int8) // 32
    x, y = xp.asarray(a.astype(dtype)), xp.asarray(b.astype(dtype))
    _assert_exact(x, y, a.astype(np.int64) @ b, dtype)


@pytest.mark.parametrize("filters", [16, 37])
def test_codes_are_rescaled_by_column_in_whole_and_partial_vectors(way, filters):
    x, a = _centred(_bytes((1, 29, 70)), 100)
    w, b = _centred(_bytes((1, 70, filters)), 128, signed=True)
    scales = 2.0 ** -(np.arange(filters) % 5 + 7)
    bias = (np.arange(filters, dtype=np.int32) - 9) * 1001
    result = xp.conv1d(
        x,
        w,
        xp.asarray(bias),
        channel_scales=xp.asarray(scales, dtype=xp.float32),
        out_dtype=xp.qasymm8(1.0, 130),
    )
    expected = np.clip(np.rint((a @ b[0] + bias) * scales), -130, 125)
    np.testing.assert_array_equal(np.asarray(result.astype(xp.float32)), expected)


@pytest.mark.parametrize(("channels", "padding"), [(1, 1), (3, 4), (21, 1), (70, 1)])
def test_convolution_with_an_odd_depth(way, channels, padding):
    x, image = _centred(_bytes((1, 3, 4, 5, channels)), 100)
    w, taps = _centred(_bytes((3, 3, 3, channels, 18)), 140)
    padded = np.pad(image, [(0, 0), *[(padding, padding)] * 3, (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3, 3), (1, 2, 3))
    expected = np.einsum("ndhwczyx,zyxcf->ndhwf", windows, taps)
    backwards = (slice(None), *[slice(None, None, -1)] * 3)
    for view in (x, x[backwards].copy()[backwards]):
        result = xp.conv3d(view, w, padding=padding, out_dtype=xp.float32)
        np.testing.assert_array_equal(np.asarray(result), expected)


@pytest.mark.parametrize(
    ("lanes", "flags", "expected"),
    [
        (16, "avx2 avx512bw avx512vl avx512_vnni", "avx512"),
        (16, "avx2 avx512bw avx512vl avx512_vnni avx_vnni", "avx512"),
        (16, "avx2 avx512bw avx512vl", ""),
        (8, "avx2 avx_vnni", "avx"),
        (8, "avx2 avx512bw avx512vl avx512_vnni", ""),
        (4, "avx2 avx_vnni", ""),
        (4, "asimd asimdhp asimddp", "udot"),
        (4, "asimd asimdhp", ""),
    ],
)
def test_vnni_needs_its_flag_and_registers_to_match(lanes, flags, expected):
    assert choose_vnni(lanes, f"flags : fpu {flags}\n") == expected
