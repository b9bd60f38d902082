"""Making, converting, describing, printing and storing arrays, in NumPy's spelling."""

import io

import numpy as np
import pytest

import clarray as xp
from tests.device_needs import as_held, held_dtype, lacks_float64
from tests.like_numpy import assert_like_numpy, assert_same

COVERS = """
array array2string array_repr array_str asanyarray asarray_chkfinite ascontiguousarray
asfortranarray asnumpy broadcast common_type copy copyto diag diagflat frombuffer fromfile
fromfunction fromiter fromstring genfromtxt geomspace identity iscomplexobj isfortran isrealobj
isscalar issubdtype iterable loadtxt logspace may_share_memory min_scalar_type ndarray ndim
promote_types require savetxt savez savez_compressed shape shares_memory size tri vander
flatiter vectorize
"""
# tests/io/test_pyopencl.py has the last three.
COVERS = [*COVERS.split(), "from_pyopencl", "opencl_queue", "to_pyopencl"]

X = np.arange(1.0, 13).reshape(3, 4)
TABLE = "# t, x\n0, 1.5\n1, -2e3\n"

EXPRESSIONS = """
lib.array([[1, 2]], float), lib.array(2, ndmin=2), lib.array([x[0], x[1]]), lib.array([x[0, 0], 2])
lib.array(x) is x, lib.array(x, copy=None) is x, lib.asanyarray(x) is x, lib.array(x.T).strides
[(y, y.strides) for y in (lib.ascontiguousarray(x.T), lib.asfortranarray(x), lib.copy(x.T))]
lib.ascontiguousarray(3), lib.asarray(x, None, "F").strides, lib.asarray_chkfinite([1.0, 2.0])
lib.require(x, requirements="CW") is x, lib.require(x[1:], int, ["F", "OWNDATA"]).strides
lib.copyto(x, 2, where=x > 6), lib.copyto(x[0], [1, 2, 3, 4]), lib.copyto(x[1:], x[:-1])
lib.zeros((2, 3), int, "F").strides, lib.full((2, 2), 1.5, order="F"), lib.eye(2, M=3, k=1)
lib.ones_like(x, shape=(2,)), lib.zeros_like(x.T, shape=(2, 5)).strides, lib.full_like(x, 2, int)
lib.empty_like(x.T, order="C").strides, lib.ones(2, like=x)
lib.arange(stop=3), lib.arange(2, stop=5), lib.arange(1, 9, step=3), lib.arange(x[0, 2])
lib.linspace(start=0, stop=1, num=3), lib.linspace(0, 1, 4, False, True)
lib.linspace(x[0], 20, 3), lib.linspace([0, 1], [[2], [5]], 4, axis=-1), lib.linspace(x[0], 0, 0)
lib.linspace(x.min(), x.max(), 7, retstep=True), lib.linspace(x[0], x[1], 1)
lib.linspace(0, 9, 4, dtype=int), lib.linspace(-x[0], 1, 3, dtype=int)
lib.logspace(0, 2, 5)
lib.logspace(0, 3, 4, base=[2, 3], axis=1), lib.logspace(x[0], 1, 3, False, 2)
lib.geomspace(1, 1000, 4), lib.geomspace(-1, -16, 4, False), lib.geomspace(x[0], 9, 3, axis=1)
lib.meshgrid(x[0], [1, 2], sparse=True), lib.meshgrid(x[0], x[:, 0], copy=False, indexing="ij")
lib.identity(2), lib.tri(3), lib.tri(2, 4, 1, int), lib.tri(0)
lib.diag(x), lib.diag(x, -1), lib.diag(x, 9), lib.diag([1, 2], 1), lib.diagflat(x[:2, :1], -1)
lib.vander(x[0]), lib.vander([1, 2], 3, increasing=True), lib.vander(x[0], 1), lib.vander(x[0], 0)
lib.fromfunction(lambda i, j, k: i * k + j, (2, 3), dtype=int, k=3), lib.fromiter(range(4), float)
lib.frombuffer(x.tobytes(), count=3, offset=8), lib.fromstring("1, 2", int, sep=",")
lib.shape(x), lib.shape([x, x]), lib.shape(1), lib.ndim([[1]]), lib.size(x), lib.size(x, -1)
lib.iscomplexobj(x), lib.iscomplexobj([1j]), lib.isrealobj(x), lib.isfortran(x.T), lib.isfortran(x)
lib.iterable(x), lib.iterable(x[0, 0]), lib.isscalar(1), lib.isscalar(x), lib.common_type(x)
lib.issubdtype(x.dtype, lib.floating), lib.promote_types("i1", "u1"), lib.min_scalar_type(x[0, 0])
[f(x[:, 0], y) for f in (lib.shares_memory, lib.may_share_memory) for y in (x[::-1, 1], x[1], +x)]
(b := lib.broadcast(x[0], [[1], [2]])).shape, b.size, b.ndim, b.numiter, list(b), b.index
lib.array_str(x / 7, precision=2), lib.array2string(x, separator=",", threshold=4, edgeitems=1)
isinstance(x.flat, lib.flatiter), lib.vectorize(lambda a, b: a if a > b else lib.abs(b))(x, b=5.0)
lib.vectorize(otypes=[int, float])(divmod)(x, [1, 2, 3, 4])
lib.loadtxt(text(), delimiter=","), lib.loadtxt(text(), int, "#", ",", usecols=0, unpack=True)
lib.genfromtxt(["1,", "3,4"], delimiter=","), lib.genfromtxt(["1 2"], None)
"""


@pytest.mark.parametrize("source", EXPRESSIONS.strip().splitlines())
def test_expressions(source):
    def code(lib, x):
        return eval(source, {"lib": lib, "x": x, "text": lambda: io.StringIO(TABLE)})

    assert_like_numpy(code, X, rtol=1e-14)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda lib: lib.array([1], copy=False), ValueError),
        (lambda lib: lib.array(lib.ones((2, 2)), order="F", copy=False), ValueError),
        (lambda lib: lib.asarray_chkfinite([np.inf]), ValueError),
        (lambda lib: lib.require([1], requirements="CF"), ValueError),
        (lambda lib: lib.copyto(lib.zeros(2, int), 1.5), TypeError),
        (lambda lib: lib.copyto(lib.zeros(2), [1, 2, 3], where=[True, False]), ValueError),
        (lambda lib: lib.zeros(2, order="K"), ValueError),
        (lambda lib: lib.arange(), TypeError),
        (lambda lib: lib.geomspace(0, 1), ValueError),
        (lambda lib: lib.diag(1), ValueError),
        (lambda lib: lib.vander([[1]]), ValueError),
        (lambda lib: lib.loadtxt(["1 2", "3"]), ValueError),
    ],
)
@pytest.mark.parametrize("lib", [np, xp], ids=["numpy", "clarray"])
def test_errors(lib, call, error):
    with pytest.raises(error):
        call(lib)


def test_linspace_keeps_the_precision_of_its_ends():
    assert_like_numpy(lambda lib: lib.linspace(np.float32(0), 1, 5))
    assert_like_numpy(lambda lib: lib.linspace(np.float32(0.1), 0.77, 50))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_text_files_are_numpys(tmp_path, name):
    xp.savetxt(tmp_path / name, xp.asarray(X), "%g", ",", header="a title")
    np.testing.assert_array_equal(np.loadtxt(tmp_path / name, delimiter=","), X)
    assert_same(xp.loadtxt(tmp_path / name, delimiter=","), X)


@pytest.mark.parametrize("sep", ["", " "])
def test_raw_files_are_numpys(tmp_path, sep):
    xp.asarray(X).T.tofile(tmp_path / "a", sep)
    np.testing.assert_array_equal(np.fromfile(tmp_path / "a", held_dtype(), sep=sep), X.T.ravel())
    # A file is taken to hold float64 on any device.
    stored = {"dtype": "float32"} if lacks_float64() else {}
    assert_same(xp.fromfile(tmp_path / "a", sep=sep, **stored), X.T.ravel())


def test_records_stay_on_the_host():
    table = xp.genfromtxt(io.StringIO(TABLE), delimiter=",", names=True)
    assert (type(table), table["x"].tolist()) == (np.ndarray, [1.5, -2000])


def test_asnumpy_and_printing():
    x = xp.asarray(X) / 8
    np.testing.assert_array_equal(xp.asnumpy(x), as_held(X / 8), strict=True)
    assert xp.asnumpy(X) is X
    assert xp.array_repr(x[0, :2], precision=1) == f"CLArray([0.1, 0.2], dtype={held_dtype()})"
    with xp.printoptions(precision=1):
        assert str(x) == str(X / 8)


def test_like_names_the_device(separate_memory):
    other = xp.ones(1, device=0)
    made = xp.zeros(2, like=other), xp.array([1], like=other), np.arange(2, like=other)
    assert {x.device for x in made} == {other.device}


def test_a_device_without_float64_reads_and_spaces_float32(small_gpu):
    made = xp.loadtxt(["1 2"]), xp.geomspace(1, 2, 2), xp.linspace([1], [2], 2)[:, 0]
    assert_same(made, [np.float32([1, 2])] * 3, rtol=1e-6)


def test_quantized_arrays_keep_their_dtype():
    x = xp.asarray([1.5, -2], xp.qasymm8(0.5, 9))
    for found, expected in (
        (xp.array(x), [1.5, -2]),
        (xp.diag(x), [[1.5, 0], [0, -2]]),
        (xp.tri(2, dtype=x.dtype), [[1, 0], [1, 1]]),
        (xp.frombuffer(x.tobytes(), x.dtype), [1.5, -2]),
        (xp.loadtxt(["1.5 -2"], x.dtype), [1.5, -2]),
    ):
        assert (found.dtype, found.tolist()) == (x.dtype, expected)
    assert xp.vander(x).tolist() == [[1.5, 1], [-2, 1]]
    assert not xp.issubdtype(x.dtype, xp.integer)


@pytest.mark.parametrize("function", [xp.shares_memory, xp.may_share_memory])
def test_numpy_arrays_share_memory_too(function):
    x = np.arange(4)
    assert function(x, x[1:])
    assert not function(x, x.copy())
    assert not function(x, xp.asarray(x))
