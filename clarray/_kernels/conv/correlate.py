"""The planner for sliding one dense vector along another."""

from clarray._kernels.codegen.expression import apply, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, launch, vector_lanes
from clarray._kernels.codegen.scalar_ops import ADD, MULTIPLY_ADD
from clarray._kernels.codegen.source import Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType
from clarray._types.layout import ceil_div

_CPU_VECTORS = 8


@cached
@fitted
def plan_correlate(
    traits: Traits, dtype: DType, length: int, taps: int, start: int, count: int
) -> Plan:
    """Plan `count` sums `out` of `filter` times `x0` from `start` on. No dtype is float16."""
    if traits.is_cpu:
        lanes, vectors, group_size = vector_lanes(traits, [dtype]), _CPU_VECTORS, 1
        block = lanes * vectors
        groups, share = cpu_shares(traits, ceil_div(count, block), block * ceil_div(taps, 4))
    else:
        lanes, vectors, group_size = 1, 1, traits.group_size
        groups, share = ceil_div(count, group_size), 1
    return launch(
        traits,
        _source(dtype, lanes, vectors),
        "correlate",
        groups=groups,
        group_size=group_size,
        arrays=("x0", "filter", "out"),
        params={"length": length, "taps": taps, "start": start, "count": count, "share": share},
        reach=length + taps,
    )


@cached
def _source(dtype: DType, lanes: int, vectors: int) -> str:
    source = Source(contract=True)
    source.define(LANES=lanes, VECTORS=vectors)
    source.typedef("sum", dtype, lanes)
    source.add(f"#define LOAD(at) {f'vload{lanes}(0, at)' if lanes > 1 else '(*(at))'}")
    store = f"vstore{lanes}(value, 0, at)" if lanes > 1 else "(*(at) = (value))"
    source.add(f"#define STORE(value, at) {store}")
    x, y, z = (variable(name, dtype) for name in "xyz")
    source.function("add", apply(ADD, x, y), lanes, x, y)
    source.function("multiply_add", apply(MULTIPLY_ADD, x, y, z), lanes, x, y, z)
    source.function("multiply_add_one", apply(MULTIPLY_ADD, x, y, z), 1, x, y, z)
    source.include("correlate.cl")
    return source.text()
