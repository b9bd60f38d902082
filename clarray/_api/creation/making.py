"""NumPy's further ways to make an array."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from clarray._api.core.operands import real_values, values_of
from clarray._api.creation import arrays as creation
from clarray._api.elementwise import standard as elementwise
from clarray._array import CLArray
from clarray._kernels.codegen.scalar_ops import MULTIPLY
from clarray._ops.core import copying, host
from clarray._ops.core.promotion import default_float, floating, promote, requested_dtype
from clarray._ops.core.remembering import remembered
from clarray._ops.io.host_readers import read_bytes, read_values
from clarray._ops.reduce import scans
from clarray._ops.shape import views
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import to_integer, to_shape


def identity(n: int, dtype: DTypeLike = None, *, like: Any = None) -> CLArray:
    """Return the `n` by `n` identity matrix."""
    return creation.eye(n, dtype=dtype, like=like)


def tri(
    N: int,  # noqa: N803
    M: int | None = None,  # noqa: N803
    k: int = 0,
    dtype: DTypeLike = float,
    *,
    like: Any = None,
) -> CLArray:
    """Return a matrix with ones on and below diagonal `k`, and zeros above it."""
    shape = to_shape("tri", (N, N if M is None else M))
    return creation.tril(views.broadcast_to("tri", creation.ones((), dtype, like=like), shape), k)


def diag(v: Any, k: int = 0) -> CLArray:
    """Return diagonal `k` of a matrix as a read-only view, or a matrix with a vector there."""
    x, k = host.as_array("diag", CLArray, v), to_integer("diag", "k", k)
    if x.ndim == 2:
        line = views.diagonal(x, k)
        line.flags.writeable = False
        return line
    if x.ndim != 1:
        raise ValueError(f"diag: needs a vector or a matrix, not shape {x.shape}")
    return _on_diagonal(x, k)


@remembered
def _on_diagonal(x: CLArray, k: int) -> CLArray:
    out = creation.zeros((x.size + abs(k),) * 2, x.dtype, like=x)
    copying.transfer(views.diagonal(out, k), x)
    return out


def diagflat(v: Any, k: int = 0) -> CLArray:
    """Return a matrix with the flattened `v` on diagonal `k`."""
    return diag(host.as_array("diagflat", CLArray, v).reshape(-1), k)


def vander(x: Any, N: int | None = None, increasing: bool = False) -> CLArray:  # noqa: N803
    """Return the matrix whose columns are the vector `x` to the powers `N - 1` down to 0."""
    x = values_of("vander", x)
    if x.ndim != 1:
        raise ValueError(f"vander: needs a vector, not shape {x.shape}")
    rows, columns = to_shape("vander", (x.size, x.size if N is None else N))
    dtype = promote(x.device, x.dtype, np.dtype(int))
    column = copying.cast(x, dtype)[:, None]
    factors = views.broadcast_to("vander", column, (rows, max(columns - 1, 0)))
    out = copying.empty(CLArray, (rows, columns), dtype, x.device)
    powers = out if increasing else out[:, ::-1]
    copying.fill("vander", powers[:, :1], 1)
    scans.scan_into("vander", MULTIPLY, 1, factors, powers[:, 1:], 1)
    return out


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> CLArray:
    """Return `base` to the powers that `linspace` gives."""
    if type(base) not in (int, float):
        base, *ends = host.as_arrays("logspace", CLArray, base, start, stop)
        rank = max(x.ndim for x in (base, *ends))
        start = ends[0].reshape((1,) * (rank - ends[0].ndim) + ends[0].shape)
        stop = ends[1]
    values = base ** creation.linspace(start, stop, num, endpoint)
    values = views.moveaxis("logspace", values, 0, axis)
    return values if dtype is None else values.astype(dtype, copy=False)


def geomspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> CLArray:
    """Return `num` values from `start` to `stop`, each a fixed multiple of the one before."""
    first, last = real_values("geomspace", start, stop)
    device = first.device
    if not (first.all() & last.all()):
        raise ValueError("geomspace: a geometric sequence cannot start or stop at 0")
    held = None if dtype is None else requested_dtype("geomspace", dtype, device)
    kinds = (first.dtype, last.dtype, *([] if held is None else [held]))
    wide = promote(device, default_float(device), *(floating(kind, device) for kind in kinds))
    first, last = first.astype(wide), last.astype(wide)
    # Turning the start onto the positive axis lets the logarithms be taken.
    turn = elementwise.sign(first)
    low, high = (elementwise.log10(end / turn) for end in (first, last))
    values = 10.0 ** creation.linspace(low, high, num, endpoint) * turn
    values[:1] = first
    if endpoint and num > 1:
        values[-1] = last
    values = views.moveaxis("geomspace", values, 0, axis)
    return values if held is None else copying.cast(values, held)


def fromfunction(
    function: Callable[..., Any],
    shape: Any,
    *,
    dtype: DTypeLike = float,
    like: Any = None,
    **kwargs: Any,
) -> Any:
    """Return `function` of the arrays that hold each element's index along each axis."""
    lines = [creation.arange(size, like=like) for size in to_shape("fromfunction", shape)]
    grids = creation.meshgrid(*(line.astype(dtype) for line in lines), indexing="ij")
    return function(*grids, **kwargs)


def fromiter(
    iter: Iterable[Any], dtype: DTypeLike, count: int = -1, *, like: Any = None
) -> CLArray:
    """Return a vector of the first `count` values of an iterable, or of all."""
    return read_values(
        "fromiter", CLArray, lambda kind: np.fromiter(iter, kind, count), dtype, like
    )


def frombuffer(
    buffer: Any, dtype: DTypeLike = float, count: int = -1, offset: int = 0, *, like: Any = None
) -> CLArray:
    """Return a copy of `count` elements of a buffer, from byte `offset` on."""
    return read_bytes(
        "frombuffer", CLArray, lambda kind: np.frombuffer(buffer, kind, count, offset), dtype, like
    )
