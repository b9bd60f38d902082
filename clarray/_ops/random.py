"""Drawing random numbers. A draw is a function of its ticket and of each element's position."""

from typing import NamedTuple

import numpy as np

from clarray._kernels.random.random import (
    PARAMETERS,
    Form,
    is_wide,
    plan_draw,
    plan_sample,
)
from clarray._ops.core import copying
from clarray._ops.core.base import Array
from clarray._ops.core.bounds import learn
from clarray._ops.core.promotion import default_float
from clarray._ops.core.running import run
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.records import record_of


class Ticket(NamedTuple):
    """Philox's key, and the high half of its counter, which no two draws share."""

    key: np.uint64
    call: np.uint64


def draw(out: Array, ticket: Ticket, form: Form) -> None:
    """Fill a contiguous float32 or float64 array with standard variates."""
    plan = plan_draw(out._device._traits, form, out.size, out.dtype)
    run(out._device, plan, {"out": out, **ticket._asdict()})


def draw_integers(out: Array, ticket: Ticket, low: int, last: int) -> None:
    """Fill a contiguous array with integers from `low` to `last`, which its dtype holds."""
    span = last - low + 1
    bounds = {"low": low, "span": span, "excess": 2**64 % span}
    scalars = {name: np.uint64(value % 2**64) for name, value in bounds.items()}
    bits = out._as(dtypes.bits_dtype(out.dtype))
    plan = plan_draw(out._device._traits, "integers", out.size, bits.dtype)
    run(out._device, plan, {"out": bits, **ticket._asdict(), **scalars})
    learn(out, low, last)


def sample(out: Array, ticket: Ticket, sampler: str, *parameters: Array) -> None:
    """Fill a new array by a sampler of `_kernels/random`, whose parameters broadcast to it."""
    device = out._device
    reals: list[DType] = [x.dtype for x in parameters if record_of(x.dtype).is_float]
    real = reals[0] if reals else default_float(device)
    if is_wide(device._traits, sampler) and out.ndim > 1:
        # Its vectors need parameters that are one run, and a copy costs far less than a sample.
        spread = (
            x if x.size == 1 else x._rearranged(x._layout.broadcast(out.shape)) for x in parameters
        )
        parameters = tuple(map(copying.contiguous, spread))
    layouts = (x._layout for x in parameters)
    plan = plan_sample(device._traits, sampler, real, out._layout, *layouts)
    bound = dict(zip(PARAMETERS, parameters, strict=False))
    run(device, plan, {"out": out, **bound, **ticket._asdict()})
