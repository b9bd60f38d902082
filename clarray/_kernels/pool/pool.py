"""The planner for pooling and depthwise convolution, which fold each channel's windows apart."""

from collections.abc import Mapping
from typing import NamedTuple

from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, cast, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, vector_lanes
from clarray._kernels.codegen.source import Source
from clarray._kernels.conv.windows import Windows
from clarray._kernels.reduce.reduce import declare_accumulator
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.layout import Layout, Shape, ceil_div

# On a GPU, so many windows share each load of a weight, if that leaves a compute unit so much work.
_STACKED = 4
_LEAST_STACKS_PER_UNIT = 512


class WindowFold(NamedTuple):
    """What is done to a window."""

    # The new total, from the variables `product` (the total so far), `a` and perhaps `b`.
    step: Expression
    neutral: float
    # What is stored, from `product`.
    epilogue: Expression
    # What the epilogue gets in place of the total, from `product` and the pixels' `count`.
    summary: Expression | None = None


@fitted
def plan_pool(
    traits: Traits,
    fold: WindowFold,
    layouts: Mapping[str, Layout],
    windows: Windows,
    label: str,
    counts_padding: bool = False,
) -> Plan:
    """Plan `fold` on layouts like `plan_conv3d`'s; the weights are (taps, channels)."""
    image, out = layouts["a"], layouts["out"]
    if out.size == 0:
        return Plan()
    shape = (out.shape[1], out.shape[0], windows.taps)

    def strides(name: str, layout: Layout) -> Shape:
        if name == "a":
            return (layout.strides[-1], 0, 0)
        down, along = layout.strides
        return (along, 0, down) if name == "b" else (along, down, 0)

    nest = Nest(
        {
            name: each._replace(shape=shape, strides=strides(name, each))
            for name, each in layouts.items()
        }
    )
    lanes = vector_lanes(traits, [image.dtype, out.dtype], registers=2)
    if traits.is_cpu:
        # The kernel takes whole vectors, two at a time.
        if shape[0] <= lanes:
            lanes = lanes // 2 if 2 * shape[0] >= lanes > 1 else 1
    elif 2 * shape[0] < lanes or not Nest({"a": image}).aligned_access("a", 4, lanes):
        lanes = 1
    variables = (fold.step.variables() | fold.epilogue.variables()).items()
    scalars = {name: dtype for name, dtype in variables if name not in (*layouts, "product")}
    operands = nest.operands(traits, lanes, scalars=scalars)
    stacked, count = 1, shape[1]
    if traits.is_cpu:
        adjoining = (name for name in layouts if nest.stride(name, 0) == 1)
        operands = operands.accessed("dense", *adjoining)
        groups, share = cpu_shares(traits, shape[1], shape[0] * windows.taps)
    else:
        vectors, rows = shape[0] // operands.lanes, windows.counts[1]
        stacks = count // rows * ceil_div(rows, _STACKED)
        is_large = stacks * vectors >= traits.compute_units * _LEAST_STACKS_PER_UNIT
        if "b" in layouts and is_large and rows >= _STACKED and image.size:
            stacked, count = _STACKED, stacks
        groups, share = ceil_div(count * vectors, traits.group_size), 0
    fold = fold._replace(epilogue=cast(fold.epilogue, out.dtype))
    return nest.launch(
        traits,
        operands,
        _source(fold, operands, traits.is_cpu, stacked),
        "pool",
        groups=groups,
        group_size=1 if traits.is_cpu else traits.group_size,
        params={
            **windows.params(),
            "kernel_size": windows.kernel,
            "image_strides": image.strides,
            "channels": shape[0],
            "share": share,
            "count": count,
            "counts_padding": counts_padding,
            "after": windows.after,
        },
        label=label,
        reach=max(windows.reach(image), out.reach),
    )


@cached
def _source(fold: WindowFold, operands: Operands, is_cpu: bool, stacked: int) -> str:
    total = variable("product", fold.step.dtype)
    source = Source()
    source.define(CPU=is_cpu, STACKED=stacked)
    declare_accumulator(source, total.dtype, operands.lanes, fold.neutral)
    operands.declare(source)
    operands.declare_reader(source, "take_pixel", fold.step, total)
    summary = fold.summary or total
    count = variable("count", summary.dtype)
    source.function("summary", summary, operands.lanes, total, count)
    operands.declare_reader(source, "epilogue", fold.epilogue, variable("product", summary.dtype))
    source.include("windows.h")
    source.include("pool.cl")
    return source.text()
