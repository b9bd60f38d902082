"""The planners for solving with triangles and LU factors.

A large triangle is halved again and again, so that most of the work is in products.
"""

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached
from clarray._kernels.linalg.blocks import Block, Steps, share_out
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two, round_up

# Up to these orders, a work-item solves a column alone.
_LARGEST_ALONE = {"gpu": 24, "cpu": 64}
_LEAST_GROUP = 32
_CPU_SPAN = 8
_STRIP = 8
_SHARE_BYTES = 64
_MOST_SHARE = 8
_LARGEST_COPYING_TEAM = 8
_REVERSED = slice(None, None, -1)


def solves_alone(traits: Traits, n: int) -> bool:
    """Tell whether triangles of order `n` are small enough for `plan_small_lu_solve`."""
    return n <= _LARGEST_ALONE["cpu" if traits.is_cpu else "gpu"]


@cached
@fitted
def plan_small_lu_solve(traits: Traits, a: Layout, out: Layout) -> Steps:
    """Plan the solution in place for the columns of `out`, from the LU factors `a` and `pivots`.

    Here and below, `failed` is an int32 zero, which is set if a diagonal has a zero.
    """
    steps = Steps(traits, out.dtype, out.shape[:-2], "solve")
    if out.size:
        pivots = Block.vectors("pivots", a.shape[:-1], dtypes.INT32)
        _add_alone(steps, Block("a", a), Block("out", out), True, pivots)
    return steps


@cached
@fitted
def plan_triangles(traits: Traits, a: Layout, out: Layout, *turns: tuple[bool, bool]) -> Steps:
    """Plan solutions in place for the columns of `out`, with triangles of `a`.

    Each turn tells whether its triangle is the lower one, and whether its diagonal is ones.
    """
    steps = Steps(traits, out.dtype, out.shape[:-2], "solve")
    for is_lower, is_unit in turns if out.size else ():
        add_triangle(steps, Block("a", a), Block("out", out), is_lower, is_unit, a.shape[-1])
    return steps


@cached
@fitted
def plan_permute(traits: Traits, pivots: Layout, sides: Layout, out: Layout, undoes: bool) -> Steps:
    """Plan `out` as `sides` with the row swaps `pivots`, integers in C order, made or undone.

    `failed` is set if a pivot names no row.
    """
    steps = Steps(traits, out.dtype, out.shape[:-2], "solve")
    if out.size:
        n, columns = out.shape[-2:]
        team = 1 if traits.is_cpu else min(ceil_power_of_two(columns), _LARGEST_COPYING_TEAM)
        count = steps.count * n * team
        grid, share = share_out(traits, count, n + columns)
        blocks = {
            "pivots": Block.vectors("pivots", pivots.shape, pivots.dtype),
            "sides": Block("sides", sides),
            "out": Block("out", out),
            "failed": Block.flag("failed"),
        }
        sizes = {"n": n, "columns": columns, "team": team, "count": count, "share": share}
        steps.launch("permute_rows", blocks, grid, {**sizes, "undoes": undoes})
    return steps


def add_triangle(
    steps: Steps, a: Block, out: Block, is_lower: bool, is_unit: bool, largest: int
) -> None:
    """Add the solution with one triangle of `a`. No triangle of the plan exceeds `largest`."""
    traits, n = steps.traits, a.rows
    is_alone = traits.is_cpu or solves_alone(traits, largest)
    group = min(round_up(largest, _LEAST_GROUP), traits.group_size)
    leaf = _LARGEST_ALONE["cpu"] // 2 if is_alone else group
    if n > leaf:
        middle = first_half(n, leaf)
        early, late = slice(middle), slice(middle, None)
        if not is_lower:
            early, late = late, early
        add_triangle(steps, a.part(early, early), out.part(early), is_lower, is_unit, largest)
        steps.multiply(out.part(late), a.part(late, early), out.part(early), subtracts=True)
        add_triangle(steps, a.part(late, late), out.part(late), is_lower, is_unit, largest)
        return
    if not is_lower:
        a, out = a.part(_REVERSED, _REVERSED), out.part(_REVERSED)
    if is_alone:
        _add_alone(steps, a, out, is_unit)
        return
    share = min(_SHARE_BYTES // steps.dtype.itemsize, _MOST_SHARE)
    parts = ceil_div(out.columns, share)
    steps.launch(
        "substitute_together",
        {"a": a, "out": out, "failed": Block.flag("failed")},
        (steps.count * parts, min(round_up(n, _LEAST_GROUP), group)),
        {"n": n, "columns": out.columns, "parts": parts, "is_unit": is_unit},
        SHARE=share,
        STRIP=_STRIP,
    )


def first_half(n: int, unit: int) -> int:
    """Return where to cut `n`, which exceeds `unit`, so that the first half is whole units."""
    return ceil_div(n, 2 * unit) * unit


def _add_alone(
    steps: Steps, a: Block, out: Block, is_unit: bool, pivots: Block | None = None
) -> None:
    # Several sums at once hide the time that a CPU takes to finish each addition.
    span = _CPU_SPAN if steps.traits.is_cpu and min(a.rows, out.columns) >= _CPU_SPAN else 1
    failed, parts = Block.flag("failed"), ceil_div(out.columns, span)
    count = steps.count * parts
    grid, share = share_out(steps.traits, count, span * a.rows**2)
    sizes = {"n": a.rows, "columns": out.columns, "parts": parts, "count": count, "share": share}
    steps.launch(
        "substitute",
        {"a": a, "pivots": pivots or failed, "out": out, "failed": failed},
        grid,
        {**sizes, "is_lu": pivots is not None, "is_unit": is_unit},
        SPAN=span,
    )
