"""Making block-quantized matrices, and reading their values."""

from typing import Any, Self, TypeVar

from clarray._kernels.blocks.blocks import PARTS, plan_quantize, plan_unpack
from clarray._ops.core import copying, host
from clarray._ops.core.base import A, Array
from clarray._ops.core.running import run
from clarray._ops.creation.ranges import iota
from clarray._ops.indexing import basic_indexing
from clarray._ops.shape import views
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.blocks import BlockCodes, Blocks, from_panels, to_blocks, to_panels
from clarray._types.dtypes import FLOAT32, DType
from clarray._types.records import bfloat16, record_of


class BlockMatrix:
    """The arrays of a matrix, which never change; `BlockQuantized` adds what users see."""

    __slots__ = ("__weakref__", "_blocks", "_is_transposed", "_parts")

    _blocks: Blocks
    _is_transposed: bool
    # In the order of PARTS.
    _parts: tuple[Any, ...]

    @classmethod
    def _of(cls, blocks: Blocks, parts: tuple[Any, ...], is_transposed: bool = False) -> Self:
        matrix = object.__new__(cls)
        matrix._blocks, matrix._parts, matrix._is_transposed = blocks, parts, is_transposed
        return matrix

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        rows, columns, _, _ = self._blocks
        return (columns, rows) if self._is_transposed else (rows, columns)

    @property
    def device(self) -> Device:
        """The device that holds the codes."""
        return self._parts[0]._device


M = TypeVar("M", bound=BlockMatrix)


def refusal(what: str) -> str:
    """Return the words for a use that only an array has."""
    return (
        f"{what} is not defined for a BlockQuantized matrix w, which has x @ w.T, "
        "addmm(c, x, w.T) and w[ids]; use dequantize(w) for an array"
    )


def quantize(cls: type[M], w: Array, bits: Any, group_size: Any) -> M:
    """Return the nearest matrix to `w`, without waiting for it."""
    blocks, device = to_blocks("quantize_blocks", w.shape, bits, group_size), w._device
    if record_of(w.dtype).is_complex:
        raise TypeError(f"quantize_blocks: needs real numbers, not {w.dtype}")
    w = padded(blocks, w, w.dtype if record_of(w.dtype).is_narrow_float else FLOAT32)
    parts = (
        copying.empty(type(w), blocks.words_shape, dtypes.UINT32, device),
        copying.empty(type(w), blocks.scales_shape, bfloat16().storage, device),
        copying.empty(type(w), blocks.scales_shape, dtypes.UINT8, device),
    )
    run(device, plan_quantize(device._traits, blocks, w.dtype), named(parts) | {"w": w})
    return cls._of(blocks, parts)


def named(parts: tuple[Any, ...]) -> dict[str, Any]:
    """Return a matrix's arrays under the names that kernels have for them."""
    return dict(zip(PARTS, parts, strict=True))


def padded(blocks: Blocks, x: A, dtype: DType, alignment: int = 1) -> A:
    """Return the matrix `x` in C order, with zeros wherever the rows of `blocks` are padded."""
    rows, columns = x.shape
    if blocks.depth == columns:
        is_ready = x.dtype == dtype and x._layout.is_contiguous
        return x if is_ready and x._layout.alignment >= alignment else copying.copy(x, dtype)
    out = copying.full("pad", type(x), (rows, blocks.depth), 0, dtype, x._device)
    size, width = blocks.group_size, blocks.width
    whole = columns // size if blocks.has_gaps else 0
    if whole:
        down, along = x._layout.strides
        groups = x._view((rows, whole, size), (down, size * along, along))
        copying.transfer(out._view(groups.shape, (blocks.depth, width, 1)), groups)
    rest = views.narrow(x, 1, whole * size, columns - whole * size)
    copying.transfer(views.narrow(out, 1, whole * width, rest.shape[1]), rest)
    return out


def upload(cls: type[M], array: type[Array], matrix: BlockCodes, device: Device) -> M:
    """Return a matrix of the host on `device`."""
    parts = (host.upload("BlockQuantized", array, x, None, device) for x in to_panels(matrix))
    return cls._of(matrix.blocks, tuple(parts), matrix.is_transposed)


def download(w: BlockMatrix) -> BlockCodes:
    """Wait for `w`, and return its parts."""
    matrix = from_panels(w._blocks, [*map(host.download, w._parts)])
    return matrix._replace(is_transposed=w._is_transposed)


def dequantize(w: BlockMatrix, dtype: DType) -> Any:
    """Return the values of `w`."""
    values = unpack_rows(w, dtype, w._blocks.rows, 0)
    return views.permute(values, (1, 0)) if w._is_transposed else values


def unpack_rows(w: BlockMatrix, dtype: DType, count: int, first: int | None, **ids: Any) -> Any:
    """Return `count` rows as they are stored: those from `first` on, or else those of `ids`."""
    words, scales, zero_points = w._parts
    held = dtype if record_of(dtype).is_narrow_float else FLOAT32
    out = copying.empty(type(words), (count, w._blocks.columns), held, w.device)
    kinds = (scales.dtype, zero_points.dtype, held)
    plan = plan_unpack(w.device._traits, w._blocks, kinds, count, first)
    run(w.device, plan, named(w._parts) | ids | {"out": out})
    return copying.cast(out, dtype)


def get_rows(w: BlockMatrix, key: Any) -> Any:
    """Return the float32 rows that `key` picks."""
    if w._is_transposed or isinstance(key, tuple):
        raise TypeError(refusal("an index of columns"))
    # Indexing the numbers of the rows gives every kind of key its meaning and its errors.
    numbers = iota(type(w._parts[0]), w._blocks.rows, w.device)
    ids = copying.contiguous(basic_indexing.get_item(numbers, key))
    rows = unpack_rows(w, FLOAT32, ids.size, None, ids=ids)
    return views.reshape("indexing", rows, (*ids.shape, w._blocks.columns))
