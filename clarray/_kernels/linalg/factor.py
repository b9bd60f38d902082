"""The planners for stacks of small matrices: LU and Cholesky factors, and what follows from them.

The order of the matrices is a run-time argument, so each kernel is built once for a dtype.
"""

from clarray._kernels.codegen import scalar_ops, templates
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import apply, variable
from clarray._kernels.codegen.planning import cached, cpu_shares, launch
from clarray._kernels.codegen.source import Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two, dense
from clarray._types.records import record_of

# The kernels are not blocked, so beyond this order they fall far behind LAPACK.
LARGEST_ORDER = 64

_LARGEST_TEAM = 32


@cached
def plan_factor(traits: Traits, dtype: DType, count: int, n: int, cholesky: bool) -> Plan:
    """Plan the factorization in place of `a`, `count` matrices of order `n` in C order.

    The int32 array `status` gets the `n` row swaps of each LU factorization. For Cholesky it is
    one zero, which is set if some matrix is not positive definite.
    """
    if count * n == 0:
        return Plan()
    team = 1 if traits.is_cpu else min(ceil_power_of_two(n), _LARGEST_TEAM, traits.group_size)
    groups, group_size, share = _share_out(traits, count * team, n**3)
    return launch(
        traits,
        _source("factor.cl", dtype, CPU=traits.is_cpu, CHOLESKY=cholesky),
        "factor_matrices",
        groups=groups,
        group_size=group_size,
        arrays=("a", "status"),
        params={"n": n, "count": count, "share": share, "team": team},
        reach=count * n * n,
        label="cholesky" if cholesky else "lu",
    )


@cached
def plan_substitute(traits: Traits, factors: Layout, out: Layout) -> Plan:
    """Plan the solution in place for the columns of `out`, from the LU `factors` and `pivots`.

    `failed` is an int32 zero, which is set if some matrix is singular.
    """
    if out.size == 0:
        return Plan()
    *stack, n, columns = out.shape
    shape = (*stack, 1, columns)
    firsts = {
        "factors": factors._replace(shape=(*factors.shape[:-2], 1, 1)),
        "pivots": dense((*factors.shape[:-1], 1), dtypes.INT32)._replace(
            shape=(*factors.shape[:-2], 1, 1)
        ),
        "out": out._replace(shape=shape),
        "failed": dense((), dtypes.INT32),
    }
    layouts = {name: layout.broadcast(shape) for name, layout in firsts.items()}
    nest = Nest.merged(layouts, range(len(shape)))
    operands = nest.operands(traits, 1, outputs=("out", "failed"))
    groups, group_size, share = _share_out(traits, nest.size, n * n)
    return nest.launch(
        traits,
        operands,
        _source("substitute.cl", out.dtype, operands),
        "substitute",
        groups=groups,
        group_size=group_size,
        # The size is not read; it widens the indices if the columns are that long.
        params={"n": n, "step": columns, "count": nest.size, "share": share, "size": out.size},
    )


@cached
def plan_determinant(traits: Traits, dtype: DType, count: int, n: int, logarithmic: bool) -> Plan:
    """Plan the determinants `out`, or their signs `out` and `logs`, from `factors` and `pivots`."""
    if count == 0:
        return Plan()
    groups, group_size, share = _share_out(traits, count, 8 * n + 1)
    return launch(
        traits,
        _source("determinant.cl", dtype),
        "determinant",
        groups=groups,
        group_size=group_size,
        arrays=("factors", "pivots", "out", "logs"),
        params={"n": n, "count": count, "share": share, "logarithmic": logarithmic},
        reach=count * n * n,
        bind=None if logarithmic else {"logs": "out"},
    )


def _share_out(traits: Traits, tasks: int, cost: int) -> tuple[int, int, int]:
    """Return the number of groups, their size, and the tasks of each work-item."""
    if not traits.is_cpu:
        return ceil_div(tasks, traits.group_size), traits.group_size, 1
    groups, share = cpu_shares(traits, tasks, cost)
    return groups, 1, share


@cached
def _source(file: str, dtype: DType, operands: Operands | None = None, **macros: int) -> str:
    source = Source()
    source.define(COMPLEX=record_of(dtype).is_complex, **macros)
    a, b = variable("a", dtype), variable("b", dtype)
    source.function("product", apply(scalar_ops.MULTIPLY, a, b), 1, a, b)
    source.function("quotient", apply(scalar_ops.DIVIDE, a, b), 1, a, b)
    if operands is not None:
        operands.declare(source)
    for name in ("matrix_entry.h", file):
        source.add(templates.specialise(templates.read(name), dtype, 1))
    return source.text()
