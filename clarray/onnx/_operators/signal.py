"""Fourier transforms. ONNX keeps real and imaginary parts along a last axis."""

from typing import Any

import numpy as np

import clarray as xp
from clarray.onnx._operators.table import Number, Tensor, operator
from clarray.onnx._values import to_axis, widened


def _joined(x: Any) -> Any:
    if x.shape[-1] not in (1, 2):
        raise ValueError("the last axis must have 1 or 2 elements")
    x = widened(x)
    return x[..., 0] if x.shape[-1] == 1 else x[..., 0] + 1j * x[..., 1]


def _parts(z: Any, dtype: Any) -> Any:
    return xp.stack((z.real, z.imag), axis=-1).astype(dtype, copy=False)


def _forward(z: Any, length: int | None, axis: int, onesided: int) -> Any:
    if onesided and z.dtype.kind == "c":
        raise ValueError("a one-sided transform needs real input")
    return (xp.fft.rfft if onesided else xp.fft.fft)(z, n=length, axis=axis)


@operator("DFT")
def dft(
    x: Tensor, length: Number = None, axis: Number = None, *, inverse: int, onesided: int
) -> Any:
    z, axis = _joined(x), to_axis(-2 if axis is None else axis, x.ndim)
    if not inverse:
        return _parts(_forward(z, length, axis, onesided), x.dtype)
    if onesided:
        return xp.fft.irfft(z, n=length, axis=axis)[..., None].astype(x.dtype, copy=False)
    return _parts(xp.fft.ifft(z, n=length, axis=axis), x.dtype)


@operator("STFT")
def stft(
    signal: Tensor, step: Number, window: Tensor = None, length: Number = None, *, onesided: int
) -> Any:
    z = signal if signal.ndim == 2 else _joined(signal)
    length = length or (z.shape[1] if window is None else window.shape[0])
    frames = xp.lib.stride_tricks.sliding_window_view(z, length, axis=1)[:, ::step]
    frames = frames if window is None else frames * window
    return _parts(_forward(frames, None, -1, onesided), signal.dtype)


@operator("MelWeightMatrix")
def mel_weight_matrix(
    bands: Number, length: Number, rate: Number, low: Number, high: Number, *, output_datatype: Any
) -> Any:
    """Each band is a triangle over the bins, between the centres of its neighbours."""
    low, high = 2595 * np.log10(1 + np.array([low, high]) / 700)
    hertz = 700 * (10 ** ((low + np.arange(bands + 2) * (high - low) / (bands + 2)) / 2595) - 1)
    edges = xp.asarray(((length + 1) * hertz // rate).astype(np.float32))
    left, centre, right = edges[:-2], edges[1:-1], edges[2:]
    bins = xp.arange(length // 2 + 1, dtype=np.float32)[:, None]
    slopes = xp.where(
        bins < centre, (bins - left) / (centre - left), (right - bins) / (right - centre)
    )
    return xp.where(bins == centre, 1, xp.maximum(slopes, 0)).astype(output_datatype)
