"""Block-quantized matrices as values: how a device lays one out, and its parts on the host."""

import math
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from clarray._types.layout import ceil_div, round_up, to_integer
from clarray._types.records import record_of

# The rows that lie side by side, and the codes of a row that a kernel takes at once.
PANEL = 16
STEP = 8

_WORD_BITS = 32
_LONGEST_RUN = 32


class Blocks(NamedTuple):
    """The layout of a matrix on a device. Files do not depend on it.

    A panel holds the first 32-bit word of codes of each of its rows, then the second of each, and
    so on, with the earliest code in a word's lowest bits. Its scales and zero points lie likewise.
    So a vector's lanes are rows, and no product has to shuffle them. Groups are padded to whole
    steps, and the last panel to whole rows.
    """

    rows: int
    columns: int
    bits: int
    group_size: int

    @property
    def panels(self) -> int:
        """The number of panels."""
        return ceil_div(self.rows, PANEL)

    @property
    def groups(self) -> int:
        """The number of groups in a row."""
        return ceil_div(self.columns, self.group_size)

    @property
    def width(self) -> int:
        """The codes of a padded group."""
        if self.groups <= 1:
            return round_up(max(self.columns, 1), _LONGEST_RUN)
        return round_up(self.group_size, STEP)

    @property
    def run(self) -> int:
        """The codes that a product's innermost loop takes, which are always of one group."""
        return math.gcd(self.width, _LONGEST_RUN)

    @property
    def depth(self) -> int:
        """The codes of a padded row, which are whole runs."""
        if self.groups <= 1:
            return self.groups * self.width
        whole, rest = divmod(self.columns, self.group_size)
        return whole * self.width + round_up(rest, self.run)

    @property
    def has_gaps(self) -> bool:
        """Whether there is padding before the end of a row."""
        return self.groups > 1 and self.width != self.group_size

    @property
    def words_shape(self) -> tuple[int, int, int]:
        """The shape of the words of codes."""
        return self.panels, self.depth * self.bits // _WORD_BITS, PANEL

    @property
    def scales_shape(self) -> tuple[int, int, int]:
        """The shape of the scales, and of the zero points."""
        return self.panels, self.groups, PANEL


class BlockCodes(NamedTuple):
    """A checked matrix on the host, whose values are `scales * (codes - zero_points)`."""

    # Of uint8, with one code in each.
    codes: npt.NDArray[Any]
    # A column for each group: floats of 16 or 32 bits, and uint8 or float32.
    scales: npt.NDArray[Any]
    zero_points: npt.NDArray[Any]
    bits: int
    group_size: int
    # Whether it stands for the transpose of that.
    is_transposed: bool = False

    @property
    def blocks(self) -> Blocks:
        """Its layout on a device."""
        rows, columns = self.codes.shape
        return Blocks(rows, columns, self.bits, self.group_size)


def to_blocks(function: str, shape: tuple[int, ...], bits: Any, group_size: Any) -> Blocks:
    """Check what a user has asked for."""
    bits = to_integer(function, "bits", bits)
    group_size = to_integer(function, "group_size", group_size)
    if len(shape) != 2:
        raise ValueError(f"{function}: needs a matrix, not shape {shape}")
    if bits not in (4, 8):
        raise ValueError(f"{function}: bits must be 4 or 8, not {bits}")
    if not 0 < group_size < 2**63:
        raise ValueError(f"{function}: group_size must be a positive size, not {group_size}")
    return Blocks(shape[0], shape[1], bits, group_size)


def to_codes(
    function: str, given: list[npt.NDArray[Any]], bits: Any, group_size: Any
) -> BlockCodes:
    """Check codes, scales and zero points, and give them the dtypes that a device holds."""
    codes, scales, zero_points = given
    blocks = to_blocks(function, codes.shape, bits, group_size)
    shape = (blocks.rows, blocks.groups)
    for name, values in (("scales", scales), ("zero_points", zero_points)):
        record = record_of(values.dtype)
        if not (record.is_float or record.is_integer):
            raise TypeError(f"{function}: {name} must be real numbers, not {values.dtype}")
        if values.shape not in ((), shape):
            raise ValueError(
                f"{function}: for codes of shape {codes.shape} in groups of {group_size}, {name} "
                f"must have shape {shape}, not {values.shape}"
            )
    if not record_of(codes.dtype).is_integer:
        raise TypeError(f"{function}: codes must be integers, not {codes.dtype}")
    if codes.size and not 0 <= codes.min() <= codes.max() < 2**blocks.bits:
        raise ValueError(
            f"{function}: codes of {bits} bits are 0 to {2**blocks.bits - 1}, not {codes.min()} to "
            f"{codes.max()}; unpack packed ones, and add {2 ** (blocks.bits - 1)} to signed ones"
        )
    held = record_of(scales.dtype)
    with np.errstate(all="ignore"):
        scales = scales.astype(held.storage if held.is_narrow_float else np.float32, copy=False)
        zero_points = zero_points.astype(np.float32)
        as_bytes = zero_points.astype(np.uint8)
        if not (np.isfinite(scales).all() and np.isfinite(zero_points).all()):
            raise ValueError(f"{function}: scales and zero_points must be finite in float32")
    zero_points = as_bytes if (as_bytes == zero_points).all() else zero_points
    scales, zero_points = (np.broadcast_to(each, shape) for each in (scales, zero_points))
    codes = codes.astype(np.uint8, copy=False)
    return BlockCodes(codes, scales, zero_points, blocks.bits, blocks.group_size)


def pack(codes: npt.NDArray[Any], bits: int) -> npt.NDArray[Any]:
    """Return the bytes of rows of codes. Of two 4-bit ones, the earlier has the low bits."""
    if bits == 8:
        return codes
    packed = codes[:, ::2].copy()
    packed[:, : codes.shape[1] // 2] |= codes[:, 1::2] << 4
    return packed


def unpack(packed: npt.NDArray[Any], bits: int, columns: int) -> npt.NDArray[Any]:
    """Undo `pack`."""
    if bits == 8:
        return packed
    pairs = np.stack([packed & 15, packed >> 4], axis=-1)
    return pairs.reshape(len(packed), 2 * packed.shape[1])[:, :columns]


def to_panels(matrix: BlockCodes) -> list[npt.NDArray[Any]]:
    """Return the words, the scales and the zero points as a device holds them."""
    blocks = matrix.blocks
    padded = np.zeros((blocks.rows, blocks.depth), np.uint8)
    padded[:, _places(blocks)] = matrix.codes
    words = pack(padded, blocks.bits).view("<u4").astype(np.uint32, copy=False)
    panels = []
    for each in (words, matrix.scales, matrix.zero_points):
        whole = np.zeros((blocks.panels * PANEL, each.shape[1]), each.dtype)
        whole[: blocks.rows] = each
        panels.append(whole.reshape(blocks.panels, PANEL, each.shape[1]).mT.copy())
    return panels


def from_panels(blocks: Blocks, panels: list[npt.NDArray[Any]]) -> BlockCodes:
    """Undo `to_panels`."""
    words, scales, zero_points = (
        each.mT.reshape(blocks.panels * PANEL, each.shape[1])[: blocks.rows] for each in panels
    )
    packed = np.ascontiguousarray(words, "<u4").view(np.uint8)
    codes = unpack(packed, blocks.bits, blocks.depth)[:, _places(blocks)]
    return BlockCodes(codes, scales, zero_points, blocks.bits, blocks.group_size)


def _places(blocks: Blocks) -> Any:
    """Return the index of the codes in a padded row."""
    if not blocks.has_gaps:
        return slice(blocks.columns)
    group, within = np.divmod(np.arange(blocks.columns), blocks.group_size)
    return group * blocks.width + within
