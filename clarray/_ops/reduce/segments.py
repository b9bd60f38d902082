"""Folding segments of lines, however unequal their lengths are."""

from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._kernels.indexing.ufunc_at import block_counts, plan_segments
from clarray._kernels.indexing.visit import BLOCK_BITS
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core.base import A
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import run
from clarray._ops.reduce import reductions
from clarray._ops.shape import joining, views
from clarray._types import dtypes

_BLOCK = 1 << BLOCK_BITS
# One work-item is through a shorter line before the launches for its blocks would be.
_LEAST_BLOCKED_LENGTH = 2048


def blocks_of(op: ScalarOp, neutral: float | None, x: A, axis: int) -> A | None:
    """Return the totals that let long segments of `x` be skipped through; see segments.h.

    There are none for short lines, nor without a `neutral` value, since the order then matters.
    """
    if neutral is None or x.shape[axis] < _LEAST_BLOCKED_LENGTH or not x.size:
        return None
    return _totals(op, neutral, x, axis)


@remembered
def _totals(op: ScalarOp, neutral: float, x: A, axis: int) -> A:
    held, levels = dtypes.value_dtype(x.dtype), [x]
    for count in block_counts(x.shape[axis]):
        sizes, steps, dtype, _ = levels[-1]._layout
        shape = (*sizes[:axis], count, _BLOCK, *sizes[axis + 1 :])
        blocks = levels[-1]._view(shape, (*steps[:axis], steps[axis] * _BLOCK, *steps[axis:]))
        fold, load = plain_fold(op, held, neutral), cast(variable("x0", dtype), held)
        levels.append(reductions.reduce("blocks", fold, load, (axis + 1,), False, held, x0=blocks))
    return joining.concat("blocks", levels[1:], axis)


def fold(
    op: ScalarOp,
    neutral: float | None,
    x: A,
    bounds: A,
    out: A,
    axis: int,
    *,
    mask: A | None = None,
    running: bool = False,
    skips_empty: bool = False,
) -> None:
    """Set `out` to the folds from each of the dense `bounds` to the next; see `plan_segments`."""
    step = apply(op, variable("a", x.dtype), variable("b", x.dtype))
    blocks = blocks_of(op, neutral, x, axis) if out.size else None
    flags, totals = (None if each is None else each._layout for each in (mask, blocks))
    layouts = x._layout, flags, totals, out._layout
    plan = plan_segments(x._device._traits, step, *layouts, axis, running, skips_empty)
    segments = {"starts": bounds, "ends": views.narrow(bounds, 0, 1, bounds.size - 1)}
    run(x._device, plan, {"x0": x, "mask": mask, "blocks": blocks, **segments, "out": out})
