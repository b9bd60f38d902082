"""Matrices of weights in 4 or 8 bits. See docs/quantization.md."""

import numbers
from collections.abc import Callable
from typing import Any, NoReturn, Self

import numpy as np
import numpy.typing as npt

from clarray._array import CLArray
from clarray._graph.modes import check_may_read
from clarray._ops.blocks import matrices, products
from clarray._ops.blocks.matrices import BlockMatrix, refusal
from clarray._ops.core import host
from clarray._ops.io import pickling
from clarray._runtime.selection import DeviceLike, to_device
from clarray._types.blocks import to_blocks, to_codes


class _NoSuchMethodError(AttributeError, TypeError):
    """An array's attribute was asked of a matrix. `hasattr` needs the first of these errors."""


def _refused(what: str) -> Callable[..., NoReturn]:
    def operator(*operands: Any, **options: Any) -> NoReturn:
        raise TypeError(refusal(what))

    return operator


class BlockQuantized(BlockMatrix):
    """A matrix of 4- or 8-bit codes, with a scale and a zero point for each group along a row.

    `quantize_blocks` and `from_codes` make one, and it never changes. A value is
    `scale * (code - zero_point)`. These work, and all else needs `dequantize(w)`:

    - `x @ w.T`, `matmul` and `addmm`. The result has the float dtype of `x`, which is not rounded.
    - `w[ids]`, which gives rows as float32.
    - `save`, `savez` and pickle.

    >>> w = xp.BlockQuantized.from_codes([[0, 9, 15], [8, 8, 4]], [[0.5], [2.0]], bits=4)
    >>> w, w[1].tolist()
    (BlockQuantized(shape=(2, 3), bits=4, group_size=32), [0.0, 0.0, -8.0])
    >>> xp.ones(3, dtype=xp.float16) @ w.T
    CLArray([ 0., -8.], dtype=float16)
    """

    __slots__ = ()
    ndim = 2

    def __init__(self) -> None:
        raise TypeError("make a BlockQuantized with quantize_blocks or BlockQuantized.from_codes")

    @classmethod
    def from_codes(
        cls,
        codes: Any,
        scales: Any,
        zero_points: Any = None,
        *,
        bits: int = 4,
        group_size: int = 32,
        device: DeviceLike = None,
    ) -> Self:
        """Return a matrix that something else has quantized. The host checks and packs it.

        - `codes`: a matrix of integers from 0 to `2**bits - 1`, one to an element.
        - `scales`: shape (rows, groups), or one number. float16 and bfloat16 are kept as they are,
          and others become float32.
        - `zero_points`: of that shape, or one number, which is `2**(bits - 1)` by default. They
          need not be whole.
        - `bits`, `group_size`: as for `quantize_blocks`.
        - `device`: by default that of the arguments, or the default one.

        Raises ValueError for a wrong shape, a code out of range or a number that is not finite.
        """
        function = "BlockQuantized.from_codes"
        given = [codes, scales, zero_points]
        if zero_points is None:
            given[2] = 2 ** (to_blocks(function, (0, 0), bits, group_size).bits - 1)
        target = (
            host.device_near(function, given) if device is None else to_device(function, device)
        )
        on_host = [np.asarray(host.to_host(each)) for each in given]
        return matrices.upload(cls, CLArray, to_codes(function, on_host, bits, group_size), target)

    def to_codes(self) -> tuple[npt.NDArray[Any], ...]:
        """Return NumPy's copies of the codes, scales and zero points; of `w.T`, transposed."""
        check_may_read("to_codes")
        codes, scales, zero_points, *_ = matrices.download(self)
        parts = (codes, scales, zero_points)
        return tuple(np.array(each.T if self._is_transposed else each) for each in parts)

    def to_device(self, device: DeviceLike, /) -> Self:
        """Return the matrix on `device`."""
        target = to_device("to_device", device)
        parts = tuple(host.to_device(each, target) for each in self._parts)
        return self._of(self._blocks, parts, self._is_transposed)

    @property
    def bits(self) -> int:
        """The bits of a code."""
        return self._blocks.bits

    @property
    def group_size(self) -> int:
        """The codes that share a scale. The last group of a row may have fewer."""
        return self._blocks.group_size

    @property
    def nbytes(self) -> int:
        """The device's bytes for the codes, scales and zero points."""
        return sum(each.nbytes for each in self._parts)

    @property
    def T(self) -> Self:  # noqa: N802
        """The transpose, in the same memory."""
        return self._of(self._blocks, self._parts, not self._is_transposed)

    mT = T  # noqa: N815

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        rows, columns, bits, group_size = self._blocks
        text = f"BlockQuantized(shape={(rows, columns)}, {bits=}, {group_size=})"
        return text + ".T" * self._is_transposed

    def __getitem__(self, key: Any, /) -> CLArray:
        return matrices.get_rows(self, key)

    def __rmatmul__(self, x: Any, /) -> CLArray:
        return products.matmul(CLArray, x, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        if ufunc is not np.matmul or method != "__call__" or options:
            raise TypeError(refusal(ufunc.__name__))
        return products.multiply("matmul", CLArray, *inputs)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(CLArray, name):
            raise AttributeError(f"'BlockQuantized' object has no attribute {name!r}")
        raise _NoSuchMethodError(refusal(repr(name)))

    # Each `w.T` is a new object, but the same argument to a compiled function.
    def __hash__(self) -> int:
        return hash((id(self._parts[0]), self._is_transposed))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, CLArray | np.ndarray | numbers.Number):
            raise TypeError(refusal("comparison"))
        if not isinstance(other, BlockQuantized):
            return NotImplemented
        return self._parts[0] is other._parts[0] and self._is_transposed == other._is_transposed

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of_blocks(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Load a pickle onto the default device. Pickles rely on this class keeping its name."""
        pickling.restore_blocks(self, CLArray, state)

    __array__ = _refused("conversion")
    __iter__ = _refused("iteration")
    __setitem__ = _refused("assignment")
    __matmul__ = _refused("matmul with w on the left")
    __lt__ = __le__ = __gt__ = __ge__ = _refused("comparison")
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refused("arithmetic")
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __add__
    __pow__ = __rpow__ = __neg__ = __pos__ = __abs__ = __add__


def quantize_blocks(w: CLArray, /, *, bits: int = 4, group_size: int = 32) -> BlockQuantized:
    """Return a matrix of weights as a `BlockQuantized` one, for `x @ w.T`. It does not wait.

    - `w`: real numbers of shape (outputs, inputs). Infinities saturate, and NaN becomes 0.
    - `bits`: 4 or 8.
    - `group_size`: how many neighbours in a row share a scale and a zero point, which take 3
      bytes. It need not divide a row. Multiples of 32 are the quickest.

    Each group gets the scale with the least squared error among a few that span it, or nearly. 0
    stays exact. Raises ValueError for any other shape or sizes, and TypeError for complex numbers.

    >>> w = xp.quantize_blocks(xp.random.default_rng(0).standard_normal((256, 512)), bits=4)
    >>> w.shape, w.nbytes * 8 / (256 * 512)
    ((256, 512), 4.75)
    >>> (xp.ones((3, 512), dtype=xp.float32) @ w.T).shape
    (3, 256)
    """
    w = host.as_array("quantize_blocks", CLArray, w)
    return matrices.quantize(BlockQuantized, w, bits, group_size)
