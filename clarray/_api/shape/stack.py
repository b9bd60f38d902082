"""Joining arrays."""

from collections.abc import Sequence
from typing import Any

from clarray._api.shape.rearranging import atleast_3d
from clarray._array import CLArray
from clarray._ops.core import copying, host
from clarray._ops.core.host import as_array, as_arrays
from clarray._ops.shape import joining, views
from clarray._runtime.device import Device
from clarray._types.dtypes import DTypeLike


def concatenate(
    arrays: Sequence[Any],
    /,
    axis: int | None = 0,
    out: CLArray | None = None,
    *,
    dtype: DTypeLike = None,
    casting: str = "same_kind",
) -> CLArray:
    """Join arrays along `axis`; None flattens them first."""
    operands = as_arrays("concatenate", CLArray, *arrays)
    return joining.join("concatenate", joining.concat, operands, axis, out, dtype, casting)


def hstack(tup: Sequence[Any], *, dtype: DTypeLike = None, casting: str = "same_kind") -> CLArray:
    """Join arrays along axis 1, or vectors end to end."""
    arrays = [views.with_rank(x, 1) for x in as_arrays("hstack", CLArray, *tup)]
    axis = int(any(x.ndim > 1 for x in arrays[:1]))
    return joining.join("hstack", joining.concat, arrays, axis, None, dtype, casting)


def vstack(tup: Sequence[Any], *, dtype: DTypeLike = None, casting: str = "same_kind") -> CLArray:
    """Join arrays along axis 0; vectors count as rows."""
    arrays = [views.with_rank(x, 2) for x in as_arrays("vstack", CLArray, *tup)]
    return joining.join("vstack", joining.concat, arrays, 0, None, dtype, casting)


def dstack(tup: Sequence[Any]) -> CLArray:
    """Join arrays along axis 2, with the shapes that `atleast_3d` gives them."""
    return joining.concat("dstack", [atleast_3d(x) for x in as_arrays("dstack", CLArray, *tup)], 2)


def column_stack(tup: Sequence[Any]) -> CLArray:
    """Join arrays along axis 1; vectors count as columns."""
    arrays = as_arrays("column_stack", CLArray, *tup)
    columns = [views.with_rank(x, 2).T if x.ndim < 2 else x for x in arrays]
    return joining.concat("column_stack", columns, 1)


def block(arrays: Any) -> CLArray:
    """Assemble nested lists of blocks; the innermost lists run along the last axis."""
    device = host.device_near("block", arrays)
    nested, depth, rank = _read_blocks(arrays, device)
    return _assemble(nested, depth, max(depth, rank)) if depth else copying.copy(nested)


def _read_blocks(nested: Any, device: Device) -> tuple[Any, int, int]:
    """Return the lists with arrays for leaves, their depth, and the highest rank of a leaf."""
    if isinstance(nested, tuple):
        raise TypeError("block: blocks are arranged by lists, not by tuples")
    if not isinstance(nested, list):
        x = as_array("block", CLArray, nested, device)
        return x, 0, x.ndim
    if not nested:
        raise ValueError("block: a list of blocks cannot be empty")
    parts, depths, ranks = zip(*(_read_blocks(each, device) for each in nested), strict=True)
    if len(set(depths)) > 1:
        raise ValueError(f"block: the items of one list are nested to different depths, {depths}")
    return parts, depths[0] + 1, max(ranks)


def _assemble(nested: Any, depth: int, rank: int) -> CLArray:
    if depth == 0:
        return views.with_rank(nested, rank)
    return joining.concat("block", [_assemble(each, depth - 1, rank) for each in nested], -depth)
