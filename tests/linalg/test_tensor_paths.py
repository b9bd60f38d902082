"""An H100's other kernels, each asked for by name. Other devices run their own."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import clarray as xp
from clarray._kernels.gemm import tuning
from clarray._runtime.programs import Programs
from tests.linalg.test_tensor_cores import framed
from tests.support import assert_equal


def devices_for(kind):
    """Return a device for each shipped tiling of `kind`, or else the default one."""
    device = xp.default_device()
    traits = device._traits
    shipped = tuning.shipped(traits, kind, 4) if traits.ptx_capability == 90 else []
    return [device._posing_as(traits._replace(trial=(kind, each))) for each in shipped] or [device]


def on(device, *arrays):
    views = [each[...] for each in arrays]
    for view in views:
        view._device = device
    return views


def multiply(kind, a, b):
    device = devices_for(kind)[0]
    return xp.asarray(a, device=device) @ xp.asarray(b, device=device)


def correlate(x, w, stride=1, padding=0, dilation=1):
    padded = np.pad(x.astype(np.float64), [(0, 0), *[(padding, padding)] * (x.ndim - 2), (0, 0)])
    axes = tuple(range(1, x.ndim - 1))
    taps = sliding_window_view(padded, [(n - 1) * dilation + 1 for n in w.shape[:-2]], axes)
    steps = [1, *[stride] * len(axes), 1, *[dilation] * len(axes)]
    taps = np.moveaxis(taps[tuple(slice(None, None, step) for step in steps)], x.ndim - 1, -1)
    return np.tensordot(taps, w.astype(np.float64), x.ndim - 1)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("batch", "rows", "depth", "columns", "margin"),
    [((), 132, 204, 140, 4), ((), 131, 85, 67, 1), ((), 19, 2901, 30, 1), ((3,), 9, 3, 35, 1)],
)
def test_split_operands_are_read_to_their_edges(transposed, batch, rows, depth, columns, margin):
    a, x = framed((*batch, rows, depth), np.float32, margin, transposed)
    b, y = framed((*batch, depth, columns), np.float32, margin, transposed)
    for device in devices_for("split"):
        assert_equal(xp.matmul(*on(device, x, y)), a @ b)


@pytest.mark.parametrize(("rows", "depth", "margin"), [(136, 200, 8), (19, 2901, 1)])
def test_every_tiling_takes_a_transposed_weight(rows, depth, margin):
    a, x = framed((rows, depth), np.float16, margin)
    b, y = framed((depth, 203), np.float16, margin, transposed=True)
    wanted = a.astype(np.float32) @ b.astype(np.float32)
    codes = [(each + 0).astype(xp.qasymm8(1.0, zero)) for each, zero in ((x, 200), (y, 31))]
    for device in devices_for("tensor"):
        assert_equal(xp.matmul(*on(device, x, y), out_dtype=xp.float32), wanted)
        assert_equal(xp.matmul(*on(device, *codes)), wanted)


@pytest.mark.parametrize("transposed", [False, True])
def test_bfloat16_is_not_taken_for_float16(transposed):
    a, x = framed((136, 200), xp.bfloat16, 8)
    b, y = framed((200, 208), xp.bfloat16, 8, transposed)
    wanted = a.astype(np.float32) @ b.astype(np.float32)
    for device in devices_for("tensor"):
        assert_equal(xp.matmul(*on(device, x, y), out_dtype=xp.float32), wanted)


@pytest.mark.parametrize("kind", ["tensor", "split"])
def test_a_sum_may_be_added_to_its_own_result(kind):
    dtype = np.float16 if kind == "tensor" else np.float32
    a, x = framed((136, 72), dtype, 8, transposed=True)
    b, y = framed((72, 200), dtype, 8)
    wanted = (a.astype(np.float32) @ b.astype(np.float32) + 2).astype(dtype)
    for device in devices_for(kind):
        c = xp.ones((136, 200), dtype=dtype, device=device)
        assert_equal(xp.addmm(c, *on(device, x, y), beta=2, out=c), wanted)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("depth", "columns"), [(64, 131), (33, 11), (1031, 64)])
def test_a_few_rows_are_summed_by_teams(device, transposed, depth, columns):
    a, x = framed((3, 3, depth), np.float16, 1)
    b, y = framed((3, depth, columns), np.float16, 1, transposed)
    wanted = a.astype(np.float32) @ b.astype(np.float32)
    assert_equal(xp.matmul(*on(device, x, y)), wanted.astype(np.float16))


@pytest.mark.parametrize(
    ("left", "right"), [((2, 3, 37, 85), (3, 85, 67)), ((3, 19, 9001), (3, 9001, 30))]
)
def test_each_matrix_of_codes_has_its_own_column_sums(left, right):
    a, b = (np.random.default_rng(0).integers(-9, 10, shape) for shape in (left, right))
    x, y = (
        xp.asarray(each.astype(np.float32)).astype(xp.qasymm8(1.0, zero))
        for each, zero in ((a, 200), (b, 31))
    )
    for device in devices_for("tensor")[::4]:
        for _ in range(3):
            assert_equal(xp.matmul(*on(device, x, y)), (a @ b).astype(np.float32))


def test_a_product_with_the_identity_is_exact_at_every_magnitude():
    rng = np.random.default_rng(0)
    bits = rng.integers(1, 0x7F800000, (136, 136), dtype=np.uint32)
    bits[:8] >>= 8
    bits[8:64] %= 0x60000000
    a = bits.view(np.float32) * rng.choice(np.float32([-1, 1]), bits.shape)
    if not xp.default_device()._traits.ptx_capability:
        a[abs(a) < np.finfo(np.float32).tiny] = 1  # Some drivers flush subnormals.
    identity = np.eye(136, dtype=np.float32)
    for each in (a, np.where(abs(a) < 2.0**90, a, 1)):
        assert_equal(multiply("split", each, identity), each)
        assert_equal(multiply("split", identity, each), each)


def test_wide_integers_are_exact():
    rng = np.random.default_rng(0)
    a, b = rng.integers(-(2**17), 2**17, (40, 24)), rng.integers(-4, 5, (24, 40))
    c, d = rng.integers(-700, 700, (2, 24, 24))
    for x, y in ((a, b), (b, a), (c, d)):
        found = multiply("split", x.astype(np.float32), y.astype(np.float32))
        assert_equal(found, (x @ y).astype(np.float32))


@pytest.mark.parametrize("depth", [100, 4100])
def test_infinities_and_nans_touch_only_their_own_sums(depth):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape, np.float32) for shape in ((140, depth), (depth, 76)))
    a[5, 70] = 0
    clean = np.asarray(multiply("split", a, b))
    a[3, 9], a[77, 99], a[139, 0], a[139, 50] = np.inf, np.nan, -np.inf, np.inf
    b[70, 75], b[1, 2] = -np.inf, np.inf
    with np.errstate(invalid="ignore"):
        wanted = np.einsum("ik,kj->ij", a.astype(np.float64), b.astype(np.float64))
    wanted = np.where(np.isfinite(wanted), clean, wanted).astype(np.float32)
    assert_equal(multiply("split", a, b), wanted)


@pytest.mark.parametrize("data", ["normal", "positive", "spread", "tiny", "huge"])
def test_a_split_product_is_as_accurate_as_a_plain_sum(data):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 32, 1024))
    a, b = {
        "normal": (a, b),
        "positive": (abs(a), abs(b)),
        "spread": (a, b) * np.exp2(rng.uniform(-40, 40, (2, *a.shape))),
        "tiny": (a * 2.0**-100, b * 2.0**60),
        "huge": (a * 2.0**120, b * 2.0**-10),
    }[data]
    a, b = a.astype(np.float32), b.T.astype(np.float32)
    exact = a.astype(np.float64) @ b.astype(np.float64)
    plain = np.cumsum(a[:, :, None] * b, axis=1, dtype=np.float32)[:, -1]
    found = np.asarray(multiply("split", a, b))
    assert np.linalg.norm(found - exact) <= 1.1 * np.linalg.norm(plain - exact)
    assert_equal(multiply("split", a, b), found)


@pytest.mark.parametrize(
    ("kind", "dtype", "image", "weights", "options"),
    [
        ("split", "float32", (2, 5, 9, 11, 12), (3, 3, 3, 12, 35), {"padding": 1}),
        ("split", "float32", (2, 9, 21, 40), (3, 2, 40, 72), {"stride": 2, "dilation": 2}),
        ("patches", "float16", (2, 5, 9, 19, 24), (3, 3, 3, 24, 72), {"padding": 1}),
        ("patches", "float16", (1, 6, 9, 11, 1), (3, 3, 3, 1, 35), {"padding": 2}),
        ("patches", "float16", (5, 19, 35, 19), (3, 3, 19, 8), {"padding": 1, "stride": 2}),
        ("patches", "float16", (3, 13, 21, 40), (2, 3, 40, 20), {"dilation": 2}),
        ("patches", "float16", (3, 21, 37, 3), (7, 7, 3, 16), {"padding": 3, "stride": 2}),
        ("tensor convolution", "float16", (2, 9, 21, 40), (3, 3, 40, 72), {"stride": 2}),
        ("patches", "float16", (1, 3, 9, 9, 32), (1, 1, 1, 32, 4), {}),
    ],
)
def test_ragged_convolutions(kind, dtype, image, weights, options):
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-2, 3, shape).astype(dtype) for shape in (image, weights))
    bias = rng.integers(-9, 9, weights[-1]).astype(dtype)
    margin = 8 if image[-1] > 3 else 0
    whole = np.full((*image[:-2], image[-2] + 2, image[-1] + 2 * margin), np.nan, dtype)
    inside = np.s_[..., 1:-1, margin : margin + image[-1]]
    whole[inside] = x
    arrays = xp.asarray(whole)[inside], xp.asarray(w), xp.asarray(bias)
    conv = xp.conv3d if len(image) == 5 else xp.conv2d
    wanted = (correlate(x, w, **options) + bias).astype(dtype)
    for device in devices_for(kind):
        assert_equal(conv(*on(device, *arrays), **options), wanted)


@pytest.mark.parametrize(
    ("image", "weights"),
    [
        ((2, 9, 21, 35, 24), (3, 3, 3, 24, 59)),
        ((1, 12, 33, 17, 16), (3, 3, 3, 16, 32)),
        ((7, 37, 41, 40), (3, 3, 40, 21)),
    ],
)
def test_work_groups_that_keep_their_weights_do_many_boxes(image, weights):
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-2, 3, shape).astype(np.float16) for shape in (image, weights))
    whole = np.full((*image[:-2], image[-2] + 2, image[-1] + 16), np.nan, np.float16)
    whole[..., 1:-1, 8:-8] = x
    turned = xp.asarray(np.moveaxis(w, -1, 0).copy())
    arrays = xp.asarray(whole)[..., 1:-1, 8:-8], xp.moveaxis(turned, 0, -1)
    conv = xp.conv3d if len(image) == 5 else xp.conv2d
    wanted = correlate(x, w, stride=2, padding=1).astype(np.float16)
    for device in devices_for("patches"):
        if not device._traits.trial or device._traits.trial[1].residents:
            few = device._posing_as(device._traits._replace(compute_units=5))
            assert_equal(conv(*on(few, *arrays), stride=2, padding=1), wanted)


def test_an_infinite_pixel_reaches_only_its_own_windows():
    rng = np.random.default_rng(0)
    x, w = (
        rng.integers(-2, 3, n).astype(np.float32) for n in ((2, 5, 9, 11, 12), (3, 3, 3, 12, 35))
    )
    x[0, 0, 0, 0, 0], x[1, 2, 5, 10, 11], x[1, 4, 1, 3, 7] = np.inf, -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        wanted = correlate(x, w, padding=1).astype(np.float32)
    arrays = xp.asarray(x), xp.asarray(w), xp.zeros(35, dtype=xp.float32)
    for device in devices_for("split"):
        assert_equal(xp.conv3d(*on(device, *arrays), padding=1), wanted)


@pytest.mark.parametrize("groups", [1, 2])
def test_patches_of_codes_lose_their_zero_points(groups):
    rng = np.random.default_rng(0)
    x, w = rng.integers(-7, 8, (2, 5, 9, 19, 48 * groups)), rng.integers(-3, 4, (3, 3, 3, 48, 72))
    arrays = [
        xp.asarray(each.astype(np.float32)).astype(xp.qasymm8(1.0, zero))
        for each, zero in ((x, 200), (w, 31))
    ]
    parts = zip(np.split(x, groups, -1), np.split(w, groups, -1), strict=True)
    wanted = np.concatenate([correlate(*each, padding=1) for each in parts], -1)
    for device in (*devices_for("patches"), *devices_for("tensor convolution")):
        found = xp.conv3d(*on(device, *arrays), padding=1, groups=groups, out_dtype=xp.float32)
        assert_equal(found, wanted.astype(np.float32))


@pytest.mark.parametrize("transposed", [False, True])
def test_tf32_is_used_only_while_it_is_asked_for(transposed):
    a, x = framed((1000, 540), np.float32, 1, transposed)
    nudge = np.float32(1 + 2.0**-14)
    y = xp.asarray(np.eye(540, dtype=np.float32) * nudge)
    cuts = xp.default_device()._traits.ptx_capability >= 80
    assert_equal(x @ y, a * nudge)
    with xp.matmul_precision("tf32"):
        assert_equal(x @ y, a if cuts else a * nudge)
        with xp.matmul_precision("float32"):
            assert_equal(x @ y, a * nudge)
        assert_equal(x @ y, a if cuts else a * nudge)
    assert_equal(x @ y, a * nudge)


def test_a_precision_that_is_set_stays_and_reaches_convolutions():
    rng = np.random.default_rng(0)
    x, w = rng.integers(1, 4, (1, 16, 32, 32, 20)), rng.integers(1, 4, (3, 3, 3, 20, 40))
    arrays = xp.asarray(x + 2.0**-12, dtype=xp.float32), xp.asarray(w, dtype=xp.float32)
    cuts = xp.default_device()._traits.ptx_capability >= 80
    with xp.matmul_precision("float32"):
        xp.matmul_precision("tf32")
        found = np.asarray(xp.conv3d(*arrays, padding=1))
    assert np.array_equal(found, correlate(x, w, padding=1)) == cuts
    assert np.all(np.asarray(xp.conv3d(*arrays, padding=1)) > correlate(x, w, padding=1))


@pytest.mark.parametrize("name", ["high", "TF32", None, np.float32])
def test_an_unknown_precision_is_refused(name):
    with pytest.raises(ValueError, match='matmul_precision: takes "float32" or "tf32", not'):
        xp.matmul_precision(name)


def test_a_kernel_that_does_not_build_gives_way_to_its_portable_twin(small_gpu, monkeypatch):
    def refusing(programs, source, *rest):
        if "cp.async" in source:
            raise RuntimeError("no such instruction")
        return build(programs, source, *rest)

    build = Programs.kernel
    monkeypatch.setattr(Programs, "kernel", refusing)
    device = small_gpu._posing_as(small_gpu._traits._replace(ptx_capability=90))
    kind = "complex double"
    shipped = tuning._table("tuning")["nvidia"][kind]
    monkeypatch.setitem(tuning._table("tuning"), device.name, {kind: shipped})
    a, x = framed((70, 70), np.complex64, 1)
    with pytest.warns(RuntimeWarning, match="a slower kernel is used: no such instruction"):
        assert_equal(xp.matmul(*on(device, x, x)), a @ a)
