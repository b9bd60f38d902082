"""Every public function and method has a defined result for quantized arrays, or refuses them.

A call is made twice: on a quantized array, and by NumPy on the float32 values.
"""

import copy
import inspect
import math
import operator
import pickle
from types import ModuleType

import numpy as np
import pytest

import clarray as xp
from clarray._api import numpy_names
from clarray.testing import assert_array_equal
from tests.quantized_support import EXAMPLES, from_codes

# A zero point that is not 0, and codes of both signs: computing on codes gives other results.
DTYPE = xp.qasymm8_signed(0.25, -3)
STEPS = np.array([[9, 2, -1], [2, 8, 0], [-1, 0, 7]])


def plain(names):
    """Call each function with one array."""
    return {name: lambda f, x: f(x) for name in names.split()}


def binary(names):
    return {name: lambda f, x: f(x, x[::-1]) for name in names.split()}


def methods(calls):
    return {f"CLArray.{name}": call for name, call in calls.items()}


def operators(names):
    """Call each operator in its plain and its reflected form."""
    return methods(binary(" ".join(f"__{name}__ __r{name}__" for name in names.split())))


def in_place(names):
    return methods({f"__i{name}__": lambda f, x: f(x.copy(), x[0, 1]) for name in names.split()})


def in_module(module, calls):
    return {f"{module}.{name}": call for name, call in calls.items()}


def changed(*arguments):
    """Call a method that works in place, on a copy."""

    def call(method, x):
        y = x.copy()
        method(y, *arguments)
        return y

    return call


def assigned(setitem, x):
    y = x.copy()
    setitem(y, 0, 1.25)
    setitem(y, y < 0, x[1, 1])
    setitem(y, ([1, 2], [0, 1]), [0.5, -4])
    setitem(y, (slice(1, None), 2), np.int32([3, 0]))
    return y


# The result has the dtype, and exactly the values.
KEEP = {
    **plain("abs asarray conj flip from_dlpack imag matrix_transpose max min negative ones_like"),
    **plain("permute_dims positive real sort tril triu unstack zeros_like"),
    **binary("add maximum minimum subtract"),
    **methods(plain("T mT copy max min transpose view __abs__ __neg__ __pos__ __copy__")),
    **operators("add sub"),
    **in_place("add sub floordiv mod truediv"),
    **in_module("linalg", plain("diagonal matrix_transpose")),
    **in_module("fft", plain("fftshift ifftshift")),
    "CLArray.__deepcopy__": lambda f, x: copy.deepcopy(x),
    "CLArray.__getitem__": lambda f, x: (f(x, 1), f(x, (0, 2)), f(x, x > 0), f(x, [2, 2, 0])),
    "CLArray.__getstate__": lambda f, x: pickle.loads(pickle.dumps(x)),
    "CLArray.__iter__": lambda f, x: tuple(f(x)),
    "CLArray.__reduce_ex__": lambda f, x: pickle.loads(pickle.dumps(x, protocol=5)),
    "CLArray.__setitem__": assigned,
    "CLArray.__setstate__": lambda f, x: pickle.loads(pickle.dumps(x.T)),
    **methods(plain("conj conjugate diagonal flatten imag ravel real squeeze")),
    "CLArray.clip": lambda f, x: f(x, 0, 1.5),
    "CLArray.compress": lambda f, x: f(x, [True, False, True], 1),
    "CLArray.fill": changed(1.25),
    "CLArray.flat": lambda f, x: f(x.T)[1:5],
    "CLArray.partition": lambda f, x: changed(1)(f, x)[:, 1],
    "CLArray.put": changed([1, 5], [0.5, -2]),
    "CLArray.repeat": lambda f, x: f(x, 2),
    "CLArray.sort": changed(),
    "CLArray.swapaxes": lambda f, x: f(x, 0, 1),
    "CLArray.take": lambda f, x: f(x, [2, 0]),
    "CLArray.reshape": lambda f, x: f(x.T, 9),
    "CLArray.to_device": lambda f, x: f(x, x.device),
    "arange": lambda f, x: f(-1, 2, 0.75, dtype=x.dtype),
    "broadcast_arrays": lambda f, x: tuple(f(x, x[0])),
    "broadcast_to": lambda f, x: f(x, (2, 3, 3)),
    "clip": lambda f, x: (f(x, 0, 1.5), f(x, None, x[0])),
    "concat": lambda f, x: f([x, x.T]),
    "diff": lambda f, x: (f(x), f(x, prepend=np.float32(1) if f is np.diff else 1)),
    "empty": lambda f, x: f((0, 2), dtype=x.dtype),
    "empty_like": lambda f, x: f(x[:0]),
    "expand_dims": lambda f, x: f(x, 1),
    "eye": lambda f, x: f(3, dtype=x.dtype),
    "full": lambda f, x: (f(2, 1.5, dtype=x.dtype), f(2, x[0, 0])),
    "full_like": lambda f, x: f(x, -2),
    "linspace": lambda f, x: f(-1, 1, 5, dtype=x.dtype),
    "meshgrid": lambda f, x: tuple(f(x[0], x[1])),
    "moveaxis": lambda f, x: f(x, 0, 1),
    "ones": lambda f, x: f(3, dtype=x.dtype),
    "repeat": lambda f, x: (f(x, 2), f(x, [1, 0, 2], axis=1)),
    "reshape": lambda f, x: f(x.T, (9,)),
    "roll": lambda f, x: f(x, 1),
    "squeeze": lambda f, x: f(x[:1], 0),
    "stack": lambda f, x: f([x, x.T]),
    "take": lambda f, x: f(x, [2, 0], axis=1),
    "take_along_axis": lambda f, x: f(x, np.array([[2], [0], [1]]), axis=1),
    "tile": lambda f, x: f(x, (2, 1)),
    "unique_values": lambda f, x: np.unique(x) if f is np.unique_values else f(x),
    "where": lambda f, x: (f(x, x, 3), f(x > 0, -1, x)),
    "zeros": lambda f, x: f(3, dtype=x.dtype),
}

# The result has the dtype, and is the nearest value that it holds.
ROUND = {
    **binary("multiply"),
    **operators("mul"),
    **in_place("mul"),
    "CLArray.__ipow__": lambda f, x: f(x.copy(), 2),
    "CLArray.__imatmul__": lambda f, x: f(x.copy(), x),
    "CLArray.__rtruediv__": lambda f, x: f(x + 1, 2),
    "CLArray.__truediv__": lambda f, x: f(x, x + 1),
    "divide": lambda f, x: f(x, x + 1),
    "linalg.outer": lambda f, x: f(x[0], x[1]),
}

# The result is what the float32 values give.
BY_VALUE = {
    **plain("acos acosh asin asinh atan atanh ceil cos cosh exp expm1 floor isfinite isinf isnan"),
    **plain("log log10 log1p log2 logical_not reciprocal round sign signbit sin sinh sqrt square"),
    **plain("tan tanh trunc all any argmax argmin count_nonzero mean nonzero prod std sum var"),
    **binary("atan2 copysign equal floor_divide greater greater_equal hypot less less_equal"),
    **binary("logaddexp logical_and logical_or logical_xor nextafter not_equal pow remainder"),
    **binary("matmul tensordot vecdot"),
    **methods(plain("all any argmax argmin mean prod sum tolist ndim shape size __array__")),
    **methods(binary("__eq__ __ne__ __lt__ __le__ __gt__ __ge__") | plain("__len__ __str__")),
    **operators("floordiv matmul mod pow"),
    **in_module("linalg", plain("cholesky det eigvalsh inv matrix_norm matrix_rank pinv slogdet")),
    **in_module("linalg", plain("qr svd eigh svdvals trace vector_norm")),
    **in_module("linalg", plain("cond norm")),
    **in_module("fft", plain("fft2 ifft2 irfft2 rfft2")),
    "linalg.lstsq": lambda f, x: f(x, x[0]),
    "linalg.multi_dot": lambda f, x: f([x, x, x[0]]),
    "linalg.tensorinv": lambda f, x: f(x, 1),
    "linalg.tensorsolve": lambda f, x: f(x, x[0]),
    **in_module("linalg", binary("cross matmul solve tensordot vecdot")),
    **in_module("fft", plain("fft fftn hfft ifft ifftn ihfft irfft irfftn rfft rfftn")),
    **{
        f"CLArray.{name}": lambda f, x: (f(x[0, 0, ...]), f(x[1, 2, ...]))
        for name in ("item", "__bool__", "__complex__", "__float__", "__int__")
    },
    **methods(plain("cumprod cumsum nonzero round std trace var")),
    **methods(binary("dot __divmod__ __rdivmod__")),
    "CLArray.argpartition": lambda f, x: f(x, 1)[:, 1],
    "CLArray.argsort": lambda f, x: f(x, stable=True),
    "CLArray.searchsorted": lambda f, x: f(x[2], 0.01),
    "CLArray.__contains__": lambda f, x: (f(x, 2.25), f(x, 2.3), f(x, 6)),
    "CLArray.__format__": lambda f, x: f(x[0, 0, ...], ".3f"),
    "CLArray.astype": lambda f, x: (f(x, "int32"), f(x, "bool")),
    "argsort": lambda f, x: f(x, stable=True),
    "astype": lambda f, x: f(x, xp.float32),
    "cumulative_prod": lambda f, x: f(x, axis=0),
    "cumulative_sum": lambda f, x: f(x, axis=1, include_initial=True),
    "isin": lambda f, x: (f(x, x[0]), f(x, 0.5), f(x, 0.51), f(x, np.float32([0, 0.51]))),
    "linalg.eig": lambda f, x: f(x)[0].astype("complex64"),
    "linalg.eigvals": lambda f, x: f(x).astype("complex64"),
    "linalg.matrix_power": lambda f, x: tuple(f(x, n) for n in (0, 1, 2)),
    "searchsorted": lambda f, x: tuple(f(x[2], values) for values in (x, 0.01, 99, -99.0)),
    "unique_all": lambda f, x: f(x)[1:],
    "unique_counts": lambda f, x: f(x).counts,
    "unique_inverse": lambda f, x: f(x).inverse_indices,
}

REFUSE = {
    **plain("bitwise_invert iinfo"),
    **binary("bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor"),
    **methods(plain("__invert__ __dlpack__")),
    **operators("and lshift or rshift xor"),
    **in_place("and lshift or rshift xor"),
    **{f"fft.{name}": lambda f, x: f(4, dtype=x.dtype) for name in ("fftfreq", "rfftfreq")},
    "CLArray.__index__": lambda f, x: f(x[0, 0]),
}

# NumPy has no twin. Each gives its result's dtype; other modules test the values.
OWN = {
    "addmm": (lambda f, x: f(x, x, x), xp.float32),
    "avg_pool": (lambda f, x: f(x[None], 2), xp.float32),
    "col2im": (lambda f, x: f(x[None], 5, 3), DTYPE),
    "conv1d": (lambda f, x: f(x[None], x[None]), xp.float32),
    "conv2d": (lambda f, x: f(x[None, None], x[None, None]), xp.float32),
    "conv3d": (lambda f, x: f(x[None, None, None], x[None, None, None]), xp.float32),
    "dequantize": (lambda f, x: f(x), xp.float32),
    "im2col": (lambda f, x: f(x[None], 2), DTYPE),
    "linalg.cho_solve": (lambda f, x: f((x, True), x), xp.float32),
    "linalg.lu_factor": (lambda f, x: f(x)[0], xp.float32),
    "linalg.lu_solve": (lambda f, x: f((x, [0, 1, 2]), x), xp.float32),
    "linalg.solve_triangular": (lambda f, x: f(x, x), xp.float32),
    "log_softmax": (lambda f, x: f(x), xp.float32),
    "max_pool": (lambda f, x: f(x[None], 2), DTYPE),
    "quantize": (lambda f, x: f(x, xp.qs8), xp.qs8(5)),
    "quantize_channels": (lambda f, x: f(x, xp.qs8, axis=0)[0], xp.qs8(7)),
    "quantize_blocks": (lambda f, x: f(x)[0], xp.float32),
    "softmax": (lambda f, x: f(x), xp.qasymm8_signed(1 / 256, -128)),
}

# Tested below, or with the dtypes and the files.
APART = {
    *["can_cast", "finfo", "isdtype", "result_type", "__array_namespace_info__", "load", "save"],
    *["fuse", "save_safetensors", "qasymm8", "qasymm8_signed", "qs8", "qs16"],
    *methods(plain("device dtype itemsize nbytes strides __repr__")),
    *methods(plain("base flags get setflags tobytes tofile to_numpy __array_function__")),
    *methods(plain("choose __array_ufunc__ __hash__ __round__ __trunc__ is_integer")),
    *methods(plain("__array_namespace__ __dlpack_device__ dump dumps")),
    *methods(plain("__array_interface__ __bytes__ __ceil__ __floor__ as_integer_ratio byteswap")),
}
TAKE_NO_ARRAYS = {
    *["CLArray", "CLArray.__init__", "Device", "broadcast_shapes", "cache_info", "default_device"],
    *["devices", "empty_cache", "memory_info", "profile", "synchronize", "use_device"],
    *["BlockQuantized", "fusion", "matmul_precision", "ufunc"],
}


def public_names():
    def walk(module, prefix):
        for name in set(module.__all__) - set(numpy_names.__all__ if module is xp else ()):
            member = getattr(module, name)
            if isinstance(member, ModuleType):
                yield from walk(member, f"{name}.") if name != "testing" else ()
            elif callable(member) and member.__module__.startswith("clarray"):
                yield prefix + name

    yield from walk(xp, "")
    for name, member in inspect.getmembers(xp.CLArray):
        is_public = name.endswith("__") or not name.startswith("_")
        if is_public and (inspect.isfunction(member) or isinstance(member, property)):
            yield f"CLArray.{name}"


def find(module, name):
    if name.startswith("CLArray."):
        member = getattr(xp.CLArray if module is xp else np.ndarray, name.removeprefix("CLArray."))
        return member if callable(member) else member.__get__
    return operator.attrgetter(name)(module)


def results(name, call, dtype=DTYPE):
    """Return each of clarray's results beside NumPy's."""
    found = call(find(xp, name), from_codes(STEPS * 0.25 / dtype.scale + dtype.zero_point, dtype))
    with np.errstate(all="ignore"):
        expected = call(find(np, name), np.float32(STEPS * 0.25))
    several = isinstance(expected, tuple)
    return zip(found, expected, strict=True) if several else [(found, expected)]


def test_no_public_name_is_left_out():
    groups = [KEEP, ROUND, BY_VALUE, REFUSE, OWN, APART, TAKE_NO_ARRAYS]
    assert sorted(name for group in groups for name in group) == sorted(public_names())


@pytest.mark.parametrize("name", KEEP)
@pytest.mark.parametrize("dtype", [DTYPE, xp.qs16(6)], ids=lambda dtype: dtype.name)
def test_the_dtype_and_the_values_are_kept(name, dtype):
    for found, expected in results(name, KEEP[name], dtype):
        assert found.dtype == dtype
        np.testing.assert_array_equal(np.asarray(found), np.asarray(expected), strict=True)


@pytest.mark.parametrize("name", ROUND)
def test_the_result_is_rounded_to_the_dtype(name):
    for found, expected in results(name, ROUND[name]):
        assert (found.dtype, found.shape) == (DTYPE, expected.shape)
        assert abs(np.asarray(found) - expected).max() <= DTYPE.scale / 2


@pytest.mark.parametrize("name", BY_VALUE)
def test_the_result_is_that_of_the_values(name):
    for found, expected in results(name, BY_VALUE[name]):
        if isinstance(found, xp.CLArray):
            assert found.dtype == np.asarray(expected).dtype
            np.testing.assert_allclose(np.asarray(found), expected, 1e-5, 1e-6, strict=True)
        else:
            np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", REFUSE)
def test_a_refusal_says_how_to_convert(name):
    with pytest.raises(TypeError, match=r"dequantize\(x\).*x\.view\(x\.dtype\.storage\)"):
        REFUSE[name](find(xp, name), from_codes(STEPS, DTYPE))


@pytest.mark.parametrize("name", OWN)
def test_the_functions_that_numpy_lacks_give_their_dtypes(name):
    call, dtype = OWN[name]
    assert call(find(xp, name), from_codes(STEPS + DTYPE.zero_point, DTYPE)).dtype == dtype


@pytest.mark.parametrize(
    "function",
    [xp.sum, xp.prod, xp.cumulative_sum, lambda x, dtype: xp.linalg.trace(x[None], dtype=dtype)],
)
def test_nothing_accumulates_in_a_quantized_dtype(function):
    with pytest.raises(TypeError, match=r"dequantize\(x\)"):
        function(xp.ones(3, DTYPE), dtype=DTYPE)


def test_fusing_changes_no_bit():
    def chain(x, y):
        z = xp.maximum(x * x + x, 0).astype(xp.qs16(4))
        w = xp.add(y * y, y, out_dtype=xp.qs8(3))
        return z, w, xp.sum(z), xp.dequantize(w) * y, xp.max(-x, axis=0), x > y

    x, y = from_codes(STEPS * 3, DTYPE), xp.asarray(STEPS / 3, xp.float32)
    for fused, eager in zip(xp.fuse(chain)(x, y), chain(x, y), strict=True):
        assert_array_equal(fused, eager, strict=True)


def test_the_host_gets_the_values_and_bytes_are_the_codes(tmp_path):
    x = from_codes([6, -4], DTYPE)
    assert x.get().tolist() == x.to_numpy().tolist() == np.ravel(x).tolist() == [2.25, -0.25]
    assert (hash(x[0]), round(x[0]), math.trunc(x[0])) == (hash(2.25), 2, 2)
    assert not x[0].is_integer()
    x.tofile(tmp_path / "codes")
    assert x.tobytes() == (tmp_path / "codes").read_bytes() == bytes([6, 252]) == bytes(x)
    assert (math.floor(x[0]), math.ceil(x[0]), x[0].as_integer_ratio()) == (2, 3, (9, 4))
    assert not hasattr(x, "__array_interface__")
    with pytest.raises(TypeError, match="dequantize"):
        x.byteswap()


def test_codes_choose_nothing():
    with pytest.raises(TypeError, match="must be integers"):
        from_codes([0, 1], DTYPE).choose([1, 2])


def test_an_array_describes_itself():
    x = from_codes([[16, -8, 1]], xp.qs16(4))
    assert (x.dtype, x.itemsize, x.nbytes, x.strides) == (xp.qs16(4), 2, 6, (6, 2))
    assert x.__array_namespace__() is xp
    assert x.__dlpack_device__() == xp.ones(1, device=x.device).__dlpack_device__()
    assert repr(x) == "CLArray([[ 1.    , -0.5   ,  0.0625]], dtype=qs16(frac_bits=4))"
    assert repr(xp.ones(2000, DTYPE)) == (
        "CLArray([1., 1., 1., ..., 1., 1., 1.], shape=(2000,), "
        "dtype=qasymm8_signed(scale=0.25, zero_point=-3))"
    )


@pytest.mark.parametrize("dtype", EXAMPLES, ids=str)
def test_dtype_queries(dtype):
    other = xp.qs8(1)
    assert xp.isdtype(dtype, "quantized")
    assert xp.isdtype(dtype, (xp.float32, dtype))
    assert xp.isdtype(dtype, type(dtype))
    assert not xp.isdtype(dtype, ("numeric", "integral", "real floating", other, dtype.storage))
    assert not xp.isdtype(dtype.storage, ("quantized", dtype, type(dtype)))
    assert xp.__array_namespace_info__().dtypes(kind="quantized") == {}

    assert xp.result_type(dtype) == xp.result_type(xp.ones(1, dtype), dtype, 1, 2.5) == dtype
    assert xp.result_type(dtype, other) == xp.result_type(xp.float16, dtype) == xp.float32
    assert xp.result_type(dtype, xp.float64) == xp.float64
    assert xp.result_type(dtype, 1j) == xp.complex64
    with pytest.raises(TypeError, match=r"dequantize\(x\)"):
        xp.result_type(dtype, xp.int8)

    assert all(xp.can_cast(dtype, to) for to in (dtype, xp.float32, xp.float64, xp.complex64))
    assert not any(xp.can_cast(dtype, to) for to in (other, xp.float16, xp.int64, xp.bool))
    assert not any(xp.can_cast(origin, dtype) for origin in (xp.float32, dtype.storage, xp.bool))
    assert xp.can_cast(xp.float64, dtype, "same_kind")
    assert not xp.can_cast(xp.complex64, dtype, "unsafe")
    assert not xp.can_cast(dtype, xp.float32, "equiv")


def test_finfo_gives_the_range_and_the_step():
    info = xp.finfo(xp.qasymm8(0.5, 10))
    assert (info.bits, info.min, info.max, info.eps) == (8, -5, 122.5, 0.5)
    info = xp.finfo(xp.zeros(1, xp.qs16(15)))
    assert (info.bits, info.min, info.max, info.dtype) == (16, -1, 1 - 2**-15, xp.qs16(15))


def test_joining_two_dtypes_promotes():
    x, y = xp.asarray([1.5], xp.qs8(4)), xp.asarray([-20], DTYPE)
    for joined in (xp.concat([x, y]), xp.stack([x[0], y[0]]), xp.where([True, False], x, y)):
        assert (joined.dtype, joined.tolist()) == (xp.float32, [1.5, -20])
    with pytest.raises(TypeError, match=r"concat .*dequantize\(x\)"):
        xp.concat([x, xp.arange(1)])
