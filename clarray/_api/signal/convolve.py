"""Sliding products of vectors."""

from typing import Any

from clarray._api.core.operands import flat, real_values
from clarray._array import CLArray
from clarray._kernels.conv.correlate import plan_correlate
from clarray._ops.core import copying
from clarray._ops.core.delivery import WrongKindError
from clarray._ops.core.promotion import promote
from clarray._ops.core.running import run
from clarray._types import dtypes

_MODES = ("valid", "same", "full")
# Fewer outputs than this cannot keep a device busy, so each of their sums is shared out.
_LEAST_SLIDING_OUTPUTS = {"cpu": 64, "gpu": 1024}


def convolve(a: Any, v: Any, mode: str = "full") -> CLArray:
    """Return the convolution of two vectors, summed directly, and so exact for integers.

    `mode` keeps the "full" overlap, as many as the longer has ("same"), or the "valid" part.
    """
    mode = _named("convolve", mode)
    x, y = _vectors("convolve", a, v, least_rank=0)
    x, y = (y, x) if y.size > x.size else (x, y)
    return _slide(x, y[::-1], mode)


def correlate(a: Any, v: Any, mode: str = "valid") -> CLArray:
    """Return `sum(a[n + k] * conj(v[n]))` for each shift `k`. `mode` is as in `convolve`."""
    mode = _named("correlate", mode)
    x, y = _vectors("correlate", a, v, least_rank=1)
    if y.size > x.size:
        return _slide(y.conj(), x, mode)[::-1].copy()
    return _slide(x, y.conj(), mode)


def _named(function: str, mode: Any) -> str:
    """Return a mode that is given by its name or by its number."""
    if mode not in (*_MODES, 0, 1, 2):
        error = WrongKindError if mode is None else ValueError
        raise error(f"{function}: mode must be one of {', '.join(_MODES)}, not {mode!r}")
    return mode if isinstance(mode, str) else _MODES[mode]


def _vectors(function: str, a: Any, v: Any, least_rank: int) -> list[CLArray]:
    pair = real_values(function, a, v)
    if not all(least_rank <= x.ndim <= 1 and x.size for x in pair):
        shapes = " and ".join(str(x.shape) for x in pair)
        raise ValueError(f"{function}: needs two vectors that are not empty, not shapes {shapes}")
    return [flat(x) for x in pair]


def _slide(x: CLArray, weights: CLArray, mode: str) -> CLArray:
    """Return the sums of products as `weights` moves along `x`, which is no shorter."""
    device, length, taps = x.device, x.size, weights.size
    dtype = promote(device, x.dtype, weights.dtype)
    held = dtypes.value_dtype(dtype)
    if held == dtypes.BOOL:
        # The kernel reads bytes as they lie, and a true one need not be 1.
        x, weights = (y.astype(dtypes.UINT8).view(held) for y in (x, weights))
    x, weights = (copying.contiguous(copying.cast(y, held)) for y in (x, weights))
    start, count = {
        "valid": (0, length - taps + 1),
        "same": (-(taps // 2), length),
        "full": (1 - taps, length + taps - 1),
    }[mode]
    if count < _LEAST_SLIDING_OUTPUTS["cpu" if device._traits.is_cpu else "gpu"] <= taps:
        return copying.cast(x._view((count, taps), (1, 1)) @ weights, dtype)
    out = copying.empty(CLArray, (count,), held, device)
    plan = plan_correlate(device._traits, held, length, taps, start, count)
    run(device, plan, {"x0": x, "filter": weights, "out": out})
    return copying.cast(out, dtype)
