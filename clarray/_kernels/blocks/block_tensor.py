"""Which products with blocks go to NVIDIA's tensor cores, and in what tiles."""

from typing import NamedTuple

from clarray._kernels.codegen.lines import WARP
from clarray._kernels.gemm.tensor_instructions import LEAST_CAPABILITY
from clarray._runtime.traits import Traits
from clarray._types.blocks import Blocks
from clarray._types.dtypes import UINT8, DType
from clarray._types.layout import ceil_div
from clarray._types.records import record_of

FILE = "block_product_tensor.cl"
# It takes x in aligned vectors of this many elements.
LANES = 8
# Beyond this many rows, the dense products repay unpacking first.
MOST_ROWS = 384

_RUN = 32
_LARGEST_GROUP = 256


class Tiling(NamedTuple):
    """The work of a group, as FILE describes it."""

    rows: int
    strips: int
    team: int
    turns: int

    @property
    def group_size(self) -> int:
        """The work-items of a group."""
        return self.strips * self.team * WARP

    def count_groups(self, blocks: Blocks, rows: int) -> int:
        """Count the groups for so many `rows` of x."""
        return ceil_div(rows, self.rows) * ceil_div(blocks.panels, 2 * self.strips)


# For over 16 rows, by the bits of a code. Those that read the least come first.
_LARGE_TILINGS = {
    4: (Tiling(64, 4, 1, 2), Tiling(32, 1, 8, 1)),
    8: (Tiling(64, 4, 1, 2), Tiling(32, 4, 2, 2), Tiling(32, 2, 4, 2)),
}


def suits(traits: Traits, blocks: Blocks, x: DType, zero_points: DType) -> bool:
    """Tell whether tensor cores can multiply `x` by the codes, with no rounding of either."""
    has_cores = traits.ptx_capability >= LEAST_CAPABILITY and not traits.is_cpu
    is_exact = record_of(x).is_narrow_float and zero_points == UINT8
    has_runs = blocks.run == _RUN and blocks.depth > 0
    return has_cores and is_exact and has_runs and traits.max_group_size >= _LARGEST_GROUP


def choose_tiling(traits: Traits, blocks: Blocks, rows: int) -> Tiling:
    """Return the tiling for so many `rows` of x."""
    units, level = traits.compute_units, Tiling(8, 1, 8, 1)
    if rows <= level.rows:
        # A group that has a compute unit to itself needs more loads in flight.
        is_alone = level.count_groups(blocks, rows) <= units
        return level._replace(turns=blocks.bits // 2) if is_alone else level
    if rows <= 2 * level.rows:
        return Tiling(16, 1, 8, 2)
    *larger, least = _LARGE_TILINGS[blocks.bits]
    for tiling in larger:
        if 2 * rows > tiling.rows and 10 * tiling.count_groups(blocks, rows) >= 9 * units:
            return tiling
    return least


def macros_of(tiling: Tiling, blocks: Blocks, x: DType) -> tuple[tuple[str, int | str], ...]:
    """Return what FILE needs to have defined, besides what every product with blocks has."""
    half = record_of(x).tensor_type
    return (
        ("HALF_TYPE", f'"{half}"'),
        ("BFLOAT", half == "bf16"),
        ("STRIPS", tiling.strips),
        ("TEAM", tiling.team),
        ("TURNS", tiling.turns),
        ("ONE_RUN_GROUPS", blocks.width == blocks.run),
    )
