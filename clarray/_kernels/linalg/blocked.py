"""The planners for LU and Cholesky factors of matrices that are not small.

Each halves the matrix again and again, down to panels that one launch factors. What a first half
takes from its second is a product.
"""

from typing import NamedTuple

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached
from clarray._kernels.linalg.blocks import Block, Steps
from clarray._kernels.linalg.substitute import add_triangle, first_half
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two
from clarray._types.records import record_of

_PANEL = 32
# One work-group is so slow over longer columns that more launches on narrower panels are quicker.
_LONG_COLUMN_BYTES = 24_000
_SWAPPED_COLUMNS = 8
_ALL = slice(None)


class _LuTiling(NamedTuple):
    """The macros of lu_panel.cl."""

    group: int
    held: int
    strip: int
    panel: int


@cached
@fitted
def plan_cholesky(traits: Traits, a: Layout) -> Steps:
    """Plan U, where `a` = U^H U, into the zeros `out`. Both are in C order, and `a` is spoilt.

    `failed` is an int32 zero, which is set if some matrix is not positive definite.
    """
    steps = Steps(traits, a.dtype, a.shape[:-2], "cholesky")
    panel, group = _cholesky_tiling(traits, a)

    def factor(a: Block, out: Block) -> None:
        if a.rows <= panel:
            parts = max(1, ceil_div(a.columns - panel, group - panel))
            blocks = {"a": a, "out": out, "failed": Block.flag("failed")}
            params = {"rows": a.rows, "columns": a.columns, "parts": parts}
            grid = (steps.count * parts, group)
            steps.launch("cholesky_panel", blocks, grid, params, GROUP=group, PANEL=panel)
            return
        middle = first_half(a.rows, panel)
        early, late = slice(middle), slice(middle, None)
        factor(a.part(early), out.part(early))
        conjugates = a if record_of(steps.dtype).is_complex else out
        above = conjugates.part(early, slice(middle, a.rows)).transposed()
        steps.multiply(a.part(late, late), above, out.part(early, late), subtracts=True)
        factor(a.part(late, late), out.part(late, late))

    if a.size:
        factor(Block("a", a), Block("out", a))
    return steps


def _cholesky_tiling(traits: Traits, a: Layout) -> tuple[int, int]:
    """Return the rows of a panel, and the size of a work-group."""
    is_wide = traits.ptx_capability and a.shape[-1] > 256 and a.dtype.itemsize <= 8
    group = min(128, traits.max_group_size)
    return min(2 * _PANEL if is_wide else _PANEL, group // 2), group


@cached
@fitted
def plan_lu(traits: Traits, a: Layout) -> Steps:
    """Plan LAPACK's LU factorization in place of `a`, whose columns are contiguous.

    The int32 array `pivots`, in C order, gets the row swaps.
    """
    steps = Steps(traits, a.dtype, a.shape[:-2], "lu")
    whole, order = Block("a", a), min(a.shape[-2:])
    pivots = Block.vectors("pivots", (*steps.stack, order), dtypes.INT32)
    tiling = _lu_tiling(traits, a)
    # Nothing sets it, since these triangles have ones on their diagonals.
    steps.scratch["failed"] = dtypes.INT32.itemsize

    def solve_right(first: int, middle: int, end: int) -> Block:
        early = slice(first, middle)
        upper = whole.part(early, slice(middle, end))
        add_triangle(steps, whole.part(early, early), upper, True, True, max(order, tiling.panel))
        return upper

    def factor(first: int, end: int) -> None:
        if end - first <= tiling.panel:
            _add_lu_panel(steps, tiling, whole, pivots, first, end)
            return
        middle = first + first_half(end - first, tiling.panel)
        factor(first, middle)
        upper, below = solve_right(first, middle, end), whole.part(slice(middle, None))
        lower = below.part(_ALL, slice(first, middle))
        steps.multiply(below.part(_ALL, slice(middle, end)), lower, upper, subtracts=True)
        factor(middle, end)

    if a.size:
        factor(0, order)
        if whole.columns > order:
            solve_right(0, order, whole.columns)
    return steps


def _lu_tiling(traits: Traits, a: Layout) -> _LuTiling:
    rows, itemsize = a.shape[-2], a.dtype.itemsize
    is_wide = _PANEL**2 * itemsize < traits.local_memory and rows * itemsize < _LONG_COLUMN_BYTES
    panel = _PANEL if is_wide else _PANEL // 2
    largest = 32 if traits.is_cpu else 512 if traits.ptx_capability else traits.group_size
    group = min(max(ceil_power_of_two(rows), _PANEL), largest, traits.max_group_size)
    entries = (256 if traits.ptx_capability else 128) // itemsize
    held = min(ceil_power_of_two(ceil_div(rows, group)), entries // 4, 8)
    return _LuTiling(group, held, min(entries // held, 16), panel)


def _add_lu_panel(
    steps: Steps, tiling: _LuTiling, whole: Block, pivots: Block, first: int, end: int
) -> None:
    """Add the factorization of the columns from `first` up to `end`, and its swaps in all."""
    rest, pivots = whole.part(slice(first, None)), pivots.part(slice(first, end))
    taken, spills = pivots, whole.rows > tiling.held * tiling.group
    if spills:
        taken = Block.vectors("taken", (*steps.stack, whole.rows), dtypes.INT32)
        steps.scratch["taken"] = taken.layout.span
    mask = 2 ** rest.rows.bit_length() - 1
    steps.launch(
        "lu_panel",
        {"a": rest.part(_ALL, slice(first, end)), "pivots": pivots, "taken": taken},
        (steps.count, tiling.group),
        {"rows": rest.rows, "columns": end - first, "before": first, "place_mask": mask},
        **{name.upper(): value for name, value in tiling._asdict().items()},
        BATCH=min(tiling.strip, 64 // steps.dtype.itemsize, 8),
        SPILLS=spills,
    )
    group = 2 * tiling.panel
    parts = ceil_div(whole.columns, _SWAPPED_COLUMNS)
    steps.launch(
        "swap_rows",
        {"a": rest, "pivots": pivots},
        (steps.count * parts, group),
        {"swaps": end - first, "columns": whole.columns, "before": first, "parts": parts},
        GROUP=group,
        PANEL=tiling.panel,
        SHARE=_SWAPPED_COLUMNS,
    )
