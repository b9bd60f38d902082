"""Fourier transforms of any length along any axes."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.fft import fft as fft_kernels
from clarray._kernels.fft import fft_lines
from clarray._kernels.fft.fft import Reading, Step
from clarray._ops.core import copying, host
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import floating
from clarray._ops.core.remembering import remembered, table
from clarray._ops.core.running import run
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.shape import views
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, memory_order, to_axis, to_integer, to_integers
from clarray._types.records import record_of

# What is transformed: complex numbers, real ones, or the first half of a Hermitian sequence.
Kind = Literal["complex", "real", "hermitian"]

_CACHED_TABLES = 128


@remembered
def fft(function: str, x: A, n: Any, axis: Any, norm: Any, kind: Kind, inverse: bool) -> A:
    """Transform `x`, cut short or padded to suit `n` points, along `axis`."""
    axis = to_axis(function, axis, x.ndim)
    if n is None:
        length = 2 * (x.shape[axis] - 1) if kind == "hermitian" else x.shape[axis]
    else:
        length = to_integer(function, "the number of points", n)
    if length < 1:
        raise ValueError(
            f"{function}: cannot transform {length} points along axis {axis} of shape {x.shape}"
        )
    if kind == "real" and record_of(x.dtype).is_complex:
        raise TypeError(f"{function} needs real numbers, not {x.dtype}")
    scale = _scale(function, norm, length, inverse)
    x = copying.cast(x, dtypes.value_dtype(floating(x.dtype, x._device)))

    order = memory_order(x._layout)
    x, place = views.permute(x, tuple(order)), order.index(axis)
    before, after = x.shape[:place], x.shape[place + 1 :]
    shape = (*before, length // 2 + 1 if kind == "real" else length, *after)
    if 0 in shape:
        dtype = dtypes.part_dtype(x.dtype) if kind == "hermitian" else _complex_dtype(x)
        result = copying.empty(type(x), shape, dtype, x._device)
    else:
        lines = views.reshape(function, x, (math.prod(before), x.shape[place], math.prod(after)))
        method = {"complex": _of_complex, "real": _of_real, "hermitian": _of_hermitian}[kind]
        result = views.reshape(function, method(lines, length, inverse, scale), shape)
    return views.permute(result, tuple(order.index(each) for each in range(x.ndim)))


@remembered
def fftn(function: str, x: A, s: Any, axes: Any, norm: Any, kind: Kind, inverse: bool) -> A:
    """Transform `x` along each of `axes`; `kind` is that of the last of them."""
    sizes: tuple[int | None, ...] | None
    if isinstance(s, list | tuple):
        sizes = tuple(n if n is None else to_integer(function, "each of s", n) for n in s)
    else:
        sizes = None if s is None else to_integers(function, "s", s)
    if axes is None:
        axes = range(-(x.ndim if sizes is None else len(sizes)), 0)
    axes = [to_axis(function, axis, x.ndim) for axis in to_integers(function, "axes", axes)]
    if sizes is not None and len(sizes) != len(axes):
        raise ValueError(f"{function}: s {sizes} and axes {tuple(axes)} differ in length")
    if not axes:
        if kind != "complex":
            raise ValueError(f"{function}: needs an axis to transform, for shape {x.shape}")
        _scale(function, norm, 1, inverse)
        return copying.copy(x, _complex_dtype(x))
    work: list[tuple[int | None, int, Kind]] = []
    for index, axis in enumerate(axes):
        n = None if sizes is None else x.shape[axis] if sizes[index] == -1 else sizes[index]
        work.append((n, axis, kind if index == len(axes) - 1 else "complex"))
    for n, axis, each_kind in work if kind == "hermitian" else reversed(work):
        x = fft(function, x, n, axis, norm, each_kind, inverse)
    return x


def _scale(function: str, norm: Any, length: int, inverse: bool) -> float:
    if norm == "ortho":
        return 1 / math.sqrt(length)
    if norm not in (None, "backward", "forward"):
        raise ValueError(f'{function}: norm must be "backward", "ortho" or "forward", not {norm!r}')
    return 1.0 if (norm == "forward") == inverse else 1 / length


def _complex_dtype(x: Array) -> DType:
    return dtypes.result_type(floating(x.dtype, x._device), 1j)


def _of_complex(x: A, length: int, inverse: bool, scale: float) -> A:
    """Transform along the middle one of three axes, as the next two functions do too."""
    factor = _factor(scale, inverse)
    if length == 1:
        return _step(Step.COPY, x, length, length, factor=_factor(scale))
    if not fft_kernels.choose_radices(x._device._traits, _complex_dtype(x), length, x.shape[2]):
        return _by_convolution(x, length, inverse, factor)
    if x.shape[1] < length:
        x = _step(Step.COPY, x, length, length)
    return _passes(views.narrow(x, 1, 0, length), inverse, factor)


def _of_real(x: A, length: int, inverse: bool, scale: float) -> A:
    half = length // 2
    if length % 2:
        return _step(Step.COPY, _of_complex(x, length, inverse, scale), length, half + 1)
    if _is_paired(x, length):
        x = views.narrow(x, 1, 0, length)
        if fft_kernels.can_untangle(x._device._traits, _pairs_of(x)):
            return _passes(x, factor=_factor(scale, inverse), reading="untangled")
        tangled = _passes(x, reading="paired")
    else:
        tangled = _of_complex(_step(Step.PAIR, x, length, half), half, False, 1.0)
    return _step(Step.UNTANGLE, tangled, length, half + 1, factor=_factor(scale, inverse))


def _is_paired(x: Array, length: int) -> bool:
    """Tell whether the passes can take neighbouring reals of `x` for complex numbers."""
    (sheets, rows, columns), steps, _, alignment = x._layout
    is_aligned = alignment % 2 == 0 and (sheets == 1 or steps[0] % 2 == 0)
    radices = fft_kernels.choose_radices(x._device._traits, _complex_dtype(x), length // 2, 1)
    return is_aligned and columns == steps[1] == 1 and rows >= length and bool(radices)


def _pairs_of(x: Array) -> Layout:
    (sheets, length, _), step = x.shape, x._layout.strides[0]
    return Layout((sheets, length // 2, 1), (step // 2, 1, 0), _complex_dtype(x), 1)


def _of_hermitian(x: A, length: int, inverse: bool, scale: float) -> A:
    half, real = length // 2, dtypes.part_dtype(x.dtype)
    if length % 2:
        whole = _of_complex(_step(Step.MIRROR, x, length, length), length, inverse, scale)
        return _step(Step.COPY, whole, length, length, dtype=real)
    tangled = _step(Step.TANGLE, x, length, half, conjugates=not inverse)
    pairs = _of_complex(tangled, half, True, scale)
    if x.shape[2] == 1:
        return views.reinterpret("fft", pairs, real)
    return _step(Step.UNPAIR, pairs, length, length, dtype=real)


def _by_convolution(x: A, length: int, conjugates: bool, factor: complex) -> A:
    """Bluestein's algorithm: between two chirps, a transform is a convolution of any length."""
    padded = fft_kernels.convolution_length(length)
    one_line = x._view((1, 0, 1), (0, 0, 0))
    response = _passes(_step(Step.FILTER, one_line, length, padded, factor=_factor(1 / padded)))
    spectrum = _passes(_step(Step.CHIRP, x, length, padded, conjugates=conjugates))
    elementwise(type(x), scalar_ops.MULTIPLY, spectrum, response, out=spectrum)
    convolved = _passes(spectrum, True, _factor(1.0, conjugates=True))
    return _step(Step.CHIRP, convolved, length, length, factor=factor)


def _factor(scale: float, conjugates: bool = False) -> complex:
    """Return what the kernels multiply the two parts of their results by."""
    return complex(scale, -scale if conjugates else scale)


def _passes(
    x: A, conjugates: bool = False, factor: complex = 1 + 1j, reading: Reading = "real"
) -> A:
    """Transform complex numbers, or what `reading` makes of reals."""
    device, dtype, (sheets, length, columns) = x._device, _complex_dtype(x), x.shape
    layout = x._layout._replace(dtype=dtype)
    reading = "complex" if x.dtype == dtype else reading
    if reading in ("paired", "untangled"):
        length, layout = length // 2, _pairs_of(x)
    untangles = reading == "untangled"
    out = copying.empty(type(x), (sheets, length + untangles, columns), dtype, device)
    if fft_lines.suits(device._traits, layout):
        plan = fft_lines.plan_lines(device._traits, layout, conjugates, reading)
        tables = {
            "twiddles": table(_table, device, fft_lines.twiddle_table, length, dtype),
            "places": table(_table, device, fft_lines.place_table, length, dtypes.INT32),
        }
    else:
        plan = fft_kernels.plan_passes(device._traits, layout, conjugates, reading)
        tables = {
            name: table(_table, device, fft_kernels.stage_table, radix, dtype)
            for name, radix in fft_kernels.stages_of(plan).items()
        }
    tables["roots"] = table(_table, device, fft_kernels.root_table, length * (1 + untangles), dtype)
    run(device, plan, {**tables, "x": x, "out": out, "factor": dtype.type(factor)})
    return out


def _step(
    step: Step,
    x: A,
    length: int,
    rows: int,
    *,
    dtype: DType | None = None,
    conjugates: bool = False,
    factor: complex = 1 + 1j,
) -> A:
    """Return lines of `rows` elements, which are complex unless `dtype` is given."""
    device, computed = x._device, _complex_dtype(x)
    shape = (x.shape[0], rows, x.shape[2])
    out = copying.empty(type(x), shape, computed if dtype is None else dtype, device)
    roots = table(_table, device, fft_kernels.root_table, step.root_order(length), computed)
    run(
        device,
        fft_kernels.plan_step(device._traits, step, length, x._layout, out._layout, conjugates),
        {"x": x, "roots": roots, "out": out, "factor": computed.type(factor)},
    )
    return out


@functools.lru_cache(maxsize=_CACHED_TABLES)
def _table(device: Device, make: Callable[[int], Any], size: int, dtype: DType) -> Array:
    return host.upload_table(make(size).astype(dtype), device)
