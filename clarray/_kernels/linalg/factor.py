"""The planners for LU and Cholesky factors of small matrices, and for determinants.

The order of the matrices is a run-time argument, so each kernel is built once for a dtype.
"""

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, launch
from clarray._kernels.linalg.blocks import Block, Steps, share_out, source_of
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import INT32, DType
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two

# Beyond these orders, the blocked kernels are quicker on a GPU, and LAPACK on a CPU.
_LARGEST_SMALL = {"gpu": 24, "cpu": 64}
_LARGEST_UNBLOCKED_ON_CPU = 256
_TEAM = 32
# Up to this order, a work-item holds a matrix in its registers.
LARGEST_TINY = 4


def is_small(traits: Traits, n: int) -> bool:
    """Tell whether matrices of order `n` are for `plan_factor`."""
    return n <= _LARGEST_SMALL["cpu" if traits.is_cpu else "gpu"]


def is_unblocked(traits: Traits, n: int) -> bool:
    """Tell whether `plan_factor` is the quickest way to LU factors on the device."""
    return n <= _LARGEST_UNBLOCKED_ON_CPU if traits.is_cpu else is_small(traits, n)


@cached
@fitted
def plan_tiny_lu(traits: Traits, a: Layout, out: Layout) -> Steps:
    """Plan `out` and `pivots` as the LU factors of `a`, and its row swaps."""
    pivots = Block.vectors("pivots", a.shape[:-1], INT32)
    return _eliminating(traits, "lu", a=Block("a", a), out=Block("out", out), status=pivots)


@cached
@fitted
def plan_tiny_solve(traits: Traits, a: Layout, sides: Layout | None, out: Layout) -> Steps:
    """Plan `out` as the solutions for `sides`, or the inverses. A singular matrix sets `failed`."""
    matrices = Block("a", a)
    given = matrices if sides is None else Block("sides", sides)
    blocks = {"a": matrices, "sides": given, "out": Block("out", out)}
    return _eliminating(traits, "solve", **blocks, status=Block.flag("failed"))


def _eliminating(traits: Traits, label: str, **blocks: Block) -> Steps:
    out = blocks["out"]
    steps = Steps(traits, out.layout.dtype, out.stack, label)
    if out.layout.size:
        parts = ceil_div(out.columns, LARGEST_TINY)
        count, inverts = steps.count * parts, blocks.get("sides") is blocks["a"]
        grid, share = share_out(traits, count, LARGEST_TINY**3)
        sizes = {"n": out.rows, "columns": out.columns, "parts": parts, "count": count}
        params = {**sizes, "share": share, "inverts": inverts}
        steps.launch(
            "eliminate", blocks, grid, params, ORDER=LARGEST_TINY, SOLVES="sides" in blocks
        )
    return steps


@cached
@fitted
def plan_factor(traits: Traits, dtype: DType, count: int, n: int, cholesky: bool) -> Plan:
    """Plan the factorization in place of `a`, `count` matrices of order `n` in C order.

    The int32 array `status` gets the `n` row swaps of each LU factorization. For Cholesky it is
    one zero, which is set if some matrix is not positive definite.
    """
    if count * n == 0:
        return Plan()
    team = 1 if traits.is_cpu else min(ceil_power_of_two(n), _TEAM)
    (groups, group_size), share = share_out(traits, count * team, n**3)
    return launch(
        traits,
        source_of(("factor.cl",), dtype, CPU=traits.is_cpu, CHOLESKY=cholesky),
        "factor_matrices",
        groups=groups,
        group_size=group_size,
        arrays=("a", "status"),
        params={"n": n, "count": count, "share": share, "team": team},
        reach=count * n * n,
        label="cholesky" if cholesky else "lu",
    )


@cached
@fitted
def plan_determinant(traits: Traits, dtype: DType, count: int, n: int, logarithmic: bool) -> Plan:
    """Plan the determinants `out`, or their signs `out` and `logs`, from `factors` and `pivots`."""
    if count == 0:
        return Plan()
    team = 1 if traits.is_cpu or n <= 2 * _TEAM else _TEAM
    grid, share = share_out(traits, count, 8 * n + 1) if team == 1 else ((count, team), 1)
    return launch(
        traits,
        source_of(("determinant.cl",), dtype, CPU=traits.is_cpu, TEAM=team),
        "determinant",
        groups=grid[0],
        group_size=grid[1],
        arrays=("factors", "pivots", "out", "logs"),
        params={"n": n, "count": count, "share": share, "logarithmic": logarithmic},
        reach=count * n * n,
        bind=None if logarithmic else {"logs": "out"},
    )
