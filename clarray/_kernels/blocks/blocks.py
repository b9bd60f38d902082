"""The planners that make a block-quantized matrix, and that read its rows."""

import math
from dataclasses import replace

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, launch
from clarray._kernels.codegen.source import Access, Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.blocks import PANEL, STEP, Blocks
from clarray._types.dtypes import DType
from clarray._types.layout import ceil_div

# The arrays of a matrix, in the order of kernels' parameters.
PARTS = ("words", "scales", "zero_points")

# Fitting a group takes about so many passes over it.
_FITTING_PASSES = 16
# The steps that a GPU's work-item unpacks.
_GPU_TURNS = 2


def start_source(bits: int, run: int) -> Source:
    """Begin a program, up to and including blocks.h."""
    source = Source()
    source.define(BITS=bits, RUN=run, STEP=STEP, PANEL=PANEL)
    source.include("blocks.h")
    return source


def params_of(blocks: Blocks) -> dict[str, int]:
    """Return the parameters that blocks.h reads."""
    runs, in_group = blocks.depth // blocks.run, blocks.width // blocks.run
    return {"runs": runs, "runs_in_group": in_group, "groups": blocks.groups}


def reach_of(blocks: Blocks) -> int:
    """Return a bound on the indices into a matrix, or into its padded values."""
    return blocks.panels * PANEL * blocks.depth


@cached
@fitted
def plan_quantize(traits: Traits, blocks: Blocks, dtype: DType) -> Plan:
    """Plan the PARTS of the contiguous, padded matrix `w`, with bfloat16 scales."""
    count = math.prod(blocks.scales_shape)
    if not count:
        return Plan()
    group = 1 if traits.is_cpu else traits.group_size
    share = cpu_shares(traits, count, blocks.width * _FITTING_PASSES)[1] if traits.is_cpu else group
    return launch(
        traits,
        _quantize_source(blocks.bits, blocks.run, dtype, group),
        "quantize_blocks",
        groups=ceil_div(count, share),
        group_size=group,
        arrays=("w", *PARTS),
        params=params_of(blocks) | {"rows": blocks.rows, "count": count, "share": share},
        reach=reach_of(blocks),
        positions=reach_of(blocks) * _FITTING_PASSES,
    )


@cached
def _quantize_source(bits: int, run: int, dtype: DType, group: int) -> str:
    source = start_source(bits, run)
    source.define(GROUP=group)
    source.array("w", dtype, STEP, "dense")
    source.include("quantize_blocks.cl")
    return source.text()


@cached
@fitted
def plan_unpack(
    traits: Traits, blocks: Blocks, kinds: tuple[DType, ...], count: int, first: int | None
) -> Plan:
    """Plan `count` rows into a new array `out`: those from `first` on, or else those of `ids`.

    `kinds` are the dtypes of the scales, the zero points and `out`.
    """
    if not count * blocks.columns * blocks.rows:
        return Plan()
    group = 1 if traits.is_cpu else traits.group_size
    is_whole = not blocks.has_gaps and blocks.columns % STEP == 0
    access: Access = "any" if traits.is_cpu else "aligned" if is_whole else "loose"
    sizes = {"rows": blocks.rows, "columns": blocks.columns, "count": count, "first": first or 0}
    steps = min(count, PANEL) * blocks.depth // STEP
    sizes["pieces"] = pieces = 1 if traits.is_cpu else ceil_div(steps, _GPU_TURNS * group)
    plan = launch(
        traits,
        _unpack_source(blocks.bits, blocks.run, kinds, access, first is None, group),
        "unpack_blocks",
        groups=ceil_div(count, PANEL) * pieces,
        group_size=group,
        arrays=(*PARTS, *["ids"] * (first is None), "out"),
        params=params_of(blocks) | sizes | {"group_size": min(blocks.group_size, blocks.columns)},
        reach=max(reach_of(blocks), count * blocks.depth),
        label="dequantize",
    )
    # A few rows are little work, however large their matrix is.
    (start,) = plan.launches
    work = start.work * count // max(blocks.panels * PANEL, count)
    return Plan((replace(start, work=work),), only_read=frozenset({*PARTS, "ids"}))


@cached
def _unpack_source(
    bits: int, run: int, kinds: tuple[DType, ...], access: Access, has_ids: bool, group: int
) -> str:
    scales, zero_points, out = kinds
    source = start_source(bits, run)
    source.define(GROUP=group, HAS_IDS=has_ids)
    source.array("scales", scales)
    source.array("zero_points", zero_points)
    source.array("out", out, STEP, access)
    source.include("unpack_blocks.cl")
    return source.text()
