"""ndarray's methods and attributes, NumPy's keywords, and results that stand for its scalars."""

import math

import numpy as np
import pytest

import clarray as xp
from tests.device_needs import as_held, held_dtype, lacks_float64
from tests.like_numpy import assert_like_numpy

COVERS = ["amax", "amin", "argwhere", "cumprod", "cumsum", "flatnonzero", "ptp"]

X = np.array([[3.0, -1.5, 0.0, 2.0], [0.5, 4.0, -2.0, 1.0], [-3.0, 0.25, 6.0, 5.0]])
MASK = np.array([[True, False, True, True], [True, True, False, True], [False, True, True, True]])


def facts(x):
    flags = x.flags
    return x, x.strides, flags.c_contiguous, flags["F"], flags.writeable


def python_types(lib):
    """Return what has NumPy take `float` and `complex` as a device with no float64 does."""
    return {"float": np.float32, "complex": np.complex64} if lib is np and lacks_float64() else {}


def assigning(statement):
    def code(lib, x):
        exec(statement, {"lib": lib, "x": x, **python_types(lib)})

    return code


EXPRESSIONS = """
[facts(y) for y in (x, x.T, x[:, ::2], x.copy("F"), x.T.copy("K"), x.T.copy("A"), x.T.copy())]
[facts(x.T.astype(int, order)) for order in "CFAK"]
[y.ravel(order) for y in (x, x.T, x[::-1, ::2], x[0, 0, ...]) for order in "CFAK"]
[x.T.flatten(order) for order in "CFAK"]
x.reshape(2, -1, order="F"), x.T.reshape(6, 2, order="A"), x[:0].reshape(0, 7, order="F")
x.base is None, x[1:][::2].base is x, x.flatten().base is None, x.T.flags.owndata
x.astype(float, copy=False) is x, x.astype(float, "F", copy=False) is x
x[None].squeeze(), x.swapaxes(0, -1), x.real, x.imag, (x + 2j).imag, (x + 2j).conj(), x.conjugate()
x.item(5), x.T.item(-2), x.item(1, 2), x.item((2, 0)), x.T.tobytes(), x.tobytes("F")
x.flat[5], x.T.flat[2:9:3], x.T.flat[[1, 7]], list(x.T.flat), len(x.flat), x.flat > 0, x.flat.copy()
x == None, x != None, divmod(x, 2), divmod(7, x + 9)
x.argsort(), x.nonzero(), x.take([2, 0], 1), x.repeat(2, 0), x.trace(), x.diagonal(1), x.dot(x.T)
x.clip(0, 2), x.clip(max=1), x.round(), x.round(1), x[0].searchsorted(9.0)
x.compress([True, False, True], 0), mask.astype(int).choose([x, -x])
lib.take_along_axis(x, x.argpartition(1), 1)[:, 1]
x.sum(0, None, None, True), x.sum(where=mask), x.sum(1, initial=2), mask.sum(0, where=mask[0])
x.prod(1, where=mask, initial=2), lib.sum(x, 0, out=x[0]), x[:0].sum(0, initial=1)
x.max(0, initial=1), lib.min(x, 1, where=mask, initial=0), x[:0].max(0, initial=-1)
lib.amax(x, 1), lib.amin(x), lib.ptp(x), lib.ptp(x, 0, keepdims=True), lib.ptp([1, 5])
x.mean(0, where=mask), lib.mean(x, 1, out=x[:, 0]), mask.mean(dtype=float), x.mean(dtype=int)
x.var(ddof=1), x.std(0, ddof=1), lib.var(x, 1, where=mask, ddof=1), lib.std(x, where=mask)
x.var(1, mean=x.mean(1, keepdims=True)), mask.std(dtype=float), lib.var(x + 1j * x, where=mask)
(x != 0).all(1, where=mask), lib.any(x > 5, 0, where=~mask), x.argmax(0, lib.zeros(4, int))
x.cumsum(), x.cumprod(0), lib.cumsum(mask, 1), lib.cumprod([1, 2, 3]), lib.cumsum(x, 0, out=x)
[getattr(x[0, 0], name)(-1) for name in ("sum", "prod", "max", "argmin", "any", "cumsum")]
lib.argwhere(mask), lib.argwhere(x[:0]), lib.argwhere(1), lib.flatnonzero(x.T), lib.where(mask)
x[0, 1].is_integer(), (x[0, 1] // 1).is_integer()
round(x[0, 1]), round(x[2, 1], 1), math.floor(x[0, 1]), f"{x[0, 1]:6.2f}"
f"{x[2, 1]} {x.sum() > 0}", list(range(mask.sum())), [0] * mask.sum(), sorted(x[0])
lib.isscalar(lib.linalg.norm(x)), lib.isscalar(lib.median(x)), lib.isscalar(lib.inner(x[0], x[1]))
(n := x.sum() * math.nan) in {n}
{3.0: "found"}[x[0, 0]], len({*mask.ravel()}), lib.isscalar(x.sum()), lib.isscalar(lib.array(1))
"""
STATEMENTS = """
x.shape = (2, -1)
x.fill(7); x[0].fill(x[1, 1] + 1)
x.flat[::5] = 9; x.T.flat[1:8] = [1, 2, 3]; x[:, ::2].flat[3] = -7
x.T.flat = [1, 2, 3, 4, 5]
z = x.view(complex); z.real = [1, 2]; z.imag += 1; x[0].real = 4
x.sort(); x[:, ::2].sort(axis=0)
x[0].partition(3); x[0, :3].sort(); x.put([4, -1], [8, 9])
t = step = x[0, 0] - x[0, 1]; t += step; t += step; x[0, :2] = [t, step]
n = (x > 0).sum(); n /= 2; n += x[0]; x[1] = n
a = b = lib.array(1.0); a += 1; c = d = a.copy(); c += 1; e = x[0, 2, ...]; e += b * d
"""


@pytest.mark.parametrize("source", EXPRESSIONS.strip().splitlines())
def test_expressions(source):
    def code(lib, x, mask):
        names = {"facts": facts, "math": math, **python_types(lib)}
        return eval(source, {"lib": lib, "x": x, "mask": mask, **names})

    assert_like_numpy(code, X, MASK, rtol=1e-14)


@pytest.mark.parametrize("source", STATEMENTS.strip().splitlines())
def test_statements(source):
    assert_like_numpy(assigning(source), X)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("x.T.shape = 12", AttributeError),
        ("x.shape = 5", ValueError),
        ("x.imag = 1", TypeError),
        ("x.setflags(write=False); x[0] = 1", ValueError),
        ("x.flags.writeable = False; x.sort()", ValueError),
        ("x.flags.writeable = False; x[0].flags.writeable = True", ValueError),
        ("x.flat[12]", IndexError),
        ("x.item(12)", IndexError),
        ("x.item(0, 0, 0)", ValueError),
        ("x.fill([1, 2])", ValueError),
        ("x.ravel('X')", ValueError),
        ("x.reshape(12, order='K')", ValueError),
        ("x.astype(int, casting='safe')", TypeError),
        ("x.max(where=x > 0)", ValueError),
        ("x.sum(where=x)", TypeError),
        ("x.sum(where=[True, False])", ValueError),
        ("x.sum(0, out=lib.zeros(3))", ValueError),
        ("x[0, 0].mean(0)", np.exceptions.AxisError),
        ("lib.var(x, ddof=1, correction=1)", ValueError),
        ("lib.where(x > 0, x)", ValueError),
        ("round(x)", TypeError),
        ("hash(lib.array(1))", TypeError),
    ],
)
@pytest.mark.parametrize("lib", [np, xp], ids=["numpy", "clarray"])
def test_errors(lib, source, error):
    with pytest.raises(error):
        assigning(source)(lib, lib.array(X))


def test_a_scalar_is_truncated():
    assert math.trunc(xp.asarray(X)[0, 1]) == math.trunc(X[0, 1])


def test_a_broadcast_view_stays_read_only():
    with pytest.raises(ValueError, match="cannot be made writeable"):
        xp.broadcast_to(xp.ones(1), 3).setflags(write=True)


def test_get_returns_numpy_arrays():
    x, out = xp.asarray(X).T, np.empty((4, 3), held_dtype())
    assert x.get().flags.c_contiguous
    assert x.get(out=out) is out
    for found in (out, x.get(order="F"), x.to_numpy()):
        np.testing.assert_array_equal(found, as_held(X.T), strict=True)


def test_ndarray_is_the_class_and_takes_parameters():
    assert xp.ndarray is xp.CLArray
    assert xp.ndarray[tuple[int], xp.dtype].__origin__ is xp.CLArray


def test_quantized_arrays_give_their_values():
    x = xp.asarray(X, xp.qasymm8(0.25, 20))
    for code in (
        lambda y: y.sum(1, where=MASK, initial=1),
        lambda y: y.prod(1, where=MASK),
        lambda y: y.max(0, where=MASK, initial=1),
        lambda y: y.mean(where=MASK),
        lambda y: y.std(where=MASK),
        lambda y: y.all(1, where=MASK),
        np.ptp,
        np.argwhere,
    ):
        np.testing.assert_allclose(np.asarray(code(x)), code(np.float32(X)), 1e-6, strict=True)


@pytest.mark.parametrize(
    "scalar_of",
    [
        lambda x: xp.unstack(x)[1],
        lambda x: xp.choose(1, x),
        lambda x: xp.kron(x[0], x[1]),
        lambda x: xp.nan_to_num(x[0]),
        xp.nanvar,
        xp.special.logsumexp,
    ],
)
def test_adding_to_a_scalar_result_changes_nothing_else(scalar_of):
    x = xp.asarray([1.0, 3.0])
    total = first = scalar_of(x)
    before = float(first)
    total += 1
    assert (float(total), float(first), x.tolist()) == (
        float(as_held(np.float64(before + 1))),
        before,
        [1, 3],
    )
