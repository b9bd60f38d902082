"""Forms of arrays, ufuncs and products that NumPy's own test files use."""

import pickle

import numpy as np
import pytest

import clarray as xp
from tests.device_needs import held_dtype, require_float64
from tests.like_numpy import assert_like_numpy

COVERS = ["get_array_module"]

X = np.array([[3.0, -1.5, 0.0, 2.0], [0.5, 4.0, -2.0, 1.0], [-3.0, 0.25, 6.0, 5.0]])
INF, NAN = np.inf, np.nan
# Ties in the real part, a NaN in either part, and values beyond every finite one.
Z = np.array(
    [
        [1 + 2j, 1 + 3j, -4 + 9j, 1 + 3j],
        [2, complex(0, NAN), 7, complex(0, NAN)],
        [complex(-INF, -2), complex(-INF, -1), complex(-INF, -3), complex(-INF, -2)],
        [complex(INF, 2), complex(INF, 1), complex(INF, 3), complex(INF, 2)],
    ]
)

EXPRESSIONS = """
x[0].flat - x[0], x.flat * x.T.ravel(), x.ravel() - x.T.flat
x.flags == x.copy().flags, x.flags == x.T.flags, x.flags != x[1:].flags
[(y.flags.behaved, y.flags["CA"], y.flags.carray) for y in (x, x.T, lib.broadcast_to(x, (2, 3, 4)))]
[(y.shape, y.strides, y.dtype) for y in (lib.ndarray((2, 3), "f4"), lib.ndarray(2, "i8"))]
lib.ndarray((2, 2), x.dtype, x, x.strides[0] // 2, x[:, ::-1].strides), lib.ndarray(3, "i8", x[1:])
lib.clip(x, 0, 3, out=lib.zeros((3, 4), "i8"), casting="unsafe"), x.clip(0, 1, dtype="f4")
lib.clip(x, None, 1, out=x, where=x > 3), x.clip(order="F").strides
lib.sort(x, kind="quick"), x.argsort(kind="merge"), lib.sort(x, kind="H")
(x > 0).astype(int).choose(x, -x), (x > 0).astype(int).choose(x[0], 7.0, mode="clip")
lib.matmul(x, x, axes=[(0, 1), (1, 0), (1, 0)]), lib.matmul(x[0], x, axes=[0, (1, 0), 0])
lib.matmul(x, x.T, lib.empty((3, 3))), lib.matmul(x, x.T, order="F").strides
lib.matmul(x, x.T, out=lib.empty((3, 3), int), casting="unsafe"), lib.matmul(x, x[0], dtype="f4")
lib.vecdot(x, x, keepdims=True), lib.vecdot(x, x.T, axes=[0, 1]), lib.vecdot(x, x, out=x[:, 0])
lib.matvec(x, x[:, 0], axes=[(1, 0), 0, 0]), lib.vecmat(x[:, 0], x, dtype="f4")
lib.add(x, x, signature="ff->f"), lib.add(x, 1, signature=(None, None, "f4"))
lib.divmod(x, 2, dtype="f4"), lib.add.resolve_dtypes((x.dtype, int, None))
"ff->f" in lib.add.types, "ee->ee" in lib.divmod.types, "DD->D" in lib.hypot.types
x == "a", x != "a", (x + 1j).conj(lib.empty((3, 4), complex)), x.dot(b=x[0])
lib.array(x, ndmax=2), lib.arange(2, dtype=bool), lib.arange(2, 4, dtype=bool)
lib.add(x, x, sig="ff->f"), lib.choose(x > 0, [x, x[0]]).flags.owndata
lib.ravel_multi_index(([-1], lib.zeros((0, 1), int)), (3, 0))
lib.convolve(x[0], x[1], 2), lib.correlate(x[0], x[1, :2], 0)
""".strip().splitlines()

FLOAT64_EXPRESSIONS = """
[(y.shape, y.strides, y.dtype) for y in (lib.ndarray((2, 3), "f4"), lib.ndarray((2, 3), order="F"))]
lib.ndarray((2, 2), buffer=x, offset=16, strides=(32, -8))
lib.linspace(0, 25e-324, 12) / 5e-324, lib.linspace(0, x[0] * 1e-323, 12) / 5e-324
""".strip().splitlines()

COMPLEX_EXPRESSIONS = """
x.max(1), x.min(1), x.argmax(1), x.argmin(1), x.argmax(), x[0].max(initial=1 + 4j)
lib.maximum(x, x[::-1]), lib.minimum(x, x[::-1]), lib.fmax(x, x[::-1]), lib.fmin(x, x[::-1])
lib.clip(x, 1 + 2.5j, 3), x.clip(None, 1), x.clip(1j), lib.fmax.reduce(x, 1), lib.nanmax(x, 1)
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS + FLOAT64_EXPRESSIONS)
def test_expression(expression):
    if expression in FLOAT64_EXPRESSIONS:
        require_float64()
    assert_like_numpy(lambda lib, x: eval(expression, {"lib": lib, "x": x}), X)


@pytest.mark.parametrize("expression", COMPLEX_EXPRESSIONS)
def test_complex_numbers_are_ordered_by_their_parts(expression, device):
    assert_like_numpy(lambda lib, x: eval(expression, {"lib": lib, "x": x}), Z)


REFUSED = """
lib.ndarray(13, buffer=x)
lib.ndarray(2, buffer=x, strides=(-8,))
lib.ndarray(-1)
lib.matmul(x, x, axes=[(0, 1), (1, 0)])
lib.matmul(x, x, axes=[0, (1, 0), (1, 0)])
lib.matmul(x, x.T, dtype="i8")
lib.clip(x, 0, 1, dtype="i8")
lib.add(x, x, dtype="f4", signature="ff->f")
lib.sort(x, kind="bubble")
lib.array([[1, 2]], ndmax=1)
lib.array(x, copy="never")
lib.arange(0, 3, 0)
lib.arange(3, dtype=bool)
lib.convolve(x[0], x[1], None)
lib.frexp(x, out=x)
lib.fromstring(b"12345678")
del x.flat[0]
""".strip().splitlines()


@pytest.mark.parametrize("statement", REFUSED)
def test_the_error_is_numpys(statement):
    with pytest.raises((IndexError, TypeError, ValueError, ZeroDivisionError)) as theirs:
        exec(statement, {"lib": np, "x": X.copy()})
    builtin = next(kind for kind in theirs.type.__mro__ if kind.__module__ == "builtins")
    with pytest.raises(builtin):
        exec(statement, {"lib": xp, "x": xp.asarray(X)})


def test_choose_takes_out_after_a_sequence():
    x = xp.asarray(X)
    out = xp.empty_like(x)
    assert (x > 0).astype(int).choose([x, -x], out) is out
    np.testing.assert_array_equal(out.get(), -abs(X))


def test_a_comparison_reads_what_has_values():
    class Values:
        def __array__(self, dtype=None, copy=None):
            return X[::-1]

    assert_like_numpy(lambda lib, x: (x == Values(), Values() != x, x < Values()), X)


@pytest.mark.parametrize("statement", ["z.astype(float)", "x[:] = z", "x[[0, 1, 2]] = z"])
def test_losing_imaginary_parts_gives_a_warning(statement):
    x, message = xp.asarray(X), f"{held_dtype(complex)} .* {held_dtype()}"
    with pytest.warns(np.exceptions.ComplexWarning, match=message) as caught:
        exec(statement, {"x": x, "z": x + 1j})
    assert [each.filename for each in caught] == ["<string>"]


def test_true_is_the_first_element_of_flat():
    x = xp.asarray([[5, 6], [7, 8]])
    x.flat[True], x.flat[False] = 1, 2
    assert (x.tolist(), x.flat[True].tolist(), x.flat[False].tolist()) == ([[1, 6], [7, 8]], 1, [])


def test_dump_writes_a_pickle(tmp_path):
    x = xp.asarray(X)
    x.dump(tmp_path / "x")
    for data in (x.dumps(), (tmp_path / "x").read_bytes()):
        np.testing.assert_array_equal(pickle.loads(data).get(), X)


def test_get_array_module():
    assert xp.get_array_module(X, xp.empty(2)) is xp
    assert xp.get_array_module(X, [1]) is np
