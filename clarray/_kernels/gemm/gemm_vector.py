"""The planner for `x @ w.T` with one row of 16-bit floats on any GPU, as for one token."""

from dataclasses import replace

from clarray._kernels.codegen.expression import apply, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.scalar_ops import ACCUMULATE
from clarray._kernels.codegen.team_join import can_shuffle, declare_join
from clarray._kernels.gemm.gemm_problem import COLUMNS, DEPTH, ROWS, Problem, Spec
from clarray._kernels.gemm.gemm_teams import ONE_ELEMENT
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import FLOAT32
from clarray._types.layout import Layout, ceil_div
from clarray._types.records import record_of

_LANES = 8
# The vectors of each factor that a work-item may ask for at once; fewer, if groups queue.
_IN_FLIGHT = (4, 6, 10)
_CROWDED_IN_FLIGHT = 2
_LEAST_COLUMNS = 64
_LEAST_DEPTH = 128
# With few columns, the reductions cut a longer depth into parts.
_MOST_DEPTH = 1 << 15
_LEAST_TEAM = 8
# Teams grow to this size while their members have more loads than that.
_LARGE_TEAM = 64
_MOST_LOADS = 12


def is_vector_product(traits: Traits, a: Layout, b: Layout) -> bool:
    """Tell whether `a` is one row, and it and the columns of `b` are whole, aligned vectors."""
    if traits.is_cpu or a.dtype != b.dtype or not record_of(a.dtype).is_narrow_float:
        return False
    depth, columns = b.shape[-2:]
    return (
        (a.size, b.size) == (depth, depth * columns)
        and a.strides[-1] == b.strides[-2] == 1
        and not any(each % _LANES for each in (depth, b.strides[-1], a.alignment, b.alignment))
        and columns >= _LEAST_COLUMNS
        and _LEAST_DEPTH <= depth <= _MOST_DEPTH
    )


def suits_vector(traits: Traits, problem: Problem) -> bool:
    """Tell whether `problem` is such a product, with sums in float32."""
    if problem.image or problem.batches > 1 or problem.accumulator != FLOAT32:
        return False
    a, b = (problem.nest.layouts[name] for name in "ab")
    return is_vector_product(traits, a.select((ROWS, DEPTH)), b.select((DEPTH, COLUMNS)))


def plan_vector(traits: Traits, problem: Problem) -> Plan:
    """Plan a problem that `suits_vector`."""
    columns, vectors = problem.nest.shape[COLUMNS], problem.nest.shape[DEPTH] // _LANES
    group = traits.group_size
    team, in_flight = _share_out(traits, columns, vectors)
    operands = problem.nest.operands(traits, 1, scalars=problem.scalars)
    spec = problem.spec(traits, operands, ONE_ELEMENT)
    source = _source(spec, group, in_flight, can_shuffle(traits))
    grid = ceil_div(columns * team, group), group
    plan = problem.launch(traits, spec, source, "gemm", grid, (1, 1), {"team": team})
    return replace(plan, order=problem.order("vector", team))


def _share_out(traits: Traits, columns: int, vectors: int) -> tuple[int, int]:
    """Return the size of the teams, and the vectors that a member asks for at once."""
    group, team = traits.group_size, _LEAST_TEAM
    items = traits.compute_units * group
    while team < group and vectors > team * _IN_FLIGHT[0]:
        is_long = team < _LARGE_TEAM and vectors > team * _MOST_LOADS
        if not is_long and 2 * team * columns > items:
            break
        team *= 2
    if team * columns > items:
        return team, _CROWDED_IN_FLIGHT
    # With one group for each compute unit, the time is that of the waits for loads.
    return team, next((each for each in _IN_FLIGHT if vectors <= team * each), _IN_FLIGHT[-1])


@cached
def _source(spec: Spec, group: int, in_flight: int, shuffles: bool) -> str:
    source = spec.start_source(1)
    source.define(GROUP=group, IN_FLIGHT=in_flight)
    source.array("line", spec.dtype_of("a"), _LANES, "aligned")
    x, y, z = (variable(name, FLOAT32) for name in "xyz")
    source.function("multiply_fours", apply(ACCUMULATE, x, y, z), 4, x, y, z)
    declare_join(source, "join_sums", "float", "a + b", shuffles=shuffles)
    source.include("gemm_vector.cl")
    return source.text()
