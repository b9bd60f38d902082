"""Repeating the elements of an array."""

from typing import Any

import numpy as np

from clarray._kernels.codegen.planning import cached
from clarray._kernels.indexing.visit import plan_repeat
from clarray._ops.core import copying, host
from clarray._ops.core.base import A
from clarray._ops.core.running import run
from clarray._ops.creation import ranges
from clarray._ops.indexing import gathering, searching
from clarray._ops.reduce import reductions, scans
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.layout import Layout, dense, to_shape
from clarray._types.records import record_of


def repeat(x: A, repeats: Any, axis: int | None) -> A:
    """Repeat each slice along `axis`, or each element of the flattened array."""
    x, axis = gathering.along_axis("repeat", x, axis)
    if isinstance(repeats, int | np.integer):
        return _repeat_evenly(x, int(repeats), axis)
    counts = gathering.as_integers("repeat", "repeats", x, repeats, or_bools=True)
    is_on_host = isinstance(repeats, list | tuple | np.ndarray) and not host.arrays_in(repeats)
    given = np.asarray(repeats) if is_on_host else None
    if counts.shape in ((), (1,)):
        return _repeat_evenly(
            x, int((host.download(counts) if given is None else given).item()), axis
        )
    if counts.shape != (x.shape[axis],):
        raise ValueError(
            f"repeat: repeats of shape {counts.shape} do not match axis {axis} of shape {x.shape}"
        )
    if counts.size == 0:
        return copying.copy(x)
    ends = _ends(counts, given)
    total = searching.last_value(ends) if given is None else int(given.sum(dtype=np.uint64))
    to_shape("repeat", (*x.shape[:axis], total, *x.shape[axis + 1 :]))
    cls, device = type(x), x._device
    if not device._traits.is_cpu or not total:
        # Each work-item searches for its own element, however unequal the counts are.
        picks = searching.search(ends, ranges.iota(cls, total, device, ends.dtype), right=True)
    elif x.ndim == 1:
        return _spread(x, ends, total)
    else:
        picks = _spread(ranges.iota(cls, ends.size, device), ends, total)
    return gathering.select(x, picks, axis).read()


def _spread(x: A, ends: A, total: int) -> A:
    out = copying.empty(type(x), (total,), x.dtype, x._device)
    run(
        x._device,
        plan_repeat(x._device._traits, x._layout.stored),
        {"x0": x, "ends": ends, "out": out},
    )
    return out


def cycled(x: A, count: int) -> A:
    """Return a new vector of `count` elements: those of `x`, which has some, over and over."""
    flat = views.reshape("repeat", x, -1)
    out = copying.empty(type(x), (count,), x.dtype, x._device)
    rounds, rest = divmod(count, x.size)
    copying.transfer(out._view((rounds, x.size), (x.size, 1)), flat)
    copying.transfer(views.narrow(out, 0, count - rest, rest), views.narrow(flat, 0, 0, rest))
    return out


def _repeat_evenly(x: A, count: int, axis: int) -> A:
    stretched, joined = _stretched(x._layout, count, axis)
    return copying.copy(x._rearranged(stretched))._rearranged(joined)


@cached
def _stretched(x: Layout, count: int, axis: int) -> tuple[Layout, Layout]:
    """Return the layout with a new axis that repeats, and that of its copy with the two joined."""
    if count < 0:
        raise _negative(count)
    sizes, steps, after = x.shape, x.strides, axis + 1
    shape = to_shape("repeat", (*sizes[:axis], sizes[axis] * count, *sizes[after:]))
    sizes, steps = (*sizes[:after], count, *sizes[after:]), (*steps[:after], 0, *steps[after:])
    return x.moved(0, sizes, steps), dense(shape, x.dtype)


def _ends(counts: A, on_host: Any) -> A:
    """Return the running sum of `counts`, having checked that it cannot wrap."""
    # As uint64, a negative count is larger than any other.
    is_wide = counts.dtype == dtypes.INT64
    unsigned = counts._as(dtypes.UINT64) if is_wide else copying.cast(counts, dtypes.UINT64)
    if on_host is None:
        most = host.download(reductions.max_or_min(unsigned, None, False, largest=True)).item()
    else:
        most = int(on_host.astype(np.uint64).max())
    if most >= 2**63 and record_of(counts.dtype).is_signed_integer:
        raise _negative(most - 2**64)
    if most * counts.size >= 2**64:
        raise ValueError(f"repeat: {most} repeats are too many")
    return scans.cumsum(unsigned)


def _negative(count: int) -> ValueError:
    return ValueError(f"repeat: repeats cannot be negative, as {count} is")
