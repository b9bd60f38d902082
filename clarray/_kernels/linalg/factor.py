"""The planners for LU and Cholesky factors of small matrices, and for determinants.

The order of the matrices is a run-time argument, so each kernel is built once for a dtype.
"""

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, launch
from clarray._kernels.linalg.blocks import share_out, source_of
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType
from clarray._types.layout import ceil_power_of_two

# Beyond these orders, the blocked kernels are quicker on a GPU, and LAPACK on a CPU.
_LARGEST_SMALL = {"gpu": 24, "cpu": 64}
_TEAM = 32


def is_small(traits: Traits, n: int) -> bool:
    """Tell whether matrices of order `n` are for `plan_factor`."""
    return n <= _LARGEST_SMALL["cpu" if traits.is_cpu else "gpu"]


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
