"""The products and convolutions that a tiling is checked and timed on.

Their elements are small integers, so that every dtype must give NumPy's result exactly.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import clarray as xp
from clarray._array import CLArray
from clarray._kernels.gemm.tuning import Tiling
from clarray._runtime.device import Device
from clarray._runtime.traits import Traits
from clarray._types.layout import Shape

# A prime, so that the rows of a large operand, which repeats this many numbers, all differ.
_PERIOD = 100_003
_TIMED_DTYPES = {"gpu": "float32", "double": "float64", "complex double": "complex128"}


class Case(NamedTuple):
    """A product of two matrices, or a convolution if the shapes have five axes."""

    a: Shape
    b: Shape
    dtype: str
    transposed: bool = False
    # Whether b alone lies transposed, as every tiling of the tensor cores can take it.
    is_layer: bool = False

    def __str__(self) -> str:
        work = "convolution" if self.convolves else "product"
        return f"{'transposed ' * self.transposed}{self.dtype} {work} of {self.a} and {self.b}"

    @property
    def convolves(self) -> bool:
        """Whether it is a convolution."""
        return len(self.a) == 5

    @property
    def flops(self) -> int:
        """Its multiplications and additions."""
        return 2 * math.prod(self.a[:-1]) * math.prod(self.b)

    def draw(self, generator: np.random.Generator) -> list[NDArray[Any]]:
        """Return new operands."""

        def operand(shape: Shape) -> NDArray[Any]:
            real, imaginary = generator.integers(-2, 3, (2, _PERIOD))
            numbers = real + 1j * imaginary if "complex" in self.dtype else real
            return np.resize(numbers.astype(self.dtype), shape)

        return [operand(self.a), operand(self.b)]

    def load(self, operands: list[NDArray[Any]], device: Device) -> list[CLArray]:
        """Put the operands on `device`."""
        if self.transposed:
            return [xp.asarray(each.T.copy(), device=device).T for each in operands]
        if self.is_layer:
            a, b = operands
            return [xp.asarray(a, device=device), xp.asarray(b.T.copy(), device=device).T]
        return [xp.asarray(each, device=device) for each in operands]

    def compute(self, a: CLArray, b: CLArray) -> CLArray:
        """Start the work."""
        return xp.conv3d(a, b, padding=1) if self.convolves else a @ b

    def is_right(self, generator: np.random.Generator, device: Device) -> bool:
        """Compare with NumPy, on new operands: an earlier result may still lie in the memory."""
        operands = self.draw(generator)
        result = np.asarray(self.compute(*self.load(operands, device)))
        a, b = (each.astype(np.result_type(each, np.float32)) for each in operands)
        if self.convolves:
            padded = np.pad(a, [(0, 0), (1, 1), (1, 1), (1, 1), (0, 0)])
            windows = sliding_window_view(padded, b.shape[:3], axis=(1, 2, 3))
            expected = np.tensordot(windows, b, axes=((5, 6, 7, 4), (0, 1, 2, 3)))
        else:
            expected = a @ b
        if self.dtype == "int8":
            expected = expected.astype(np.int64)
        return np.array_equal(result, expected.astype(self.dtype))


def timed_dtype(kind: str, tiling: Tiling) -> str:
    """Return the dtype that decides a tiling's speed."""
    if kind == "cpu":
        return {4: "float32", 8: "float64", 16: "complex128"}[tiling.bytes]
    return _TIMED_DTYPES.get(kind, "float16")


def timed(kind: str, dtype: str, size: int) -> Case:
    """Return work about as large as a product of `size` x `size` matrices."""
    if kind == "tensor convolution":
        return Case((1, size // 64, size // 64, size // 32, 64), (3, 3, 3, 64, 128), dtype)
    return Case((size, size), (size, size), dtype, is_layer=kind == "tensor")


def first_checks(kind: str, dtype: str) -> list[Case]:
    """Return a shallow and a deep case that fill no tile evenly, but run the timed program."""
    if kind == "tensor convolution":
        return [Case((2, 5, 9, 10, each), (3, 3, 3, each, 136), dtype) for each in (16, 80)]
    is_layer = kind == "tensor"
    return [Case((296, depth), (depth, 424), dtype, is_layer=is_layer) for depth in (112, 1040)]


def further_checks(traits: Traits, kind: str, tiling: Tiling) -> list[Case]:
    """Return cases for the other loaders and dtypes that would use `tiling`, a build each."""
    convolution = functools.partial(Case, (2, 5, 9, 10, 24), (3, 3, 3, 24, 35))
    ragged = functools.partial(Case, (261, 403), (403, 299))
    if kind == "tensor convolution":
        return [convolution("float16")]
    if kind == "tensor":
        return [ragged("float16", transposed=True), ragged("int8")]
    if kind == "double":
        return [ragged("float64", transposed=True), ragged("float32")]
    if kind == "complex double":
        return [ragged("complex128", transposed=True), ragged("complex64")]
    cases = [ragged("float32", transposed=True), convolution("float32")]
    if tiling.bytes == 4:
        cases.append(ragged("int8"))
    else:
        cases.append(ragged("complex64"))
    if tiling.bytes >= 8 and traits.has_float64:
        cases.append(ragged("complex128" if tiling.bytes == 16 else "float64"))
    return cases
