"""Evenly spaced values."""

import math
from typing import Any

import numpy as np

from clarray._graph.unplanned import put_off
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import Expression, apply, cast, constant, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.elementwise.ramp import POSITION, plan_ramp
from clarray._ops.core import bounds, copying
from clarray._ops.core.base import A
from clarray._ops.core.promotion import default_float, kernel_scalar, promote, requested_dtype
from clarray._ops.core.running import run
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike
from clarray._types.layout import ceil_div, to_integer, to_shape
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of
from clarray._types.sizes import Size, derive

_WHOLE = (np.integer, np.bool_)


class ZeroStepError(ValueError, ZeroDivisionError):
    """A bad value, for which NumPy raises ZeroDivisionError."""


def iota(
    cls: type[A],
    count: int,
    device: Device,
    dtype: DType = dtypes.INT64,
    start: int = 0,
    step: int = 1,
) -> A:
    """Return `count` integers from `start` on, which wrap around at the ends of `dtype`."""
    bits = dtypes.bits_dtype(dtype)
    modulus = 1 << 8 * bits.itemsize
    scalars = {"start": bits.type(start % modulus), "stride": bits.type(step % modulus)}
    out = copying.empty(cls, (count,), dtype, device)
    _ramp("arange", out, _line(cast(POSITION, bits)), scalars)
    low, high = sorted((start, start + step * (count - 1)))
    record = record_of(dtype)
    return bounds.learn(out, low, high) if record.lowest <= low and high <= record.highest else out


def arange(cls: type[A], start: Any, stop: Any, step: Any, dtype: DTypeLike, device: Device) -> A:
    """Return the values `step` apart from `start` up to, but not including, `stop`."""
    if type(start) is Size and (stop, step, dtype) == (None, 1, None):
        return iota(cls, derive(max, start, 0), device)
    given = (0, start, step) if stop is None else (start, stop, step)
    numbers = [to_number("arange", each) for each in given]
    if any(isinstance(each, complex | np.complexfloating) for each in numbers):
        raise TypeError(f"arange: start, stop and step must be real, not {given}")
    # Narrow floats keep their type, since NumPy counts the steps in their precision.
    start, stop, step = numbers = [x.item() if isinstance(x, _WHOLE) else x for x in numbers]
    whole = all(isinstance(each, int) for each in numbers)
    inferred = int if whole else float
    held = requested_dtype("arange", inferred if dtype is None else dtype, device)
    if isinstance(held, QuantizedDType):
        return copying.cast(arange(cls, start, stop, step, dtypes.FLOAT32, device), held)
    count = _count_steps(start, stop, step, whole)
    if held == dtypes.BOOL:
        if count > 2:
            raise TypeError(f"arange: a range of bool has at most 2 values, not {count}")
        return copying.cast(arange(cls, start, stop, step, inferred, device), held)
    if record_of(held).is_integer:
        if count:
            kernel_scalar("arange", int(start), held)
        stride = int(start + step) - int(start) if count > 1 else 0
        return iota(cls, count, device, held, int(start), stride)
    if dtypes.needs_float64(held):
        # NumPy repeats the first step as it was rounded.
        step = float(start + step) - float(start)
    wide = default_float(device)
    scalars = {"start": start, "stride": step if count > 1 else 0}
    scalars = {name: kernel_scalar("arange", value, wide) for name, value in scalars.items()}
    out = copying.empty(cls, (count,), held, device)
    return _ramp("arange", out, cast(_line(cast(POSITION, wide)), held), scalars)


def linspace(
    cls: type[A],
    start: complex,
    stop: complex,
    num: Any,
    dtype: DTypeLike,
    device: Device,
    endpoint: bool,
) -> A:
    """Return `num` evenly spaced values from `start` to `stop`, or to one step short of it."""
    (count,) = to_shape("linspace", to_integer("linspace", "num", num))
    wide = promote(device, dtypes.FLOAT64, start * 0, stop * 0)
    held = wide if dtype is None else requested_dtype("linspace", dtype, device)
    if record_of(wide).is_complex and not record_of(held).is_complex:
        raise TypeError(f"linspace: values from {start} to {stop} cannot be held as {held}")
    if isinstance(held, QuantizedDType):
        return copying.cast(linspace(cls, start, stop, num, dtypes.FLOAT32, device, endpoint), held)
    steps = count - 1 if endpoint else count
    span, position = stop * 1.0 - start * 1.0, cast(POSITION, wide)
    values = {"start": start, "stride": span / steps if steps > 0 else 0, "stop": stop}
    if steps > 0 and span and not kernel_scalar("linspace", values["stride"], wide):
        # The step underflows, so the positions are divided instead.
        position = apply(scalar_ops.DIVIDE, position, variable("steps", wide))
        values |= {"stride": span, "steps": steps}
    scalars = {name: kernel_scalar("linspace", value, wide) for name, value in values.items()}
    scalars["last"] = np.int64(max(steps, 1))
    is_last = apply(scalar_ops.EQUAL, POSITION, variable("last", POSITION.dtype))
    value = apply(scalar_ops.WHERE, is_last, variable("stop", wide), _line(position))
    if record_of(held).is_integer:
        value = apply(scalar_ops.FLOOR_DIVIDE, value, constant(1, wide))
    out = copying.empty(cls, (count,), held, device)
    return _ramp("linspace", out, cast(value, held), scalars)


def wrapped_multiples(
    cls: type[A], count: int, turn: int, step: float, dtype: DType, device: Device
) -> A:
    """Return `step` times each position, less `count` for the positions from `turn` on."""
    wide = default_float(device)
    scalars = {"turn": np.int64(turn), "back": np.int64(-count), "stride": wide.type(step)}
    out = copying.empty(cls, (count,), dtype, device)
    return _ramp("frequencies", out, _wrapped_multiple(wide, dtype), scalars)


@cached
def _wrapped_multiple(wide: DType, dtype: DType) -> Expression:
    turn, back = (variable(name, POSITION.dtype) for name in ("turn", "back"))
    is_early = apply(scalar_ops.LESS, POSITION, turn)
    term = apply(scalar_ops.WHERE, is_early, POSITION, apply(scalar_ops.ADD, POSITION, back))
    return cast(apply(scalar_ops.MULTIPLY, cast(term, wide), variable("stride", wide)), dtype)


def _line(position: Expression) -> Expression:
    stride, start = variable("stride", position.dtype), variable("start", position.dtype)
    return apply(scalar_ops.MULTIPLY_ADD, position, stride, start)


def _ramp(label: str, out: A, expression: Expression, scalars: dict[str, Any]) -> A:
    plan = put_off(plan_ramp, out._device._traits, expression, out.size, label)
    run(out._device, plan, scalars | {"out": out})
    return out


def _count_steps(start: Any, stop: Any, step: Any, whole: bool) -> int:
    if step == 0:
        raise ZeroStepError("arange: step must not be 0")
    if whole:
        count = ceil_div(stop - start, step)
    elif math.isfinite(steps := (stop - start) / step):
        # The quotient may underflow to 0, though there is room for the first value.
        count = max(math.ceil(steps), int(start < stop if step > 0 else start > stop))
    else:
        raise ValueError(f"arange: cannot count the steps of {step} from {start} to {stop}")
    return to_shape("arange", max(count, 0))[0]


def to_number(function: str, value: Any) -> Any:
    """Return a number as it is, and a 0-d array as a NumPy scalar."""
    if getattr(value, "ndim", None) == 0:
        value = np.asarray(value)[()]
    if isinstance(value, np.generic):
        dtypes.to_dtype(function, value.dtype)
    elif not isinstance(value, int | float | complex):
        raise TypeError(f"{function}: needs a number or a 0-d array, not {value!r}")
    return value
