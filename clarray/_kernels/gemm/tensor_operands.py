"""Laying operands out for tensor cores, whose loads take 16 aligned bytes at a time.

A matrix that lies otherwise is copied first, which costs little beside the product.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import variable
from clarray._kernels.codegen.planning import launch
from clarray._kernels.codegen.source import Source
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._kernels.gemm.gemm_problem import COLUMNS, DEPTH, ROWS, Problem
from clarray._kernels.gemm.tuning import Tiling
from clarray._kernels.reduce.reduce import plain_fold, plan_reduce
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout, ceil_div, dense, round_up

CHUNK_BYTES = 16
SLAB_BYTES = 128
# Lines that straddle the cache's sectors slow a product by a fifth. If each element is used this
# often, that is more than a copy takes.
_SECTOR_BYTES = 32
_LEAST_HOT_USES = 2048


def describer(traits: Traits, problem: Problem) -> Callable[[Nest, Tiling], Operands]:
    """Return what describes the arrays of a kernel whose sums cross local memory."""
    lanes = 1 if problem.has_complex else CHUNK_BYTES // problem.accumulator.itemsize
    outputs, loaded = ("out", "partials"), ("a", "b", "whole_b", "column_sums")
    return lambda nest, _: nest.operands(
        traits, lanes, outputs=outputs, scalars=problem.scalars, one_at_a_time=loaded
    )


def align(
    traits: Traits, problem: Problem, deep: Mapping[str, bool]
) -> tuple[Plan, Problem, dict[str, str]]:
    """Give the named operands lines of chunks, which run along the depth if they are `deep`.

    Return the copies that this takes, the problem on them, and their names in the plan.
    """
    layouts = dict(problem.nest.layouts)
    copies, bind, reach = Plan(), {}, problem.reach
    for name, runs_deep in deep.items():
        if (name == "a" and problem.image) or is_ready(problem, name, runs_deep):
            continue
        bind[name] = f"aligned {name}"
        copy, layouts[name] = _plan_aligned_copy(
            traits, name, layouts[name], *_axes(name, runs_deep)
        )
        copies += from_weights(copy) if name == "b" else copy
        reach = max(reach, layouts[name].extent[1])
    return copies, problem._replace(nest=Nest(layouts), reach=reach), bind


def from_weights(plan: Plan) -> Plan:
    """Mark launches that fill scratch from b, to be skipped while b stays the same."""
    return replace(plan, launches=tuple(replace(each, derives=True) for each in plan.launches))


def with_column_sums(traits: Traits, problem: Problem) -> tuple[Plan, Problem]:
    """Plan the sums of b's columns, if it has codes; return the problem with `column_sums`."""
    if "a_zero" not in problem.params:
        return Plan(), problem
    b, held = problem.nest.layouts["b"], problem.accumulator
    axes, _, _ = in_lines(b, DEPTH, COLUMNS)
    lines = b.select(axes)
    sums = dense((*lines.shape[:-1], 1), held)
    plan = plan_reduce(
        traits,
        plain_fold(scalar_ops.ADD, held, 0),
        variable("x0", b.dtype),
        {"x0": lines},
        (len(axes) - 1,),
        {"out": sums},
        "column sums",
        bind={"x0": "b", "out": "column_sums"},
        # A launch that is skipped may write nothing but its result.
        has_board=False,
    )
    moved = dict(zip(axes[:-1], sums.strides, strict=False))
    seen = Layout(b.shape, tuple(moved.get(axis, 0) for axis in range(len(b.shape))), held)
    nest = Nest({**problem.nest.layouts, "column_sums": seen})
    plan += Plan(scratch={"column_sums": sums.span})
    return from_weights(plan), problem._replace(nest=nest)


def is_ready(problem: Problem, name: str, runs_deep: bool) -> bool:
    """Tell whether a matrix is best read where it lies."""
    uses = problem.plain_shape[COLUMNS if name == "a" else ROWS]
    is_hot = uses >= _LEAST_HOT_USES and not problem.image
    along, _ = _axes(name, runs_deep)
    return is_chunked(problem.nest.layouts[name], along, _SECTOR_BYTES if is_hot else CHUNK_BYTES)


def _axes(name: str, runs_deep: bool) -> tuple[int, int]:
    """Return the axis along which an operand's lines run, and the one that numbers them."""
    side = ROWS if name == "a" else COLUMNS
    return (DEPTH, side) if runs_deep else (side, DEPTH)


def is_chunked(layout: Layout, along: int, pitch: int = CHUNK_BYTES) -> bool:
    """Tell whether each line along the axis `along` is contiguous and starts a chunk.

    The lines must also be whole multiples of `pitch` bytes apart.
    """
    strides, itemsize = layout.strides, layout.dtype.itemsize
    apart = all(each * itemsize % pitch == 0 for each in (*strides[:along], *strides[along + 1 :]))
    return strides[along] == 1 and apart and layout.alignment * itemsize % CHUNK_BYTES == 0


def in_lines(layout: Layout, along: int, other: int) -> tuple[list[int], Layout, int]:
    """Lay an operand out anew, in lines of whole slabs that run `along`.

    Return the axes that it has, outermost first, its new layout in the nest, and its elements.
    """
    batches = [axis for axis in range(DEPTH + 1, len(layout.shape)) if layout.strides[axis]]
    axes = [*reversed(batches), other, along]
    *outer, length = layout.select(axes).shape
    padded = dense((*outer, round_up(length, SLAB_BYTES // layout.dtype.itemsize)), layout.dtype)
    moved = dict(zip(axes, padded.strides, strict=True))
    strides = tuple(moved.get(axis, 0) for axis in range(len(layout.shape)))
    return axes, Layout(layout.shape, strides, layout.dtype), padded.size


def _plan_aligned_copy(
    traits: Traits, name: str, layout: Layout, along: int, other: int
) -> tuple[Plan, Layout]:
    """Plan a copy whose lines run `along` from chunk boundaries; return its layout in the nest."""
    axes, aligned, size = in_lines(layout, along, other)
    bits = dtypes.bits_dtype(layout.dtype)
    origin, target = (each.select(axes)._replace(dtype=bits) for each in (layout, aligned))
    scratch = f"aligned {name}"
    bind = {"x0": name, "out": scratch}
    copy = _plan_turned_bytes(traits, origin, target, bind) or plan_elementwise(
        traits, variable("x0", bits), {"x0": origin}, target, "aligned copy", bind
    )
    return Plan(scratch={scratch: size * bits.itemsize}) + copy, aligned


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
