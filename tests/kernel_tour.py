"""A small workload for each family of kernels, which test_portability.py runs in the GPU shapes.

Oclgrind interprets, so sizes are just large enough to reach each strategy, with ragged edges and
more than one work-group. Each function takes the widest real dtype of the device.
"""

import numpy as np
import pytest
from scipy import linalg, special, stats

import clarray as xp
from clarray._kernels.fft import fft_lines as fourier_lines
from clarray._kernels.gemm import gemm_gpu, gemm_problem
from clarray._kernels.linalg import householder, spectral
from clarray._kernels.pool import pool
from clarray._kernels.sort import sort as radix_sort
from clarray._ops.linalg import orthogonal
from tests import quantized_model, quantized_nn_model
from tests.like_numpy import assert_like_numpy
from tests.linalg.test_spectra import keep_from_lapack, shrink_blocks
from tests.nn import references
from tests.nn.test_attention import operands as attention_operands
from tests.nn.test_conv_pool_col2im import convolved, plain, taps_of
from tests.quantized_nn_model import assert_codes, coded, steps
from tests.support import assert_equal, random, wide

FAMILIES = []


def family(function):
    FAMILIES.append(function)
    return function


def whole(shape, dtype, seed=0):
    """Return small whole numbers, whose sums and products are exact in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def assert_near(actual, expected):
    tolerance = 1000 * np.finfo(actual.dtype).eps
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=tolerance, atol=tolerance)


@family
def elementwise(real):
    assert_like_numpy(lambda lib, x: x * 0.5 + x[0], whole((9, 132), real))
    assert_like_numpy(lambda lib, x: x[1:, ::-2] - x[1:, 1::2], whole((4, 270), "float16"))
    assert_like_numpy(lambda lib, x: x * x, whole(1032, "float16"))
    assert_like_numpy(lambda lib, x: lib.add(x, x, out=x), whole(1032, "int8"))
    assert_like_numpy(lambda lib, x: lib.asarray(x.T, order="C"), whole((65, 67), real))
    assert_like_numpy(lambda lib: lib.arange(3, 600, 2))


@family
def scalar_functions(real):
    x, y = whole(20, "int64", 1), whole(20, "int64", 2)
    assert_like_numpy(lambda lib, x, y: (x // y, lib.gcd(x, y), x << abs(y)), x, y)
    x = np.linspace(0.1, 9, 20, dtype=real)
    z = x * np.asarray(0.3 - 0.2j, np.result_type(real, "complex64"))
    for name in ("exp", "log", "square"):
        assert_near(getattr(xp, name)(z), getattr(np, name)(wide(z)))
    assert_like_numpy(lambda lib, z: lib.searchsorted(z, z[::-1]), z)
    assert_like_numpy(lambda lib, x: (x % 2, lib.frexp(x)), x)
    assert_near(xp.exp(x), np.exp(wide(x)))
    assert_like_numpy(lambda lib, x: lib.spacing(x), x.astype("float16"))
    assert_like_numpy(lambda lib, x: lib.spacing(x), x.astype(xp.bfloat16))
    assert_like_numpy(lambda lib, y: y.astype(xp.bfloat16), y << 40)
    for name in ("erfc", "gammaln", "ndtr"):
        assert_near(getattr(xp.special, name)(xp.asarray(x)), getattr(special, name)(wide(x)))


@family
def reductions(real):
    for shape, axis in (((5, 131), 1), ((37, 12), 0), ((37, 7), 0), ((4500,), 0)):
        x = whole(shape, real)
        assert_like_numpy(lambda lib, x, axis: (x.sum(axis), x.argmax(axis)), x, axis)
    for axis in (0, 1):
        x = whole((37, 12), real)
        assert_near(xp.linalg.vector_norm(x, axis=axis), np.linalg.vector_norm(x, axis=axis))


@family
def softmax(real):
    for shape, axis in (((5, 132), 1), ((3, 37), 1), ((37, 7), 0), ((1, 9000), 1)):
        x = random(shape, real)
        assert_near(xp.softmax(x, axis), special.softmax(wide(x), axis))
    x = random((3, 4, 5), real)
    assert_near(xp.log_softmax(x, (0, 2)), special.log_softmax(wide(x), (0, 2)))
    assert_near(xp.log_softmax(x, 2), special.log_softmax(wide(x), 2))


@family
def scans(real):
    for shape, axis in (((3, 131), 1), ((37, 7), 0), ((4500,), 0)):
        assert_like_numpy(lambda lib, x, axis: lib.cumsum(x, axis), whole(shape, real), axis)


@family
def sorts(real):
    assert_like_numpy(lambda lib, x: lib.argsort(x, stable=True), whole((3, 37), real))
    assert_like_numpy(lambda lib, x: lib.argsort(x, stable=True), random(2100, "int8"))
    assert sorted(xp.random.default_rng(0).permutation(2100).tolist()) == [*range(2100)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(radix_sort, "_LEAST_TILES_BY_DIGIT", 1)
        assert_like_numpy(lambda lib, x: lib.sort(x), random((2, 2101), "int8"))
    assert_like_numpy(
        lambda lib, x: lib.quantile(x, [0, 0.4], method="lower"), random(2100, "int16")
    )
    assert_like_numpy(lambda lib, x: lib.isin(x[:300], x[20:]), whole(1100, real))


@family
def indexing(real):
    x, picks = whole(70, real), whole(300, "int64")
    assert_like_numpy(lambda lib, x, picks: (x[picks], x[x > 0]), x, picks)
    assert_like_numpy(lambda lib, x, picks: lib.put(x, picks, lib.arange(300)), x, picks)
    assert_like_numpy(lambda lib, table, x: lib.searchsorted(table, x), np.sort(x), x)

    def update(lib, x, picks):
        mask, square = x > 0, x[:81].reshape(9, 9)
        x[mask] = -x[mask]
        square[picks, picks[::-1]] = -x[-300:]
        square[picks[:40], 2:] = -x[-280:].reshape(40, 7)
        return x, lib.flatnonzero(mask[3:]), square[picks[::-1], picks]

    assert_like_numpy(update, whole(4400, real), picks)


@family
def indexing_without_waits(real):
    def move(x, picks):
        x[picks + 20] = x[picks]

    x, picks = whole(70, real), whole(300, "int64")
    array, compiled = xp.asarray(x), xp.compile(move)
    compiled(array, xp.asarray(picks))
    move(x, picks)
    assert_equal(array, x)
    picks[::7] = 500
    compiled(array, xp.asarray(picks))
    with pytest.raises(IndexError, match="500 is out of range"):
        array.tolist()


@family
def statistics(real):
    x, places = random(301, real), abs(whole(301, "int64"))
    edges = np.linspace(-2, 2, 5, dtype=real)
    assert_equal(xp.histogram(x, edges)[0], np.histogram(x, edges)[0])
    for bins in (5, 1030, 8200):
        assert_near(xp.bincount(places, x, bins), np.bincount(places, x, bins))
    assert_equal(xp.bincount(places, minlength=8200), np.bincount(places, minlength=8200))
    assert_near(xp.interp(x, edges, edges**2), np.interp(x, edges, edges**2))
    assert_near(xp.convolve(x, edges), np.convolve(x, edges))
    assert_near(xp.median(x), np.median(x))


@family
def ufunc_methods(real):
    x, picks = whole(70, real), whole(70, "int64")
    assert_like_numpy(lambda lib, x, picks: lib.add.at(x, picks, x.copy()), x, picks)
    assert_like_numpy(lambda lib, x: lib.add.reduceat(x, [0, 9, 4]), x)
    assert_like_numpy(lambda lib, x: lib.subtract.accumulate(x), x)
    x, picks = whole(2100, real), whole(2100, "int64")
    assert_like_numpy(lambda lib, x, picks: lib.add.at(x, picks, x.copy()), x, picks)
    assert_like_numpy(lambda lib, x: lib.cross(x, x[::-1]), x[:30].reshape(10, 3))


@family
def products(real):
    a, b, c = whole((20, 12), real, 1), whole((12, 24), real, 2), whole((20, 24), real, 3)
    assert_equal(xp.addmm(c, a, b, beta=2), a @ b + 2 * c)
    assert_like_numpy(lambda lib, a, b: a.T[1:] @ b[1:].T, a, c.T.copy())
    assert_like_numpy(lambda lib, a, b: a @ b, whole((3, 37), real), whole((37, 13), real))
    assert_like_numpy(lambda lib, a: a @ a.mT, whole((90, 7, 2), real))
    assert_like_numpy(lambda lib, w: w[0] @ w.T, whole((65, 136), "float16"))
    with pytest.MonkeyPatch.context() as patch:
        # Or only a far longer depth would be split.
        patch.setattr(gemm_gpu, "_JOIN_COST", 0)
        patch.setattr(gemm_gpu, "_PART_COST", 0)
        assert_like_numpy(lambda lib, a, b: a @ b, whole((9, 130), real), whole((130, 10), real))


@family
def windows(real):
    for channels in (3, 4):
        x, w = whole((1, 4, 5, channels), real, 1), whole((2, 2, channels, 4), real, 2)
        expected = convolved(x, w, **plain(2, padding=1))
        assert_equal(xp.conv2d(x, w, padding=1), expected.astype(real))
    assert_equal(xp.max_pool(x, 2, stride=1, layout="NHWC"), taps_of(x, (2, 2), **plain(2)).max(0))
    x, w = whole((1, 5, 3, 5), real, 1), whole((2, 2, 1, 5), real, 2)
    expected = convolved(x, w, groups=5, **plain(2, padding=1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "_LEAST_STACKS_PER_UNIT", 0)
        assert_equal(xp.conv2d(x, w, padding=1, groups=5), expected.astype(real))
    columns = np.arange(1, 37, dtype=real).reshape(1, 4, 9)
    expected = np.asarray([[[[66, 70], [78, 82]]]], real)
    assert_equal(xp.col2im(columns, (2, 2), (2, 2), padding=1), expected)


@family
def attention(real):
    # Tiles with ragged edges; one token against keys in parts; and whole vectors in two strips.
    for sizes in ((2, 1, 9, 70, 5, 3), (3, 1, 1, 515, 2, 3), (1, 1, 17, 9, 4, 68)):
        q, k, v = attention_operands(*sizes, real, batch=())
        options = {"mask": random(sizes[2:4], "bool"), "causal": True, "key_lengths": sizes[3] - 2}
        assert_near(xp.nn.attention(q, k, v, **options), references.attention(q, k, v, **options))


@family
def layers(real):
    x = random((2, 5, 12), real)
    assert_near(xp.nn.layer_norm(x, x[0, 0]), references.layer_norm(x, x[0, 0]))
    assert_near(xp.nn.group_norm(x, 5, layout="NCW"), references.group_norm(x, 5))
    assert_near(xp.nn.gelu(x, approximate=True), references.gelu(wide(x), True))
    images, first = x[None], {"layout": "NCHW"}
    assert_near(
        xp.nn.resize(images, (7, 8), mode="cubic", **first),
        references.resize(images, (7, 8), "cubic"),
    )
    assert_equal(xp.nn.resize(images, (3, 13), **first), references.resize(images, (3, 13)))
    grid = 2 * random((1, 3, 3, 2), real)
    wild = np.resize(np.array([np.nan, 0, np.inf, 1e30, -np.inf, -5e9, 1], real), grid.shape)
    for mode, padding in (("linear", "zeros"), ("cubic", "reflection"), ("linear", "border")):
        sampled = xp.nn.grid_sample(images, np.hstack([grid, wild]), mode=mode, padding=padding)
        assert_near(sampled[:, :3], references.grid_sample(images, grid, mode, padding))
    for shape in ((3, 37), (1, 4200)):
        x = whole(shape, real)
        assert_equal(xp.nn.top_k(x, 3)[1], references.top_k(x, 3)[1])


@family
def quantized(real):
    dtype, result = xp.qasymm8(0.05, 100), xp.qasymm8(2.0, 128)
    values = random(70, "float32")
    codes = quantized_model.each(lambda x: quantized_model.quantize(x, dtype), "uint8", values)
    assert_codes(xp.asarray(values).astype(dtype), codes, dtype)
    a, b = random((9, 12), "uint8", 1), random((12, 10), "uint8", 2)
    scales = np.linspace(0.5, 2, 10, dtype="float32")
    expected = quantized_model.each(
        lambda total, scale: quantized_nn_model.product(total, dtype, dtype, result, scale),
        "uint8",
        steps(a, dtype) @ steps(b, dtype),
        scales,
    )
    device = xp.default_device()
    for dots_bytes in (False, True):
        with xp.use_device(device._posing_as(device._traits._replace(dots_bytes=dots_bytes))):
            x, y = coded(a, dtype), coded(b, dtype)
            assert_codes(xp.matmul(x, y, out_dtype=result, channel_scales=scales), expected, result)
    for shape, axis in (((3, 37), 1), ((37, 12), 0), ((1, 4503), 1)):
        x = random(shape, "uint8")
        expected = quantized_nn_model.softmax(x, dtype, (axis,))
        actual = xp.softmax(coded(x, dtype), axis)
        assert_codes(actual, expected, quantized_nn_model.softmax_dtype(dtype))


@family
def fourier_transforms(real):
    cases = ("fft", (2, 512), 1), ("fft", (15, 3), 0), ("rfft", (34,), 0), ("rfft", (3, 64), 1)
    for name, shape, axis in cases:
        x = random(shape, real)
        assert_near(getattr(xp.fft, name)(x, axis=axis), getattr(np.fft, name)(wide(x), axis=axis))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fourier_lines, "_LEAST_SIZE", 0)
        x = random((3, 120), np.result_type(real, "complex64"))
        assert_near(xp.fft.fft(x), np.fft.fft(wide(x)))


@family
def factorizations(real):
    a = random((3, 5, 5), real) / 4 + np.eye(5, dtype=real)[::-1]
    assert_near(xp.linalg.inv(a), np.linalg.inv(wide(a)))
    assert_near(xp.linalg.det(a), np.linalg.det(wide(a)))
    assert_near(xp.linalg.cholesky(a @ a.mT), np.linalg.cholesky(wide(a @ a.mT)))
    a, b = a[:, 1:4, 1:4], a[0, :3]
    assert_near(xp.linalg.solve(a, b), np.linalg.solve(wide(a), b))
    assert_near(xp.linalg.det(a), np.linalg.det(wide(a)))
    a = random((65, 65), real) / 32 + np.eye(65, dtype=real)[::-1]
    assert_near(xp.linalg.det(a), np.linalg.det(wide(a)))
    a, b = a[:25, 40:], a[:25, :9]
    assert_near(xp.linalg.solve(a, b), np.linalg.solve(wide(a), b))
    a = np.eye(35, dtype=real) + 1
    assert_near(xp.linalg.cholesky(a), np.linalg.cholesky(wide(a)))
    tall = random((530, 5), real)
    assert_near(xp.linalg.lu_factor(tall)[0], linalg.lu_factor(wide(tall))[0])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(orthogonal, "_LEAST_SIZE", 0)
        patch.setattr(householder, "_LEAST_PARTED_BYTES", 1000)
        patch.setattr(householder, "_PART_ROWS", 128)
        for x in (random((21, 18), real), random((261, 3), real)):
            assert_near(xp.linalg.qr(x, "r"), np.linalg.qr(wide(x), "r"))


@family
def spectra(real):
    def decompose(a):
        hermitian = a[..., : a.shape[-1], :] + a[..., : a.shape[-1], :].mT
        values, vectors = map(np.asarray, xp.linalg.eigh(hermitian))
        assert_near((vectors * values[..., None, :]) @ vectors.mT, hermitian)
        u, values, vh = map(np.asarray, xp.linalg.svd(a, full_matrices=False))
        assert_near((u * values[..., None, :]) @ vh, a)

    with pytest.MonkeyPatch.context() as patch:
        keep_from_lapack(patch)
        decompose(random((2, 4, 3), real))
        if xp.default_device()._traits.is_cpu:
            return
        decompose(random((5, 5), real))
        patch.setattr(spectral, "_LARGEST_JACOBI_ORDER", 2)
        shrink_blocks(patch, panel=4)
        a = random((9, 9), real)
        # Equal values, which make the merges rotate.
        a[5:], a[:, 5:], a[5:, 5:] = 0, 0, np.eye(4, k=1)
        decompose(a)
        assert_near(xp.linalg.svdvals(a[:3, :3]), np.linalg.svdvals(wide(a[:3, :3])))


@family
def fusion(real):
    def centred(x):
        return (x - x.max(axis=1, keepdims=True)) * x.sum(axis=1, keepdims=True)

    for shape in ((5, 132), (3, 37)):
        x = whole(shape, real)
        assert_equal(xp.fuse(centred)(xp.asarray(x)), centred(x))


@family
def fused_statements(real):
    def smooth(a, b):
        b[1:-1, 1:] = 0.5 * (a[2:, :-1] + a[:-2, 1:]) - a[0, 1:]
        return (a * a + 1).sum(axis=0)

    def layer(a, b):
        return abs(a[:20, :12] @ b[:12, :24] + b[0, :24])

    hosts = whole((35, 67), real, 1), whole((35, 67), real, 2)
    arrays = [xp.asarray(host) for host in hosts]
    for function, launches in ((smooth, 3), (layer, 2)):
        with xp.profile() as ran:
            actual = xp.fuse(function)(*arrays)
        assert len(ran.kernels) <= launches
        assert_equal(actual, function(*hosts))
        assert_equal(arrays[1], hosts[1])


@family
def computed_factors(real):
    def centred(a, b):
        return (a - a[0]) @ (2 * b)

    x, w = whole((1, 5, 6, 4), real, 3), whole((2, 2, 4, 4), real, 4)
    with pytest.MonkeyPatch.context() as patch:
        # Or only far larger factors would be computed.
        patch.setattr(gemm_problem, "_LEAST_COMPUTED_SIZE", 0)
        a, b = whole((21, 13), real, 1), whole((13, 11), real, 2)
        assert_equal(xp.fuse(centred)(xp.asarray(a), xp.asarray(b)), centred(a, b))
        actual = xp.fuse(lambda x, w: xp.conv2d(x + 1, w, padding=1))(*map(xp.asarray, (x, w)))
    assert_equal(actual, convolved(x + 1, w, **plain(2, padding=1)).astype(real))


@family
def joined_steps(real):
    def relax(x, y):
        # Each step reads what other work-items wrote in the one before.
        for _ in range(2):
            y[1:] = x[:-1, ::-1] + 2
            x[...] = y[::-1] - y.max(axis=0)
            y[:, 0] = x.sum(axis=1)
        return x.sum()

    hosts = whole((7, 37), real, 1), whole((7, 37), real, 2)
    arrays = [xp.asarray(host) for host in hosts]
    with xp.profile() as ran:
        actual = xp.compile(relax)(*arrays)
    assert len(ran.kernels) <= 2
    assert_equal(actual, relax(*hosts))
    for array, host in zip(arrays, hosts, strict=True):
        assert_equal(array, host)


@family
def block_quantized_weights(real):
    for bits, group_size, columns, dtype in ((4, 32, 160, "float16"), (8, 12, 29, "float32")):
        host = random((21, columns)).astype(dtype)
        w = xp.quantize_blocks(host, bits=bits, group_size=group_size)
        values = np.asarray(xp.dequantize(w))
        assert abs(values - host).max() < 8 / 2**bits
        assert_equal(w[[20, 3]], values[[20, 3]])
        for rows in (1, 6):
            x = whole((rows, columns), dtype)
            found = xp.addmm(x[0, :21], x, w.T, out_dtype=xp.float32)
            assert_near(found, wide(x) @ values.T + x[0, :21])


@family
def random_numbers(real):
    generator, count = xp.random.default_rng(0), 301
    samples = {
        stats.norm(): generator.standard_normal(count),
        stats.randint(3, 10): generator.integers(3, 10, count),
        stats.gamma(2.5): generator.standard_gamma(2.5, count),
        stats.hypergeom(50, 30, 10): generator.hypergeometric(30, 20, 10, 1100),
        stats.poisson(30): generator.poisson(30, count),
        stats.binom(10, 0.7): generator.binomial(10, 0.7, count),
    }
    for law, values in samples.items():
        assert abs(np.asarray(values).mean() - law.mean()) < 4 * law.std() / count**0.5
