"""The distributions of vectors."""

import warnings
from typing import Any, Literal

from clarray._api.creation.arrays import zeros
from clarray._api.elementwise.standard import minimum, sqrt
from clarray._api.indexing.searching import where
from clarray._api.nn import softmax
from clarray._api.shape.manipulation import concat, stack
from clarray._array import CLArray
from clarray._ops.linalg import factorizations, spectra
from clarray._types.dtypes import INT64
from clarray._types.layout import (
    Shape,
    broadcast_shapes,
    broadcasts_to,
    ceil_power_of_two,
    to_shape,
)
from clarray.random._philox import Philox
from clarray.random._request import ANYTHING, CHANCE, COUNT, WEIGHT, Request, Size


def dirichlet(stream: Philox, alpha: Any, size: Size) -> CLArray:
    """Normalise gamma variates, by way of their logarithms."""
    call = Request(stream, "dirichlet", None, alpha=(alpha, WEIGHT))
    if len(call.shape) != 1:
        raise ValueError(f"dirichlet: alpha must have one axis, not shape {call.shape}")
    call.shape = (*_batch(call, size), *call.shape)
    return softmax(call.sample("log_gamma", *call.parameters))


def multinomial(stream: Philox, n: Any, pvals: Any, size: Size) -> CLArray:
    """Halve the outcomes again and again, and split each count between the halves binomially."""
    trials = Request(stream, "multinomial", None, n=(n, COUNT)).values[0]
    call = Request(stream, "multinomial", None, pvals=(pvals, CHANCE))
    if not call.shape or not call.shape[-1]:
        raise ValueError(f"multinomial: pvals needs a last axis of outcomes, not {call.shape}")
    *rows, outcomes = call.shape
    slack = 1e-12 if call.values[0].dtype.itemsize == 8 else 1e-6
    total = call.values[0][..., :-1].sum(axis=-1)
    call.refuse(total > 1 + slack, f"the sum of pvals[:-1] must be at most 1, not {total}")
    batch = broadcast_shapes("multinomial", trials.shape, tuple(rows))
    if size is not None:
        if not broadcasts_to(batch, _batch(call, size)):
            raise ValueError(f"multinomial: shape {batch} does not broadcast to size {size}")
        batch = _batch(call, size)

    # The last outcome has whatever chance the others leave.
    leading = call.parameters[0][..., :-1]
    last = 1 - minimum(leading.sum(axis=-1, keepdims=True), 1)
    spare = (*rows, ceil_power_of_two(max(outcomes, 2)) - outcomes)
    levels = [concat([leading, last, zeros(spare, dtype=call.real, device=call.device)], axis=-1)]
    while levels[-1].shape[-1] > 2:
        levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
    counts = call.array(trials, INT64)[..., None]
    for level in reversed(levels):
        left, right = level[..., ::2], level[..., 1::2]
        call.shape = (*batch, left.shape[-1])
        # The rarer half is drawn, since a chance near 1 has lost digits.
        rare = call.sample("binomial", counts, minimum(left, right) / (left + right), dtype=INT64)
        taken = where(left <= right, rare, counts - rare)
        counts = stack([taken, counts - taken], axis=-1).reshape(*batch, level.shape[-1])
    return counts[..., :outcomes].copy()


def multivariate_normal(
    stream: Philox,
    mean: Any,
    cov: Any,
    size: Size,
    check_valid: Literal["warn", "raise", "ignore"],
    tol: float,
    method: Literal["svd", "eigh", "cholesky"],
) -> CLArray:
    """Multiply standard normal vectors by a square root of `cov`."""
    function = "multivariate_normal"
    if check_valid not in ("warn", "raise", "ignore"):
        raise ValueError(f"{function}: check_valid is warn, raise or ignore, not {check_valid!r}")
    if method not in ("svd", "eigh", "cholesky"):
        raise ValueError(f"{function}: method is svd, eigh or cholesky, not {method!r}")
    centre = Request(stream, function, None, mean=(mean, ANYTHING)).values[0]
    call = Request(stream, function, None, cov=(cov, ANYTHING))
    if centre.ndim != 1 or call.shape != centre.shape * 2:
        raise ValueError(
            f"{function}: mean must have shape (n,) and cov (n, n), "
            f"not {centre.shape} and {call.shape}"
        )
    (matrix,) = call.parameters
    if method == "cholesky":
        root = factorizations.cholesky(matrix, False)
    else:
        values, vectors = spectra.hermitian_eigen(function, matrix, "L", vectors=True)
        # The symmetric root does not depend on the signs that LAPACK gives the vectors.
        root = (vectors * sqrt(abs(values))) @ vectors.T
        rounding = 0 if call.real.itemsize == 8 else 1e-5 * abs(matrix).max()
        allowed = tol + rounding + max(tol, 1e-14) * abs(matrix).max()
        if check_valid != "ignore" and not (abs(root @ root - matrix) <= allowed).all():
            complaint = f"{function}: covariance is not symmetric positive-semidefinite"
            if check_valid == "raise":
                raise ValueError(complaint)
            warnings.warn(complaint, RuntimeWarning, stacklevel=3)
    call.shape = (*_batch(call, size), *centre.shape)
    return call.draw("normal") @ root.T + call.array(centre, call.real)


def _batch(call: Request, size: Size) -> Shape:
    return () if size is None else to_shape(call.function, size)
