"""Discrete Fourier transforms of any length, computed on the device.

`n` and `s` are the numbers of points; the input is cut short or padded with zeros to suit them.
`norm` says which direction is divided by the number of points: "backward", "forward", or both by
its square root ("ortho"). Lengths with no prime factor above 13 are the quickest.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from clarray._array import CLArray
from clarray._dtypes import DTypeLike
from clarray._layout import Axes
from clarray._ops import fourier, frequencies
from clarray._ops.host import as_array
from clarray._runtime.selection import DeviceLike, to_device

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

_Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_Integers: TypeAlias = Sequence[int] | None


def fft(x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> CLArray:
    """Return the transform along `axis`."""
    x = as_array("fft", CLArray, x)
    return fourier.transform("fft", x, n, axis, norm, "complex", inverse=False)


def ifft(x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> CLArray:
    """Return the inverse transform along `axis`."""
    x = as_array("ifft", CLArray, x)
    return fourier.transform("ifft", x, n, axis, norm, "complex", inverse=True)


def rfft(x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> CLArray:
    """Return the first `n // 2 + 1` terms of the transform of real numbers along `axis`."""
    x = as_array("rfft", CLArray, x)
    return fourier.transform("rfft", x, n, axis, norm, "real", inverse=False)


def irfft(x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> CLArray:
    """Invert `rfft`, giving `n` real numbers; by default, `2 * (m - 1)` from `m` terms."""
    x = as_array("irfft", CLArray, x)
    return fourier.transform("irfft", x, n, axis, norm, "hermitian", inverse=True)


def hfft(x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> CLArray:
    """Return the real transform, of `n` points, of the Hermitian sequence that starts with `x`."""
    x = as_array("hfft", CLArray, x)
    return fourier.transform("hfft", x, n, axis, norm, "hermitian", inverse=False)


def ihfft(x: CLArray, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> CLArray:
    """Invert `hfft`, giving the first `n // 2 + 1` terms of a Hermitian sequence."""
    x = as_array("ihfft", CLArray, x)
    return fourier.transform("ihfft", x, n, axis, norm, "real", inverse=True)


def fftn(
    x: CLArray, /, s: _Integers = None, axes: _Integers = None, norm: _Norm = "backward"
) -> CLArray:
    """Return the transform along each of `axes`; by default, along all."""
    x = as_array("fftn", CLArray, x)
    return fourier.transform_axes("fftn", x, s, axes, norm, "complex", inverse=False)


def ifftn(
    x: CLArray, /, s: _Integers = None, axes: _Integers = None, norm: _Norm = "backward"
) -> CLArray:
    """Return the inverse transform along each of `axes`; by default, along all."""
    x = as_array("ifftn", CLArray, x)
    return fourier.transform_axes("ifftn", x, s, axes, norm, "complex", inverse=True)


def rfftn(
    x: CLArray, /, s: _Integers = None, axes: _Integers = None, norm: _Norm = "backward"
) -> CLArray:
    """Return the transform of real numbers along `axes`, halved along the last of them."""
    x = as_array("rfftn", CLArray, x)
    return fourier.transform_axes("rfftn", x, s, axes, norm, "real", inverse=False)


def irfftn(
    x: CLArray, /, s: _Integers = None, axes: _Integers = None, norm: _Norm = "backward"
) -> CLArray:
    """Invert `rfftn`, giving real numbers with the sizes `s` along `axes`."""
    x = as_array("irfftn", CLArray, x)
    return fourier.transform_axes("irfftn", x, s, axes, norm, "hermitian", inverse=True)


def fftfreq(
    n: int, /, d: float = 1.0, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> CLArray:
    """Return the frequency of each term of `fft`, for `n` samples that are `d` apart."""
    target = to_device("fftfreq", device)
    return frequencies.frequencies("fftfreq", CLArray, n, d, dtype, target, signed=True)


def rfftfreq(
    n: int, /, d: float = 1.0, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> CLArray:
    """Return the frequency of each term of `rfft`, for `n` samples that are `d` apart."""
    target = to_device("rfftfreq", device)
    return frequencies.frequencies("rfftfreq", CLArray, n, d, dtype, target, signed=False)


def fftshift(x: CLArray, /, axes: Axes = None) -> CLArray:
    """Move the term of frequency zero to the middle of each of `axes`; by default, of all."""
    return frequencies.shift("fftshift", as_array("fftshift", CLArray, x), axes, direction=1)


def ifftshift(x: CLArray, /, axes: Axes = None) -> CLArray:
    """Invert `fftshift`."""
    return frequencies.shift("ifftshift", as_array("ifftshift", CLArray, x), axes, direction=-1)
