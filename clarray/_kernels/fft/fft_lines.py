"""The planner for transforms that a GPU finishes in local memory, where passes would be many."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, launch
from clarray._kernels.fft.fft import (
    ODD_RADICES,
    POINTS,
    Reading,
    odd_factors,
    powers_of_root,
    write_source,
)
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div

_MOST_BYTES = 32 << 10
_GROUP_SIZE = 128
_EVEN_RADICES = (8, 4, 2)
# The one program has every radix, and so is slow to build.
_LEAST_SIZE = 1 << 16
_LEAST_LENGTH = 8


def suits(traits: Traits, x: Layout) -> bool:
    """Tell whether to transform `x`, whose length has small prime factors, with `plan_lines`."""
    _, length, columns = x.shape
    fits = not traits.is_cpu and columns == 1 and length <= _capacity(traits, x.dtype)
    # In a pass, each work-item would read and write a short line of its own, far from the next's.
    is_awkward = length >= _LEAST_LENGTH and (length <= POINTS or length & (length - 1) != 0)
    return fits and x.size >= _LEAST_SIZE and is_awkward


def place_table(length: int) -> npt.NDArray[Any]:
    """Return where each element of a line goes: its index with the digits reversed."""
    return np.arange(length).reshape(_radices(length)[::-1]).T.ravel()


def twiddle_table(length: int) -> npt.NDArray[Any]:
    """Return the twiddles of each stage, at `point * span + frequency`."""
    stages, span = [np.ones(1)], 1
    for radix in _radices(length):
        point, frequency = np.divmod(np.arange(span, span * radix), span)
        span *= radix
        stages.append(powers_of_root(point * frequency, span))
    return np.concatenate(stages)


@cached
@fitted
def plan_lines(traits: Traits, x: Layout, conjugates: bool, reading: Reading) -> Plan:
    """Plan as `plan_passes` does. The plan reads `roots`, `twiddles` and `places`."""
    lines, length, _ = x.shape
    capacity, group_size = _capacity(traits, x.dtype), min(_GROUP_SIZE, traits.group_size)
    return launch(
        traits,
        _source(x.dtype, capacity, group_size),
        "fft_lines",
        groups=ceil_div(lines, capacity // length),
        group_size=group_size,
        arrays=("x", "roots", "twiddles", "places", "out"),
        params={
            "x_strides": x.strides[:2],
            "length": length,
            "lines": lines,
            "lines_per_group": capacity // length,
            "radices": sum((each - 1) << 4 * index for index, each in enumerate(_radices(length))),
            "conjugates": conjugates,
            "paired": reading == "paired",
            "is_real": reading == "real",
            # Lines this short have their whole root table.
            "fine_bits": 0,
        },
        reach=x.reach,
        scalars=("factor",),
        label="fft (whole lines)",
    )


def _capacity(traits: Traits, dtype: DType) -> int:
    # Drivers keep some local memory for themselves.
    return min(_MOST_BYTES, traits.local_memory * 3 // 4) // dtype.itemsize


def _radices(length: int) -> list[int]:
    """Odd radices go first: their short spans fall on different memory banks."""
    radices = odd_factors(length)
    for radix in _EVEN_RADICES:
        while length // math.prod(radices) % radix == 0:
            radices.append(radix)
    return radices


@cached
def _source(dtype: DType, capacity: int, group_size: int) -> str:
    uses = " ".join(f"EACH({radix})" for radix in ODD_RADICES + _EVEN_RADICES)
    macros: dict[str, int | str] = {
        "CAPACITY": capacity,
        "GROUP": group_size,
        "RADICES(EACH)": uses,
    }
    return write_source(dtype, "butterfly.h", "fft_lines.cl", **macros)
