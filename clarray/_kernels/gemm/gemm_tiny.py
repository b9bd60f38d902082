"""The planner for many products of tiny matrices, such as rotations of points."""

import math
from dataclasses import replace

from clarray._kernels.codegen.planning import cached, cpu_shares
from clarray._kernels.gemm.gemm_problem import COLUMNS, DEPTH, ROWS, Problem, Spec
from clarray._kernels.gemm.tuning import Tiling
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.layout import ceil_div

_MOST_SIDE = 8
# The multiply-adds of one product on a CPU, beyond which its vectors are the quicker.
_MOST_CPU_WORK = 128
# Fewer results are not worth another program.
_LEAST_RESULTS = 1 << 12
_ONE_ELEMENT = Tiling(bytes=16, rows=1, columns=1, depth=1, item_rows=1, item_columns=1)


def are_many_and_tiny(results: int, columns: int, depth: int) -> bool:
    """Tell whether products with so many `results` in all are short and narrow enough."""
    return max(columns, depth) <= _MOST_SIDE and results >= _LEAST_RESULTS


def suits_tiny(traits: Traits, problem: Problem) -> bool:
    """Tell whether to use `plan_tiny`. On a GPU, `a` may have any number of rows."""
    columns, rows, depth, *batches = problem.plain_shape
    pays = not traits.is_cpu or columns * rows * depth <= _MOST_CPU_WORK
    results = columns * rows * math.prod(batches)
    return problem.image is None and pays and are_many_and_tiny(results, columns, depth)


def plan_tiny(traits: Traits, problem: Problem) -> Plan:
    """Plan a problem that `suits_tiny`."""
    shape = problem.nest.shape
    spec = problem.spec(
        traits, problem.nest.operands(traits, 1, scalars=problem.scalars), _ONE_ELEMENT
    )
    if traits.is_cpu:
        size = shape[COLUMNS], shape[ROWS]
        groups, share = cpu_shares(traits, problem.batches, math.prod(shape[:DEPTH]) * 4)
        grid = groups, 1
    else:
        size, share = (1, 1), 1
        grid = ceil_div(problem.count_tiles(1, 1), traits.group_size), traits.group_size
    plan = problem.launch(traits, spec, _source(spec), "gemm", grid, size, {"share": share})
    return replace(plan, order=problem.order("tiny"))


@cached
def _source(spec: Spec) -> str:
    source = spec.start_source(1)
    source.define(MOST_DEPTH=_MOST_SIDE)
    source.include("gemm_tiny.cl")
    return source.text()
