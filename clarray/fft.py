"""Discrete Fourier transforms of any length, computed on the device.

`n` and `s` are the numbers of points; the input is cut short or padded with zeros to suit them.
`norm` says which direction is divided by the number of points: "backward", "forward", or both by
its square root ("ortho"). Lengths with no prime factor above 13 are the quickest.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from clarray import _lazy
from clarray._array import CLArray
from clarray._ops.core.delivery import deliver
from clarray._ops.core.host import as_array
from clarray._ops.fft import frequencies, transforms
from clarray._runtime.selection import DeviceLike, to_device
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)

_Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_Integers: TypeAlias = Sequence[int] | None
_Out: TypeAlias = CLArray | None


def fft(
    x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: _Out = None
) -> CLArray:
    """Return the transform along `axis`."""
    return _along("fft", x, n, axis, norm, "complex", out, inverse=False)


def ifft(
    x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: _Out = None
) -> CLArray:
    """Return the inverse transform along `axis`."""
    return _along("ifft", x, n, axis, norm, "complex", out, inverse=True)


def rfft(
    x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: _Out = None
) -> CLArray:
    """Return the first `n // 2 + 1` terms of the transform of real numbers along `axis`."""
    return _along("rfft", x, n, axis, norm, "real", out, inverse=False)


def irfft(
    x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: _Out = None
) -> CLArray:
    """Invert `rfft`, giving `n` real numbers; by default, `2 * (m - 1)` from `m` terms.

    Unlike in NumPy, float16 gives float32.
    """
    return _along("irfft", x, n, axis, norm, "hermitian", out, inverse=True)


def hfft(
    x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: _Out = None
) -> CLArray:
    """Return the real transform, of `n` points, of the Hermitian sequence that starts with `x`.

    Unlike in NumPy, float16 gives float32.
    """
    return _along("hfft", x, n, axis, norm, "hermitian", out, inverse=False)


def ihfft(
    x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: _Out = None
) -> CLArray:
    """Invert `hfft`, giving the first `n // 2 + 1` terms of a Hermitian sequence."""
    return _along("ihfft", x, n, axis, norm, "real", out, inverse=True)


def fftn(
    x: CLArray,
    /,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = "backward",
    out: _Out = None,
) -> CLArray:
    """Return the transform along each of `axes`; by default, along all.

    Unlike in NumPy, `axes=()` gives a copy.
    """
    return _over("fftn", x, s, axes, norm, "complex", out, inverse=False)


def ifftn(
    x: CLArray,
    /,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = "backward",
    out: _Out = None,
) -> CLArray:
    """Return the inverse transform along each of `axes`; by default, along all."""
    return _over("ifftn", x, s, axes, norm, "complex", out, inverse=True)


def rfftn(
    x: CLArray,
    /,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = "backward",
    out: _Out = None,
) -> CLArray:
    """Return the transform of real numbers along `axes`, halved along the last of them."""
    return _over("rfftn", x, s, axes, norm, "real", out, inverse=False)


def irfftn(
    x: CLArray,
    /,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = "backward",
    out: _Out = None,
) -> CLArray:
    """Invert `rfftn`, giving real numbers with the sizes `s` along `axes`."""
    return _over("irfftn", x, s, axes, norm, "hermitian", out, inverse=True)


def fft2(
    x: CLArray,
    /,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: _Norm = "backward",
    out: _Out = None,
) -> CLArray:
    """Do as `fftn`, by default along the last two axes."""
    return _over("fft2", x, s, axes, norm, "complex", out, inverse=False)


def ifft2(
    x: CLArray,
    /,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: _Norm = "backward",
    out: _Out = None,
) -> CLArray:
    """Invert `fft2`."""
    return _over("ifft2", x, s, axes, norm, "complex", out, inverse=True)


def rfft2(
    x: CLArray,
    /,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: _Norm = "backward",
    out: _Out = None,
) -> CLArray:
    """Do as `rfftn`, by default along the last two axes."""
    return _over("rfft2", x, s, axes, norm, "real", out, inverse=False)


def irfft2(
    x: CLArray,
    /,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: _Norm = "backward",
    out: _Out = None,
) -> CLArray:
    """Invert `rfft2`, giving real numbers with the sizes `s` along `axes`."""
    return _over("irfft2", x, s, axes, norm, "hermitian", out, inverse=True)


def fftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> CLArray:
    """Return the frequency of each term of `fft`, for `n` samples that are `d` apart.

    A `d` of 0 raises ValueError.
    """
    target = to_device("fftfreq", device)
    return frequencies.frequencies("fftfreq", CLArray, n, d, dtype, target, signed=True)


def rfftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> CLArray:
    """Return the frequency of each term of `rfft`, for `n` samples that are `d` apart.

    A `d` of 0 raises ValueError.
    """
    target = to_device("rfftfreq", device)
    return frequencies.frequencies("rfftfreq", CLArray, n, d, dtype, target, signed=False)


def fftshift(x: CLArray, /, axes: Axes = None) -> CLArray:
    """Move the term of frequency zero to the middle of each of `axes`; by default, of all."""
    return frequencies.shift("fftshift", as_array("fftshift", CLArray, x), axes, direction=1)


def ifftshift(x: CLArray, /, axes: Axes = None) -> CLArray:
    """Invert `fftshift`."""
    return frequencies.shift("ifftshift", as_array("ifftshift", CLArray, x), axes, direction=-1)


def _along(
    function: str,
    x: CLArray,
    n: int | None,
    axis: int,
    norm: _Norm,
    kind: transforms.Kind,
    out: _Out,
    inverse: bool,
) -> CLArray:
    x = as_array(function, CLArray, x)
    return deliver(function, transforms.fft(function, x, n, axis, norm, kind, inverse), out)


def _over(
    function: str,
    x: CLArray,
    s: _Integers,
    axes: _Integers,
    norm: _Norm,
    kind: transforms.Kind,
    out: _Out,
    inverse: bool,
) -> CLArray:
    x = as_array(function, CLArray, x)
    return deliver(function, transforms.fftn(function, x, s, axes, norm, kind, inverse), out)
