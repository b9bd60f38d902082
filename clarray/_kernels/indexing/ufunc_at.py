"""The planners for operations that are applied in order: to segments, or to picked elements.

A `step` is an expression of the variables `a`, the result so far, and `b`, the next value.
"""

from clarray._kernels.codegen.expression import Expression
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.scalar_ops import ADD
from clarray._kernels.indexing.visit import plan_visit
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout
from clarray._types.records import record_of

# How many floats are added up before they join the total of their segment.
_CHAIN = 256
_NEAR_BYTES = 1 << 18


@cached
def plan_segments(
    traits: Traits,
    step: Expression,
    x: Layout,
    mask: Layout | None,
    out: Layout,
    axis: int,
    running: bool,
) -> Plan:
    """Plan the fold of segments of `x0` along `axis`, less the elements that `mask` leaves out.

    `starts` and `ends` are dense int64, with an entry for each place of `out` along `axis`. If
    `running`, they have one entry, and `out` gets every total on the way.
    """
    if out.size == 0:
        return Plan()
    count = 1 if running else out.shape[axis]
    shape = (*out.shape[:axis], count, *out.shape[axis + 1 :])
    bounds = Layout(shape, tuple(int(each == axis) for each in range(len(shape))), dtypes.INT64)
    flags = mask or Layout(shape, (0,) * len(shape), dtypes.BOOL)

    def line_starts(layout: Layout) -> Layout:
        strides = (*layout.strides[:axis], 0, *layout.strides[axis + 1 :])
        return layout._replace(shape=shape, strides=strides)

    layouts = {
        "x0": line_starts(x),
        "mask": line_starts(flags),
        "starts": bounds,
        "ends": bounds,
        "out": out._replace(shape=shape),
    }
    regroups = step.op is ADD and record_of(step.dtype).is_inexact and mask is None and not running
    params = {
        "pitch": x.strides[axis],
        "mask_pitch": flags.strides[axis],
        "out_pitch": out.strides[axis],
        "masked": mask is not None,
        "running": running,
        "chain": _CHAIN if regroups else 1,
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
    traits: Traits, step: Expression, x: Layout, out: Layout, pitch: int, reach: int
) -> Plan:
    """Plan the same in parallel, for dense `picks` along axis 0 with equal ones side by side."""
    along = (1, *(0,) * (len(out.shape) - 1))
    layouts = {
        "x0": x,
        "picks": Layout(out.shape, along, dtypes.INT64),
        "starts": Layout(out.shape, along, dtypes.BOOL),
        "out": out,
    }
    params = {"pitch": pitch, "value_pitch": x.strides[0], "reach": reach}
    return plan_visit(traits, "update_runs", layouts, params, step=step)
