"""The planner for small products of a few rows on any GPU, such as one token's attention."""

from dataclasses import replace

from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.team_join import declare_join
from clarray._kernels.gemm.gemm_problem import DEPTH, ROWS, Problem, Spec
from clarray._kernels.gemm.tuning import Tiling, is_wanted
from clarray._runtime.launch import Plan
from clarray._runtime.traits import LEAST_GROUP_LIMIT, Traits
from clarray._types.layout import ceil_div, ceil_power_of_two

_MOST_ROWS = 8
_LEAST_DEPTH = 32
_MOST_DEPTH = 4096
# Nothing that is read is shared, so more work goes quicker in tiles.
_MOST_WORK = 1 << 21
# The places of the depth that a work-item asks for at once.
_IN_FLIGHT = 8
ONE_ELEMENT = Tiling(bytes=16, rows=1, columns=1, depth=1, item_rows=1, item_columns=1)


def suits_teams(traits: Traits, problem: Problem) -> bool:
    """Tell whether `problem` is one whose tiles would be few, long and mostly empty."""
    shape = problem.plain_shape
    is_small = shape[ROWS] <= _MOST_ROWS and problem.nest.size <= _MOST_WORK
    pays = is_small and _LEAST_DEPTH <= shape[DEPTH] <= _MOST_DEPTH
    return problem.image is None and is_wanted(traits, "teams", pays)


def plan_in_teams(traits: Traits, problem: Problem) -> Plan:
    """Plan a problem that `suits_teams`."""
    team = min(
        ceil_power_of_two(ceil_div(problem.nest.shape[DEPTH], _IN_FLIGHT)), LEAST_GROUP_LIMIT
    )
    group = traits.group_size
    operands = problem.nest.operands(traits, 1, scalars=problem.scalars)
    spec = problem.spec(traits, operands, ONE_ELEMENT)
    grid = (ceil_div(problem.count_tiles(1, 1) * team, group), group)
    params = {"team": team, "spacing": 1 if problem.runs_deep("b") else group // team}
    plan = problem.launch(traits, spec, _source(spec, group), "gemm", grid, (1, 1), params)
    return replace(plan, order=problem.order("teams", team))


@cached
def _source(spec: Spec, group: int) -> str:
    source = spec.start_source(1)
    source.define(GROUP=group, IN_FLIGHT=_IN_FLIGHT)
    declare_join(source, "join_sums", "acc_lanes", "add(a, b)", shuffles=False)
    source.include("gemm_teams.cl")
    return source.text()
