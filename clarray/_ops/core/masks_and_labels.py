"""Refusing host operands whose mask or labels would change the result in NumPy.

An array has neither. These libraries are looked up, not imported: an operand can be theirs only if
they are loaded.
"""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

# NumPy hands these to the methods of pandas and xarray, which pass over NaN.
_SKIP_MISSING = frozenset(
    {"sum", "prod", "mean", "std", "var", "min", "max", "argmin", "argmax", "cumsum", "cumprod"}
)
# These pair elements by position in NumPy too, or look at none.
_POSITIONAL = frozenset({"where"})
_SHAPE_ONLY = frozenset({"empty_like", "zeros_like", "ones_like", "full_like"})


def check_mask(function: str, values: Any) -> None:
    """Refuse an array with masked elements. `asarray` takes its data as NumPy's does, and warns."""
    masked = sys.modules.get("numpy.ma")
    if not (masked and isinstance(values, masked.MaskedArray)) or function in _SHAPE_ONLY:
        return
    if count := masked.count_masked(values):
        message = (
            f"{function}: a CLArray has no mask, and this array masks {count} of its "
            f"{values.size} elements; pass its .filled(value), .compressed() or .data"
        )
        if function != "asarray":
            raise TypeError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=4)


def check_missing(function: str, values: Any, host: npt.NDArray[Any]) -> None:
    """Refuse labelled `values`, whose elements are `host`, if their own library would skip some."""
    skips = function in _SKIP_MISSING or function in ("any", "all")
    if skips and host.dtype.kind in "fc" and _labels(values) and np.isnan(host).any():
        raise ValueError(
            f"{function}: this {type(values).__name__} holds NaN, which its own {function} skips "
            "and clarray's does not; call its method, drop the NaN, or pass its .to_numpy()"
        )


def check_aligned(function: str, operands: Sequence[Any]) -> None:
    """Refuse operands of a ufunc that their labels would pair otherwise than their positions."""
    labelled = [labels for labels in map(_labels, operands) if labels]
    if len(labelled) < 2 or function in _POSITIONAL:
        return
    first, *others = sorted(labelled, key=len, reverse=True)
    if function == "matmul":
        pairs = [(labelled[0][-1], labelled[1][0])]
    else:
        pairs = [pair for each in others for pair in zip(first[-len(each) :], each, strict=True)]
    for (name, index), (other_name, other_index) in pairs:
        unindexed = index is None or other_index is None
        if name != other_name or not (unindexed or index.equals(other_index)):
            raise ValueError(
                f"{function}: the operands have different labels, and clarray pairs elements by "
                "position; align them first, or pass the .to_numpy() of each"
            )


def _labels(values: Any) -> list[tuple[Any, Any]]:
    """Return the name and the index of each axis, if `values` is from pandas or xarray."""
    pandas, xarray = sys.modules.get("pandas"), sys.modules.get("xarray")
    if pandas and isinstance(values, pandas.Series | pandas.DataFrame):
        return [(None, index) for index in values.axes]
    if xarray and isinstance(values, xarray.DataArray):
        return [(name, values.indexes.get(name)) for name in values.dims]
    return []
