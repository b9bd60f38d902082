"""The only computations on the host: NumPy's LAPACK, for what docs/host-fallbacks.md lists.

Each waits for its operands, copies them to the host, and puts its results back on their device.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from clarray._ops.core import host
from clarray._ops.core.base import A
from clarray._ops.linalg.matrices import check_square, result_dtype, working_dtype
from clarray._types import dtypes
from clarray._types.layout import Layout, dense


def run(
    function: str,
    routine: Callable[..., Any],
    *operands: A,
    stands_for: Layout | None = None,
    **options: Any,
) -> list[A]:
    """Return what `routine` does, in the precision of the first operand or of `stands_for`."""
    x = operands[0]
    arguments = [host.download(each).astype(working_dtype(x), copy=False) for each in operands]
    shape, _, dtype, _ = stands_for or dense(x.shape, result_dtype(x))
    real = dtypes.part_dtype(dtype)
    held = {"f": real, "c": dtypes.result_type(real, 1j), "i": dtypes.INT64}
    # Overflow is silent here, as it is on the device.
    with np.errstate(all="ignore"):
        try:
            found = routine(*arguments, **options)
        except np.linalg.LinAlgError as error:
            raise np.linalg.LinAlgError(f"{function}: {error}, in shape {shape}") from None
        results = map(np.asarray, found if isinstance(found, tuple) else (found,))
        return [host.upload(function, type(x), y, held[y.dtype.kind], x._device) for y in results]


def without_infinities(routine: Callable[..., Any]) -> Callable[..., Any]:
    """Return `routine`, made to give NaNs for a matrix with an infinity.

    LAPACK would give those for its singular values, but may never return with its vectors.
    """

    def guarded(a: Any, **options: Any) -> Any:
        infinite = np.isinf(a)
        if not infinite.any():
            return routine(a, **options)
        found = routine(np.where(infinite, 0, a), **options)
        for each in found if isinstance(found, tuple) else (found,):
            each[infinite.any((-2, -1))] = np.nan
        return found

    return guarded


def eigen(function: str, x: A, vectors: bool) -> list[A]:
    """Return the eigenvalues, and the eigenvectors if `vectors`; both are always complex."""

    def routine(a: Any) -> tuple[Any, ...]:
        found = np.linalg.eig(a) if vectors else (np.linalg.eigvals(a),)
        return tuple(each.astype(np.result_type(a, 1j), copy=False) for each in found)

    check_square(function, x)
    return run(function, routine, x)
