"""Weighted means, covariances and correlations."""

import math
import warnings
from typing import Any

from clarray._api.core.operands import aligned_weights, beside, real_values, values_of
from clarray._api.shape.manipulation import concat
from clarray._array import CLArray
from clarray._kernels.codegen import scalar_ops
from clarray._ops.core import copying
from clarray._ops.core.promotion import default_float, floating, promote, requested_dtype
from clarray._ops.elementwise import parts
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.indexing import late_errors
from clarray._ops.shape import views
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes, to_axes
from clarray._types.records import record_of


def average(
    a: Any,
    axis: Axes = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """Return the mean over `axis`, with `weights` if given; if `returned`, also their sum.

    With weights it waits, to see that no sum of them is zero.
    """
    x = values_of("average", a)
    axes = to_axes("average", axis, x.ndim)
    if weights is None:
        mean = x.mean(axes, keepdims=keepdims)
        if not returned:
            return mean
        count = math.prod(x.shape[each] for each in axes)
        return mean, copying.full("average", CLArray, mean.shape, count, mean.dtype, x.device)
    shares = aligned_weights("average", x, weights, axis)
    shares = copying.cast(shares, promote(x.device, floating(x.dtype, x.device), shares.dtype))
    whole = shares.sum(axes, keepdims=keepdims)
    mean = (x * shares).sum(axes, keepdims=keepdims) / whole
    late_errors.raise_if((whole == 0).any(), ZeroDivisionError, "average: the weights sum to zero")
    return (mean, views.broadcast_to("average", whole, mean.shape).copy()) if returned else mean


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: DTypeLike = None,
) -> CLArray:
    """Return the covariances of the variables in `m` and `y`, which are rows if `rowvar`.

    `fweights` counts how often each observation was made, and `aweights` is its importance.
    """
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"cov: ddof must be an integer, not {ddof!r}")
    lost = int(not bias if ddof is None else ddof)
    x = _variables(m, y, rowvar, dtype)
    if len(x) == 0:
        return copying.empty(CLArray, (0, 0), default_float(x.device), x.device)
    counts, importance = _weights(x, "fweights", fweights), _weights(x, "aweights", aweights)
    if counts is not None and (counts % 1 != 0).any():
        raise TypeError("cov: fweights must be integers")
    weights = counts if importance is None else importance * (1 if counts is None else counts)
    deviations = copying.cast(x - average(x, 1, weights, keepdims=True), x.dtype)
    freedom: float = x.shape[1] - lost
    if weights is not None:
        whole = float(weights.sum())
        each = 1 if importance is None else float((weights * importance).sum()) / whole
        freedom = whole - lost * each
    if freedom <= 0:
        warnings.warn("cov: Degrees of freedom <= 0", RuntimeWarning, stacklevel=2)
    products = deviations @ (deviations if weights is None else deviations * weights).conj().T
    return views.squeeze("cov", products * (1 / freedom if freedom > 0 else math.inf), None)


def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: DTypeLike = None) -> CLArray:
    """Return Pearson's correlations of the variables, which are given as for `cov`."""
    matrix = cov(x, y, rowvar, dtype=dtype)
    if matrix.ndim == 0:
        return matrix / matrix
    spreads = elementwise(CLArray, scalar_ops.SQRT, parts.real_part(views.diagonal(matrix)))
    matrix = matrix / spreads[:, None] / spreads
    for part in (parts.real_part, parts.imaginary_part)[: 1 + record_of(matrix.dtype).is_complex]:
        elementwise(CLArray, scalar_ops.CLIP, part(matrix), -1, 1, out=part(matrix))
    return matrix


def _variables(m: Any, y: Any, rowvar: bool, dtype: DTypeLike) -> CLArray:
    """Return a matrix with a row for each variable."""
    given = real_values("cov", m, *([] if y is None else [y]))
    device = given[0].device
    if dtype is None:
        held = promote(device, default_float(device), *(x.dtype for x in given))
    else:
        held = requested_dtype("cov", dtype, device)
    if not record_of(held).is_inexact:
        raise TypeError(f"cov: dtype must be a float or complex, not {held}")
    matrices: list[CLArray] = []
    for x in given:
        if x.ndim > 2:
            raise ValueError(f"cov: needs at most two axes, not shape {x.shape}")
        # A single row of `y` is one variable either way.
        turns = not rowvar and x.ndim == 2 and not (matrices and len(x) == 1)
        rows = x.reshape(1, x.size) if x.ndim < 2 else x
        matrices.append(copying.cast(rows.T if turns else rows, held))
    return concat(matrices) if y is not None and len(matrices[0]) else matrices[0]


def _weights(x: CLArray, name: str, given: Any) -> CLArray | None:
    if given is None:
        return None
    weights = copying.cast(beside("cov", x, given), default_float(x.device))
    if weights.shape != x.shape[1:]:
        raise RuntimeError(
            f"cov: {name} of shape {weights.shape} do not suit {x.shape[1]} observations"
        )
    if (weights < 0).any():
        raise ValueError(f"cov: {name} must not be negative")
    return weights
