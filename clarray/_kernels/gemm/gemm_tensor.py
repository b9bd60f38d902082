"""The planner for float16 and 8-bit products on NVIDIA's tensor cores.

Their loads take 16 aligned bytes at a time, and 8-bit operands must run along the depth. A matrix
that lies otherwise is copied first, which costs little beside the product.
"""

from dataclasses import replace

from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import variable
from clarray._kernels.codegen.planning import cached, launch
from clarray._kernels.codegen.source import Source
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._kernels.gemm.gemm_gpu import BAND, LANES, add_loaders, plan_tiles
from clarray._kernels.gemm.gemm_problem import COLUMNS, DEPTH, ROWS, Problem, Spec
from clarray._kernels.gemm.tuning import Tiling, tilings
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div, dense, round_up
from clarray._types.records import record_of

_LEAST_CAPABILITY = 80
_CHUNK_BYTES = 16
_SLAB_BYTES = 128
_LEAST_STAGES_TO_LAG = 4
# Smaller products are over before the pipeline has filled.
_LEAST_DEPTH = 32
_LEAST_WORK = 1 << 22
# Padding a convolution's channels takes four more launches and some wasted products.
_LEAST_PADDED_WORK = 1 << 30
_MOST_PADDING = 2


def suits_tensor_cores(traits: Traits, problem: Problem) -> bool:
    """Tell whether tensor cores can do `problem`, and are worth it."""
    nest, held = problem.nest, problem.accumulator
    a, b = nest.layouts["a"].dtype, nest.layouts["b"].dtype
    halves = _are_halves(a, b) and held == dtypes.FLOAT32
    # Bytes go in as they lie, and a true bool need not be 1.
    are_bytes = all(x.itemsize == 1 and record_of(x).tensor_type for x in (a, b))
    codes = are_bytes and held in (dtypes.INT32, dtypes.UINT32)
    return (
        traits.ptx_capability >= _LEAST_CAPABILITY
        and (halves or codes)
        and nest.shape[DEPTH] >= _LEAST_DEPTH
        and nest.size >= _LEAST_WORK
        and (problem.image is None or problem.has_whole_pixels(_CHUNK_BYTES // a.itemsize))
    )


def _are_halves(a: DType, b: DType) -> bool:
    """Tell whether both are one 16-bit float that tensor cores take."""
    return a == b and a.itemsize == 2 and bool(record_of(a).tensor_type)


def padded_channels(traits: Traits, x: DType, w: DType, channels: int, work: int) -> int:
    """Return the channels worth giving a convolution of `work` multiply-adds, for whole chunks."""
    suits = _are_halves(x, w) or x.itemsize == w.itemsize == 1
    padded = round_up(channels, _CHUNK_BYTES // min(x.itemsize, _CHUNK_BYTES))
    pays = work >= _LEAST_PADDED_WORK and padded <= _MOST_PADDING * channels
    return padded if traits.ptx_capability >= _LEAST_CAPABILITY and suits and pays else channels


def plan_on_tensor_cores(traits: Traits, problem: Problem) -> Plan:
    """Plan a problem that `suits_tensor_cores`."""
    layouts = dict(problem.nest.layouts)
    itemsize = layouts["a"].dtype.itemsize
    deep = (itemsize == 1 or problem.runs_deep("a"), itemsize == 1 or problem.runs_deep("b"))
    copies, bind, reach = Plan(), {}, problem.reach
    for name, side, runs_deep in zip("ab", (ROWS, COLUMNS), deep, strict=True):
        along, other = (DEPTH, side) if runs_deep else (side, DEPTH)
        if (name == "a" and problem.image) or is_chunked(layouts[name], along):
            continue
        bind[name] = f"aligned {name}"
        copy, layouts[name] = _plan_aligned_copy(traits, name, layouts[name], along, other)
        copies += copy
        reach = max(reach, layouts[name].extent[1])

    def describe(nest: Nest, _: Tiling) -> Operands:
        outputs = ("out", "partials")
        lanes = 1 if problem.has_complex else LANES
        return nest.operands(
            traits, lanes, outputs=outputs, scalars=problem.scalars, one_at_a_time=("a", "b")
        )

    kind = "tensor convolution" if problem.image else "tensor"
    candidates = [each._replace(depth=_SLAB_BYTES // itemsize) for each in tilings(traits, kind, 4)]
    problem = problem._replace(nest=Nest(layouts), reach=reach)
    plan = plan_tiles(traits, problem, candidates, describe, lambda spec: _source(spec, deep), bind)
    return replace(copies + plan, order=plan.order)


def is_chunked(layout: Layout, along: int) -> bool:
    """Tell whether each line along the axis `along` is contiguous and starts a chunk."""
    chunk = _CHUNK_BYTES // layout.dtype.itemsize
    starts = [layout.alignment, *layout.strides[:along], *layout.strides[along + 1 :]]
    return layout.strides[along] == 1 and all(start % chunk == 0 for start in starts)


def _plan_aligned_copy(
    traits: Traits, name: str, layout: Layout, along: int, other: int
) -> tuple[Plan, Layout]:
    """Plan a copy whose lines run `along` from chunk boundaries; return its layout in the nest."""
    batches = [axis for axis in range(DEPTH + 1, len(layout.shape)) if layout.strides[axis]]
    axes = [*reversed(batches), other, along]
    bits = dtypes.bits_dtype(layout.dtype)
    origin = layout.select(axes)._replace(dtype=bits)
    padded = dense(
        (*origin.shape[:-1], round_up(origin.shape[-1], _SLAB_BYTES // bits.itemsize)), bits
    )
    scratch = f"aligned {name}"
    target = padded._replace(shape=origin.shape)
    bind = {"x0": name, "out": scratch}
    copy = _plan_turned_bytes(traits, origin, target, bind) or plan_elementwise(
        traits, variable("x0", bits), {"x0": origin}, target, "aligned copy", bind
    )
    moved = dict(zip(axes, padded.strides, strict=True))
    strides = tuple(moved.get(axis, 0) for axis in range(len(layout.shape)))
    room = Plan(scratch={scratch: padded.size * bits.itemsize})
    return room + copy, Layout(layout.shape, strides, layout.dtype)


def _plan_turned_bytes(traits: Traits, x: Layout, out: Layout, bind: dict[str, str]) -> Plan | None:
    """Plan the copy of one matrix of bytes whose columns are whole words, if `x` is such."""
    if x.dtype.itemsize > 1 or len(x.shape) > 2 or x.strides[0] != 1:
        return None
    (columns, rows), x_stride = x.shape, x.strides[1]
    if columns % 4 or x_stride % 4 or x.alignment % 4:
        return None
    source = Source()
    source.include("turn_bytes.cl")
    across = ceil_div(columns, 32)
    return launch(
        traits,
        source.text(),
        "turn_bytes",
        groups=ceil_div(across * ceil_div(rows, 64) * 32, traits.group_size),
        group_size=traits.group_size,
        arrays=("x", "out"),
        params={
            "rows": rows,
            "columns": columns,
            "x_stride": x_stride,
            "out_stride": out.strides[0],
            "patches_across": across,
        },
        reach=max(x.reach, out.reach),
        bind={**bind, "x": bind["x0"]},
        label="aligned copy",
    )


@cached
def _source(spec: Spec, deep: tuple[bool, bool]) -> str:
    tiling, halves = spec.tiling, spec.accumulator == dtypes.FLOAT32
    factors = ".".join(record_of(spec.dtype_of(name)).tensor_type for name in "ab")
    depth, total = (16, "f32") if halves else (32, "s32")
    # With enough stages, one slab's products may still be running while the next one's start.
    lag = int(tiling.warpgroups and tiling.stages >= _LEAST_STAGES_TO_LAG)
    source = spec.start_source(BAND)
    source.define(STAGES=tiling.stages, LAG=lag, AHEAD=tiling.stages - 1 - lag)
    source.define(WARPGROUPS=tiling.warpgroups, MMA_SUM='"+f"' if halves else '"+r"')
    if tiling.warpgroups:
        count = tiling.columns // 2
        registers = ", ".join(f"%{index}" for index in range(count))
        # Add to the sums; for float16, negate neither operand, and say which are transposed.
        flags = f"1, 1, 1, {int(not deep[0])}, {int(not deep[1])}" if halves else "1"
        source.define(
            MMA_FORM=f'"m64n{tiling.columns}k{depth}.{total}.{factors}"',
            MMA_REGISTERS=f'"{{{registers}}}, %{count}, %{count + 1}, {flags}"',
        )
        sums = ", ".join(f"MMA_SUM(sums[{index // 4}][{index % 4}])" for index in range(count))
        source.add(f"#define MMA_SUMS(sums) {sums}")
        source.include("ptx_warpgroup.h")
    else:
        source.define(MMA_FORM=f'"m16n8k{depth}.row.col.{total}.{factors}.{total}"')
    source.include("ptx.h")
    add_loaders(source, spec, deep, "gemm_tensor_slab.cl", "gemm_tensor_matrix.cl", "conv_tensor.h")
    source.include("gemm_tensor_tile.cl")
    source.include("gemm_tensor.cl")
    return source.text()
