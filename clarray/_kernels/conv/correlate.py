"""The planner for sliding one dense vector along another."""

from clarray._kernels.codegen.expression import apply, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, launch, vector_lanes
from clarray._kernels.codegen.scalar_ops import ADD, MULTIPLY_ADD, NOT_EQUAL
from clarray._kernels.codegen.source import Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType
from clarray._types.layout import ceil_div

_CPU_VECTORS = 8
# Adding this many products at a time keeps the rounding errors of a long filter small.
_STRETCH = 256
_GPU_RUN = 7
_GPU_GROUP_SIZE = 128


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
        lanes, vectors, group_size = 1, _GPU_RUN, min(traits.group_size, _GPU_GROUP_SIZE)
        while (group_size * vectors + 2 * _STRETCH) * dtype.itemsize >= traits.local_memory:
            group_size //= 2
        groups, share = ceil_div(count, group_size * vectors), 1
    return launch(
        traits,
        _source(dtype, lanes, vectors, traits.is_cpu, group_size),
        "correlate",
        groups=groups,
        group_size=group_size,
        arrays=("x0", "filter", "out"),
        params={"length": length, "taps": taps, "start": start, "count": count, "share": share},
        reach=length + taps,
    )


@cached
def _source(dtype: DType, lanes: int, vectors: int, is_cpu: bool, group_size: int) -> str:
    source = Source(contract=True)
    source.define(LANES=lanes, VECTORS=vectors, RUN=vectors, STRETCH=_STRETCH)
    source.define(CPU=is_cpu, GROUP=group_size)
    source.typedef("sum", dtype, lanes)
    source.add(f"#define LOAD(at) {f'vload{lanes}(0, at)' if lanes > 1 else '(*(at))'}")
    store = f"vstore{lanes}(value, 0, at)" if lanes > 1 else "(*(at) = (value))"
    source.add(f"#define STORE(value, at) {store}")
    x, y, z = (variable(name, dtype) for name in "xyz")
    source.function("add", apply(ADD, x, y), lanes, x, y)
    source.function("multiply_add", apply(MULTIPLY_ADD, x, y, z), lanes, x, y, z)
    source.function("multiply_add_one", apply(MULTIPLY_ADD, x, y, z), 1, x, y, z)
    source.function("is_nan", apply(NOT_EQUAL, x, x), 1, x)
    source.include("correlate.cl")
    return source.text()
