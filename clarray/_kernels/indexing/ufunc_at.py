"""The planners for operations that are applied in order: to segments, or to picked elements.

A `step` is an expression of the variables `a`, the result so far, and `b`, the next value.
"""

from clarray._kernels.codegen.expression import Expression
from clarray._kernels.codegen.planning import Params, cached
from clarray._kernels.indexing.visit import BLOCK_BITS, plan_visit
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout, Shape

_NEAR_BYTES = 1 << 18


def block_counts(length: int) -> list[int]:
    """Return how many totals each level of the `blocks` of a line has; see segments.h."""
    counts = [length >> BLOCK_BITS]
    while counts[-1] > 1 << BLOCK_BITS:
        counts.append(counts[-1] >> BLOCK_BITS)
    return counts


@cached
def plan_segments(
    traits: Traits,
    step: Expression,
    x: Layout,
    mask: Layout | None,
    blocks: Layout | None,
    out: Layout,
    axis: int,
    running: bool,
    skips_empty: bool,
) -> Plan:
    """Plan the fold of segments of `x0` along `axis`, less the elements that `mask` leaves out.

    `starts` and `ends` are dense int64, with an entry for each place of `out` along `axis`. If
    `running`, they have one entry, and `out` gets every total on the way. An empty segment
    gives its first element, or 0 if the plan `skips_empty`.
    """
    if out.size == 0:
        return Plan()
    count = 1 if running else out.shape[axis]
    shape = (*out.shape[:axis], count, *out.shape[axis + 1 :])
    bounds = Layout(shape, tuple(int(each == axis) for each in range(len(shape))), dtypes.INT64)
    flags = mask or Layout(shape, (0,) * len(shape), dtypes.BOOL)
    layouts, params = _lines(x, blocks, shape, axis)
    layouts |= {
        "mask": _line_starts(flags, shape, axis),
        "starts": bounds,
        "ends": bounds,
        "out": out._replace(shape=shape),
    }
    params = {
        **params,
        "mask_pitch": flags.strides[axis],
        "out_pitch": out.strides[axis],
        "masked": mask is not None,
        "running": running,
        "skips_empty": skips_empty,
        "reach": max(x.reach, flags.reach, out.reach),
    }
    # A mask that is never read can be any array.
    bind = {"mask": "starts"} if mask is None else None
    cost = max(1, x.shape[axis] // count)
    return plan_visit(traits, "segment", layouts, params, cost, bind, step)


@cached
def plan_update(
    traits: Traits,
    step: Expression,
    x: Layout,
    picks: Layout,
    out: Layout,
    wrap: int,
    pitch: int,
    reach: int,
) -> Plan:
    """Plan a CPU's `out = step(out, x0)`, with `out` displaced as in `plan_move`."""
    layouts = {"x0": x.broadcast(out.shape), "picks": picks.broadcast(out.shape), "out": out}
    is_far = reach * out.dtype.itemsize > _NEAR_BYTES
    params = {"wrap": wrap, "pitch": pitch, "reach": reach, "is_far": is_far}
    return plan_visit(traits, "update", layouts, params, step=step, in_order=True)


@cached
def plan_update_runs(
    traits: Traits,
    step: Expression,
    x: Layout,
    blocks: Layout | None,
    picks: Layout,
    out: Layout,
    pitch: int,
    reach: int,
) -> Plan:
    """Plan the same in parallel, for dense `picks` along axis 0 with equal ones side by side."""
    still = (0,) * len(out.shape)
    layouts, params = _lines(x, blocks, out.shape, 0)
    layouts |= {
        "picks": Layout(out.shape, (1, *still[1:]), picks.dtype),
        "first": Layout(out.shape, still, picks.dtype),
        "out": out,
    }
    params = {**params, "out_pitch": pitch, "reach": max(reach, x.reach)}
    return plan_visit(traits, "update_runs", layouts, params, bind={"first": "picks"}, step=step)


def _lines(
    x: Layout, blocks: Layout | None, shape: Shape, axis: int
) -> tuple[dict[str, Layout], Params]:
    """Return the arrays and the parameters of segments.h."""
    layouts = {"x0": _line_starts(x, shape, axis)}
    params = {"pitch": x.strides[axis], "length": x.shape[axis]}
    if blocks is not None:
        layouts["blocks"] = _line_starts(blocks, shape, axis)
        params |= {"block_pitch": blocks.strides[axis], "levels": len(block_counts(x.shape[axis]))}
    return layouts, params


def _line_starts(x: Layout, shape: Shape, axis: int) -> Layout:
    return x._replace(shape=shape, strides=(*x.strides[:axis], 0, *x.strides[axis + 1 :]))
