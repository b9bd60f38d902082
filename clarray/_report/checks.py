"""A few operations of each family of kernels, with NumPy's way to the same values.

Sizes are odd, and large enough for several work-groups and for each family's main strategies.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import clarray as xp
from clarray._self_check import TOLERANCE, compare, numpy_col2im, numpy_conv3d

Array = NDArray[Any]
# A dtype's name and a shape.
Operand = tuple[Any, ...]

CODES = xp.qasymm8(0.05, 131)
HALF_TOLERANCE = 1e-3
_SAMPLES = 200_000


class Check(NamedTuple):
    """An operation on random operands: normal floats, or integers of every size."""

    name: str
    operands: tuple[Operand, ...]
    # Written for NumPy, which hands clarray's arrays to clarray; or else for clarray alone.
    ours: Callable[..., Any]
    numpy: Callable[..., Any] | None = None
    tolerance: float = TOLERANCE

    def draw(self) -> list[Array]:
        """Return the operands, which are the same in every run."""
        return [_random(seed, *operand) for seed, operand in enumerate(self.operands)]

    def problem(self, result: Any, operands: list[Array]) -> str | None:
        """Say what is wrong with `result`, if anything. NumPy works in double precision."""
        wide = (x.astype(np.result_type(x, float)) if x.dtype.kind in "fc" else x for x in operands)
        expected = np.asarray((self.numpy or self.ours)(*wide))
        if not isinstance(result, xp.CLArray):
            return f"it gave a {type(result).__name__}, so the device did not compute it"
        return compare(np.asarray(result), expected, self.tolerance)


def _random(seed: int, name: str, *shape: int) -> Array:
    generator, dtype = np.random.default_rng(seed), np.dtype(name)
    if dtype.kind in "iu":
        return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, name, True)
    if dtype.kind == "c":
        return generator.standard_normal((*shape, 2)).view(complex)[..., 0].astype(dtype)
    return generator.standard_normal(shape, float if name == "float64" else np.float32).astype(
        dtype
    )


def real(*shape: int) -> Operand:
    """Describe a float32 operand."""
    return ("float32", *shape)


def numpy_softmax(x: Array, axis: int = -1) -> Array:
    """Return the softmax of values that are not large."""
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def product_of_codes(a: Any, b: Any) -> Any:
    """Multiply two matrices of codes."""
    return xp.matmul(a.view(CODES), b.view(CODES), out_dtype=xp.float32)


def values_of(codes: Array) -> Array:
    """Return what codes stand for."""
    return (codes.astype(float) - CODES.zero_point) * CODES.scale


def _single(x: Array) -> Array:
    return x.astype(np.float32)


def _codes(x: Array) -> Array:
    steps = np.rint(_single(x) / np.float32(CODES.scale))
    return np.clip(steps + CODES.zero_point, 0, 255).astype(np.uint8)


def _scattered(x: Any, picks: Any) -> Any:
    y = x.copy()
    y[picks] = -x[picks]
    return y


def _added_at(x: Any, picks: Any) -> Any:
    y = x.copy()
    np.add.at(y, picks, x)
    return y


def _dominant(a: Any) -> Any:
    """Return well-conditioned matrices, whose rows must be swapped."""
    size = a.shape[-1]
    return a / size + np.eye(size, dtype=np.float32)[::-1]


def _positive(a: Any) -> Any:
    return _dominant(a) @ _dominant(a).T


def _normalised(x: Any) -> Any:
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(axis=1, keepdims=True))


def _layer(x: Any, weights: Any) -> Any:
    return np.maximum(x @ weights + weights[0], 0)


def _attention(queries: Array, keys: Array, values: Array) -> Array:
    return numpy_softmax(queries @ keys.mT / np.sqrt(keys.shape[-1])) @ values


def _sampled(x: Array, points: Array) -> Array:
    places = np.linspace(-1, 1, x.shape[1])
    return np.stack([np.interp(points[..., 0], places, channel) for channel in x[0].T], axis=-1)


def _relaxed(x: Any) -> Any:
    y = x.copy()
    for _ in range(4):
        y[1:-1] = (y[2:] + y[:-2]) / 2
        y -= y.max(axis=0)
    return y


def _law(name: str, *parameters: float) -> Check:
    """Compare the first two moments of a large sample with those of NumPy's."""

    def moments(lib: Any) -> Any:
        x = getattr(lib.random.default_rng(0), name)(*parameters, _SAMPLES).astype("float32")
        return lib.stack([x.mean(), x.std()])

    return Check(name, (), lambda: moments(xp), lambda: moments(np), 0.02)


_ROWS, _LONG, _SQUARE = real(301, 1027), real(300_007), real(259, 259)
_BYTES, _PICKS = ("uint8", 301, 1027), ("int16", 300_007)

FAMILIES: dict[str, tuple[Check, ...]] = {
    "elementwise": (
        Check("broadcast", (real(301, 1028),), lambda x: x * 0.5 + x[0]),
        Check("float16", (("float16", 301, 1027),), lambda x: x[1:, ::-1] - x[:-1], None, 1e-3),
        Check("int64", (("int64", 10_007),) * 2, lambda x, y: x * y // (y >> 40)),
        Check("transpose", (_ROWS,), lambda x: x.T.copy(order="C"), None, 0),
        Check("arange", (), lambda: xp.arange(3, 10**6, 7), lambda: np.arange(3, 10**6, 7)),
        Check("48 MB to and fro", (real(12 << 20),), np.negative, None, 0),
    ),
    "functions": (
        Check("exact quotients", (_LONG, _LONG), np.divide, lambda x, y: _single(x / y), 0),
        Check(
            "exact roots", (_LONG,), lambda x: np.sqrt(abs(x)), lambda x: _single(abs(x) ** 0.5), 0
        ),
        Check("exp and log", (_LONG,), lambda x: np.exp(x) + np.log(abs(x) + 0.25)),
        Check("sin and tanh", (_LONG,), lambda x: np.sin(x * 8) + np.tanh(x)),
        Check("pow", (_LONG, _LONG), lambda x, y: (abs(x) + 1) ** y),
        Check("complex", (("complex64", 10_007),), lambda z: np.exp(z) / (z + 9)),
    ),
    "reductions": (
        Check("sum of rows", (_ROWS,), lambda x: x.sum(axis=1)),
        Check("sum of columns", (real(1027, 300),), lambda x: x.sum(axis=0)),
        Check("sum of integers", (_PICKS,), np.sum),
        Check("argmax of rows", (_ROWS,), lambda x: x.argmax(axis=1)),
        Check("argmax of columns", (_ROWS,), lambda x: x.argmax(axis=0)),
        Check("norm", (_LONG,), np.linalg.norm),
    ),
    "softmax": (
        Check("rows", (real(301, 1024),), xp.softmax, numpy_softmax),
        Check("odd rows", (_ROWS,), xp.softmax, numpy_softmax),
        Check("columns", (_ROWS,), lambda x: xp.softmax(x, 0), lambda x: numpy_softmax(x, 0)),
        Check("a long row", (_LONG,), xp.log_softmax, lambda x: np.log(numpy_softmax(x))),
    ),
    "scans": (
        Check("a long row", (_PICKS,), np.cumsum),
        Check("columns", (_ROWS,), lambda x: x.cumsum(axis=0)),
    ),
    "sorts": (
        Check("short rows", (real(301, 37),), np.sort, None, 0),
        Check("a long row", (_LONG,), np.sort, None, 0),
        Check("stable indices", (_PICKS,), lambda x: np.argsort(x, stable=True)),
    ),
    "indexing": (
        Check("gather", (_LONG, _PICKS), lambda x, picks: x[picks], None, 0),
        Check("scatter", (_LONG, _PICKS), _scattered, None, 0),
        Check("mask", (_LONG,), lambda x: x[x > 0], None, 0),
        Check("searchsorted", (real(1027), _LONG), lambda x, y: np.searchsorted(np.sort(x), y)),
        Check("add.at", (real(10_007), ("int8", 10_007)), _added_at),
        Check("bincount", (("uint8", 300_007),), np.bincount),
    ),
    "products": (
        Check("whole tiles", (real(512, 256), real(256, 512)), np.matmul),
        Check("addmm", (_SQUARE,) * 3, xp.addmm, lambda c, a, b: a @ b + c),
        Check("a long depth", (real(33, 5003), real(35, 5003)), lambda a, b: a @ b.T),
        Check("a few rows", (real(3, 259), _SQUARE), np.matmul),
        Check("float16", (("float16", 256, 256),) * 2, np.matmul, None, HALF_TOLERANCE),
        Check("complex64", (("complex64", 67, 67),) * 2, np.matmul),
    ),
    "windows": (
        Check("conv3d", (real(2, 5, 14, 15, 8), real(3, 3, 3, 8, 20)), xp.conv3d, numpy_conv3d),
        Check(
            "max_pool",
            (real(2, 29, 31, 8),),
            lambda x: xp.max_pool(x, 3, stride=1, layout="NHWC"),
            lambda x: sliding_window_view(x, (3, 3), (1, 2)).max(axis=(4, 5)),
        ),
        Check("col2im", (real(2, 45, 54 * 54),), lambda x: xp.col2im(x, (56, 56), 3), numpy_col2im),
        Check("convolve", (real(10_007), real(33)), np.convolve),
    ),
    "quantized": (
        Check("codes", (_LONG,), lambda x: x.astype(CODES).view("uint8"), _codes),
        Check(
            "matmul",
            (_BYTES, ("uint8", 1027, 67)),
            product_of_codes,
            lambda a, b: values_of(a) @ values_of(b),
        ),
        Check(
            "softmax",
            (_BYTES,),
            lambda x: xp.softmax(x[:, :37].view(CODES)).astype("float32"),
            lambda x: numpy_softmax(values_of(x[:, :37])),
            # A step of the result is 1 / 256.
            0.01,
        ),
    ),
    "layers": (
        Check("attention", (real(2, 3, 131, 16),) * 3, xp.nn.attention, _attention),
        Check(
            "attention of one token",
            (real(1, 3, 1, 16), *(real(1, 3, 2051, 16),) * 2),
            xp.nn.attention,
            _attention,
        ),
        Check(
            "resize",
            (real(2, 29, 31, 8),),
            # Whole multiples would be a plain copy.
            lambda x: xp.nn.resize(x, (43, 47), layout="NHWC"),
            lambda x: x[:, np.arange(43) * 29 // 43][:, :, np.arange(47) * 31 // 47],
        ),
        Check(
            "grid_sample",
            (real(1, 9, 8), real(1, 301, 1)),
            lambda x, points: xp.nn.grid_sample(x, points, padding="border", align_corners=True),
            _sampled,
        ),
        Check(
            "4-bit weights",
            (real(3, 1024), ("uint8", 67, 1024)),
            lambda x, codes: x @ xp.BlockQuantized.from_codes(codes >> 4, 0.25).T,
            lambda x, codes: x @ ((codes >> 4) / 4 - 2).T,
        ),
    ),
    "fft": (
        Check("powers of two", (("complex64", 9, 4096),), np.fft.fft),
        Check("odd factors", (("complex64", 1100, 120),), np.fft.fft),
        Check("a real prime length", (real(3, 1031),), np.fft.rfft),
    ),
    "factorizations": (
        Check("small inverses", (real(301, 5, 5),), lambda a: np.linalg.inv(_dominant(a / 4))),
        Check("solve", (_SQUARE,), lambda a: np.linalg.solve(_dominant(a), a[:, :9])),
        Check("cholesky", (_SQUARE,), lambda a: np.linalg.cholesky(_positive(a))),
    ),
    "random": (
        _law("normal", 1, 2),
        _law("integers", 3, 10),
        _law("gamma", 2.5, 1),
        _law("poisson", 30),
    ),
    "fusion": (
        Check("rows", (real(301, 1024),), xp.fuse(_normalised), _normalised),
        Check("an epilogue", (_SQUARE, _SQUARE), xp.fuse(_layer), _layer),
        Check("joined steps", (real(9, 37),), xp.compile(_relaxed), _relaxed),
    ),
    "float64": (
        Check(
            "functions", (("float64", 10_007),), lambda x: np.exp(x) / np.cos(x / 9), None, 1e-14
        ),
        Check("sum", (("float64", 301, 1027),), lambda x: x.sum(axis=1), None, 1e-14),
        Check("matmul", (("float64", 259, 259),) * 2, np.matmul, None, 1e-14),
    ),
}
