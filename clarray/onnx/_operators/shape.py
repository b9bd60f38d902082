"""Making tensors, and changing their shapes."""

import itertools
import math
from typing import Any

import numpy as np

import clarray as xp
from clarray.onnx._operators.table import Host, Ints, Number, Tensor, Value, operator
from clarray.onnx._outlining import of_sizes
from clarray.onnx._values import MOST_ON_HOST, is_float, to_axis, widened


@operator("Identity")
def identity(x: Value, *, ns: Any) -> Any:
    return x


@operator("Shape")
def shape_of(x: Value, *, start: int = 0, end: int | None = None, ns: Any) -> Any:
    return of_sizes(x.shape[start:end])


@operator("Size")
def size_of(x: Value, *, ns: Any) -> Any:
    return of_sizes(x.size, ())


@operator("ConstantOfShape")
def constant_of_shape(shape: Ints, *, value: Any = None, ns: Any) -> Any:
    return np.broadcast_to(np.float32(0) if value is None else value.reshape(()), shape)


@operator("Range")
def arange(start: Host, limit: Number, delta: Number, *, stash_type: int = 1, ns: Any) -> Any:
    first, dtype = start.item(), start.dtype
    count = math.ceil((limit - first) / delta) if is_float(dtype) else -((first - limit) // delta)
    steps = (np if count <= MOST_ON_HOST else xp).arange(max(count, 0), dtype=widened(start).dtype)
    return (steps * delta + first).astype(dtype, copy=False)


@operator("EyeLike")
def eye_like(x: Value, *, dtype: Any = None, k: int) -> Any:
    rows, columns = x.shape
    return xp.eye(rows, columns, k=k, dtype=x.dtype if dtype is None else dtype)


@operator("Reshape")
def reshape(x: Tensor, shape: Ints, *, allowzero: int = 0, ns: Any) -> Any:
    if not allowzero and 0 in shape:
        shape = [size or x.shape[axis] for axis, size in enumerate(shape)]
    return x.reshape(shape)


@operator("Flatten")
def flatten(x: Tensor, *, axis: int, ns: Any) -> Any:
    axis = axis if axis == x.ndim else to_axis(axis, x.ndim)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@operator("Squeeze")
def squeeze(x: Tensor, axes: Ints = None, *, ns: Any) -> Any:
    return x.squeeze() if axes is None else x.squeeze(tuple(axes))


@operator("Unsqueeze")
def unsqueeze(x: Tensor, axes: Ints, *, ns: Any) -> Any:
    if axes == [0]:
        return x[None]
    return ns.expand_dims(x, axis=tuple(axes))


@operator("Transpose")
def transpose(x: Tensor, *, perm: Any = None, ns: Any) -> Any:
    return x.transpose(perm)


@operator("Expand")
def expand(x: Tensor, shape: Ints, *, ns: Any) -> Any:
    return ns.broadcast_to(x, xp.broadcast_shapes(x.shape, tuple(shape)))


@operator("Tile")
def tile(x: Tensor, repeats: Ints, *, ns: Any) -> Any:
    if len(repeats) != x.ndim:
        raise ValueError(f"needs a count for each axis, not {repeats}")
    return (ns if x.size * math.prod(repeats) <= MOST_ON_HOST else xp).tile(x, tuple(repeats))


@operator("Concat")
def concat(*inputs: Tensor, axis: int, ns: Any) -> Any:
    # Exporters give an empty part any shape.
    parts = tuple(part for part in inputs if part.size) or inputs
    return parts[0] if len(parts) == 1 else ns.concat(parts, axis=axis)


@operator("Split")
def split_up(
    x: Tensor, split: Ints = None, *, axis: int, num_outputs: int = 0, parts: int, ns: Any
) -> Any:
    axis = to_axis(axis, x.ndim)
    size = x.shape[axis]
    if not split:
        each = -(-size // parts)
        split = [max(0, min(each, size - part * each)) for part in range(parts)]
    if sum(split) != size or min(split) < 0 or len(split) != parts:
        raise ValueError(f"cannot split {size} elements into {parts} parts of {split}")
    ends = itertools.pairwise(itertools.accumulate(split, initial=0))
    return tuple(x[(slice(None),) * axis + (slice(*pair),)] for pair in ends)


@operator("Slice")
def slice_of(
    x: Tensor, starts: Ints, ends: Ints, axes: Ints = None, steps: Ints = None, *, ns: Any
) -> Any:
    index = [slice(None)] * x.ndim
    axes, steps = axes or range(len(starts)), steps or [1] * len(starts)
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        size = x.shape[axis]
        # Going backwards from before the first element, ONNX starts at that element.
        index[axis] = slice(max(start, -size), end, max(-size - 1, min(step, size + 1)))
    return x[tuple(index)]


@operator("Pad", mode=("constant", "reflect", "edge", "wrap"))
def pad(x: Tensor, pads: Ints, value: Number = None, axes: Ints = None, *, mode: str) -> Any:
    axes = range(x.ndim) if axes is None else axes
    widths, kept = [(0, 0)] * x.ndim, [slice(None)] * x.ndim
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        # What is cut beyond the whole axis comes off the other end's padding.
        size = x.shape[axis]
        widths[axis] = max(before + min(size + after, 0), 0), max(after + min(size + before, 0), 0)
        kept[axis] = slice(max(-before, 0), after if after < 0 else None)
    x = x[tuple(kept)]
    if not any(map(any, widths)):
        return x
    fill: dict[str, Any] = {"constant_values": value or 0} if mode == "constant" else {}
    return xp.pad(x, widths, mode=mode, **fill)


@operator("Trilu")
def trilu(x: Tensor, k: Number = None, *, upper: int) -> Any:
    return (xp.triu if upper else xp.tril)(x, k=k or 0)


@operator("DepthToSpace", mode=("DCR", "CRD"))
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Any:
    batch, channels, height, width = x.shape
    depth = channels // blocksize**2
    if mode == "DCR":
        x = x.reshape(batch, blocksize, blocksize, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(batch, depth, blocksize, blocksize, height, width).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, depth, height * blocksize, width * blocksize)


@operator("SpaceToDepth", mode=("DCR", "CRD"))
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Any:
    batch, channels, height, width = x.shape
    height, width = height // blocksize, width // blocksize
    x = x.reshape(batch, channels, height, blocksize, width, blocksize)
    x = x.transpose((0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return x.reshape(batch, channels * blocksize**2, height, width)
