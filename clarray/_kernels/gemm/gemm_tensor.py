"""The planner for float16, 8-bit and TF32 products on NVIDIA's tensor cores."""

from dataclasses import replace

from clarray._kernels.codegen.planning import cached
from clarray._kernels.gemm import tuning
from clarray._kernels.gemm.gemm_gpu import BAND, add_loaders, plan_tiles
from clarray._kernels.gemm.gemm_problem import DEPTH, Problem, Spec
from clarray._kernels.gemm.tensor_instructions import (
    LEAST_CAPABILITY,
    declare_products,
    factor_types,
)
from clarray._kernels.gemm.tensor_operands import (
    CHUNK_BYTES,
    SLAB_BYTES,
    align,
    describer,
    is_ready,
    with_column_sums,
)
from clarray._kernels.gemm.tuning import Tiling
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import round_up
from clarray._types.records import record_of

_LEAST_STAGES_TO_LAG = 4
# A slab whose lines run along the side has this many places of it in each.
_SIDE_LINE = 64
# Smaller products are over before the pipeline has filled, or before their operands are copied.
_LEAST_DEPTH = 32
_LEAST_READY_WORK = 1 << 17
_LEAST_WORK = 1 << 22
# TF32 has to beat the float64 tensor cores, which copy nothing.
_LEAST_CUT_WORK = 1 << 28
_LEAST_CUT_SIDE = 64
# Padding a convolution's channels takes four more launches and some wasted products.
_LEAST_PADDED_WORK = 1 << 30
_MOST_PADDING = 2


def has_tensor_types(problem: Problem) -> bool:
    """Tell whether tensor cores may multiply the operands as they are stored."""
    held = problem.accumulator
    a, b = (problem.nest.layouts[name].dtype for name in "ab")
    may_cut = problem.method == "tf32" and a == b == dtypes.FLOAT32
    # Bytes go in as they lie, and a true bool need not be 1.
    are_bytes = all(x.itemsize == 1 and record_of(x).tensor_type for x in (a, b))
    if _are_halves(a, b) or may_cut:
        return held == dtypes.FLOAT32
    return are_bytes and held in (dtypes.INT32, dtypes.UINT32)


def suits_tensor_cores(traits: Traits, problem: Problem) -> bool:
    """Tell whether tensor cores can do `problem`, and are worth it."""
    chunk = CHUNK_BYTES // problem.nest.layouts["a"].dtype.itemsize
    return (
        traits.ptx_capability >= LEAST_CAPABILITY
        and has_tensor_types(problem)
        and (problem.image is None or problem.has_whole_pixels(chunk))
        and tuning.is_wanted(traits, _kind(problem), _pays(problem))
    )


def _pays(problem: Problem) -> bool:
    nest = problem.nest
    least = _LEAST_WORK
    if nest.layouts["a"].dtype == dtypes.FLOAT32:
        least = _LEAST_CUT_WORK
        if not problem.image and min(problem.plain_shape[:DEPTH]) < _LEAST_CUT_SIDE:
            return False
    elif not problem.image and all(is_ready(problem, *each) for each in _deep(problem).items()):
        least = _LEAST_READY_WORK
    return nest.shape[DEPTH] >= _LEAST_DEPTH and nest.size >= least


def _deep(problem: Problem) -> dict[str, bool]:
    """Tell which operands are read along the depth. Only 16-bit ones can be read otherwise."""
    is_half = problem.nest.layouts["a"].dtype.itemsize == 2
    return {name: not is_half or problem.runs_deep(name) for name in "ab"}


def _kind(problem: Problem) -> str:
    return "tensor convolution" if problem.image else "tensor"


def _are_halves(a: DType, b: DType) -> bool:
    """Tell whether both are one 16-bit float that tensor cores take."""
    return a == b and a.itemsize == 2 and bool(record_of(a).tensor_type)


def padded_channels(traits: Traits, x: DType, w: DType, channels: int, work: int) -> int:
    """Return the channels worth giving a convolution of `work` multiply-adds, for whole chunks."""
    suits = _are_halves(x, w) or x.itemsize == w.itemsize == 1
    padded = round_up(channels, CHUNK_BYTES // min(x.itemsize, CHUNK_BYTES))
    pays = work >= _LEAST_PADDED_WORK and padded <= _MOST_PADDING * channels
    return padded if traits.ptx_capability >= LEAST_CAPABILITY and suits and pays else channels


def plan_on_tensor_cores(traits: Traits, problem: Problem) -> Plan:
    """Plan a problem that `suits_tensor_cores`."""
    itemsize = problem.nest.layouts["a"].dtype.itemsize
    deep = tuple(_deep(problem).values())
    sums, problem = with_column_sums(traits, problem)
    copies, problem, bind = align(traits, problem, _deep(problem))
    kind = _kind(problem)
    usable = [each for each in tuning.tilings(traits, kind, 4) if _takes(each, deep)]
    usable = usable or [x for x in tuning.shipped(traits, kind, 4) if _takes(x, deep)]
    candidates = [each._replace(depth=SLAB_BYTES // itemsize) for each in usable]
    describe = describer(traits, problem)
    plan = plan_tiles(traits, problem, candidates, describe, lambda spec: _source(spec, deep), bind)
    return replace(sums + copies + plan, order=plan.order)


def _takes(tiling: Tiling, deep: tuple[bool, ...]) -> bool:
    """Tell whether a tiling can read operands that lie in this way."""
    sides = zip((tiling.rows, tiling.columns), deep, strict=True)
    return all(runs_deep or side % _SIDE_LINE == 0 for side, runs_deep in sides)


@cached
def _source(spec: Spec, deep: tuple[bool, ...]) -> str:
    tiling = spec.tiling
    # With enough stages, one slab's products may still be running while the next one's start.
    lag = int(tiling.warpgroups and tiling.stages >= _LEAST_STAGES_TO_LAG)
    source = spec.start_source(BAND)
    source.define(STAGES=tiling.stages, LAG=lag, AHEAD=tiling.stages - 1 - lag)
    declare_products(source, tiling, factor_types(spec), deep)
    add_loaders(source, spec, deep, "gemm_tensor_slab.cl", "gemm_tensor_matrix.cl", "conv_tensor.h")
    source.include("gemm_tensor_sums.cl")
    source.include("gemm_tensor_tile.cl")
    source.include("gemm_tensor.cl")
    return source.text()
