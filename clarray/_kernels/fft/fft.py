"""The planners for Fourier transforms along the middle axis of (sheets, length, columns).

Only a pass's radix is compiled in. Twiddle factors come from small tables that the host computes in
double precision, so a float32 transform is accurate on a device that has no float64.
"""

import enum
import math
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from clarray._kernels.codegen import c_types, templates
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, launch
from clarray._kernels.codegen.source import Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType, part_dtype
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two, dense
from clarray._types.records import record_of

# How points are read: as they are, from one real, or from two neighbouring ones. "untangled" is
# the last, where one pass also does the step UNTANGLE.
Reading = Literal["complex", "real", "paired", "untangled"]

# The most points that one work-item holds. A GPU runs higher radices in teams.
POINTS = 16

ODD_RADICES = (15, 13, 11, 9, 7, 5, 3)
_LONGEST_WHOLE_TABLE = 4096
# How many neighbouring butterflies a group needs in order to coalesce its loads across them.
_LEAST_TEAMS_ACROSS = 8


class Step(enum.IntEnum):
    """What fft_step.cl makes of a line."""

    # The line itself, cut short or padded with zeros.
    COPY = 0
    # The whole spectrum of a real signal, from its first half.
    MIRROR = 1
    # Neighbouring real numbers as the parts of complex ones, and back.
    PAIR = 2
    UNPAIR = 3
    # The first half of a real signal's spectrum from the transform of its pairs, and back.
    UNTANGLE = 4
    TANGLE = 5
    # For Bluestein's algorithm: the line times a chirp, and the filter to convolve that with.
    CHIRP = 6
    FILTER = 7

    def root_order(self, length: int) -> int:
        """Return the order of the `root_table` that the step reads."""
        if self in (Step.CHIRP, Step.FILTER):
            return 2 * length
        return length if self in (Step.UNTANGLE, Step.TANGLE) else 1


@cached
def choose_radices(traits: Traits, dtype: DType, length: int, columns: int) -> tuple[int, ...]:
    """Return the radix of each pass, or none if `length` is 1 or has a large prime factor."""
    bits = (length & -length).bit_length() - 1
    odd = odd_factors(length)
    if math.prod(odd) << bits != length:
        return ()
    largest = POINTS if traits.is_cpu else POINTS * _group_size(traits, dtype)
    if odd or columns > 1 or length > largest:
        largest = max(POINTS, largest // _LEAST_TEAMS_ACROSS)
    passes = ceil_div(bits, largest.bit_length() - 1)
    even = [1 << (bits + index) // passes for index in range(passes)]
    return tuple(sorted(even + odd, reverse=True))


def can_untangle(traits: Traits, pairs: Layout) -> bool:
    """Tell whether one pass of teams can make the whole spectra of reals, read as `pairs`."""
    half = pairs.shape[1]
    is_whole = choose_radices(traits, pairs.dtype, half, 1) == (half,)
    if not (is_whole and POINTS < half <= _LONGEST_WHOLE_TABLE // 2):
        return False
    # A driver may allow the kernel a group too small for the line.
    return len(plan_passes(traits, pairs, False, "untangled").launches) == 1


def odd_factors(length: int) -> list[int]:
    """Return the odd radices that together divide `length`."""
    odd = []
    for radix in ODD_RADICES:
        while length % radix == 0:
            odd.append(radix)
            length //= radix
    return odd


def convolution_length(length: int) -> int:
    """Return a quick length with room for Bluestein's convolution of `length` points."""
    return min(odd * ceil_power_of_two(ceil_div(2 * length - 1, odd)) for odd in (1, 3, 5))


def root_table(order: int) -> npt.NDArray[Any]:
    """Return the table from which fft.h gets each power of exp(-2 pi i / order).

    A long one has two short parts: the first powers, less 1 so that they keep their precision, and
    then the powers at multiples of their count.
    """
    fine_count = 1 << _fine_bits(order)
    coarse = powers_of_root(np.arange(0, order, fine_count), order)
    if fine_count == 1:
        return coarse
    angles = 2 * np.pi * np.arange(fine_count) / order
    return np.concatenate([-2 * np.sin(angles / 2) ** 2 - 1j * np.sin(angles), coarse])


def stage_table(radix: int) -> npt.NDArray[Any]:
    """Return the twiddles of a team's butterfly, at `point * span + frequency` in each stage."""
    table = np.ones(radix, complex)
    span = POINTS
    while span < radix:
        joined = min(span * POINTS, radix)
        point, frequency = np.divmod(np.arange(span, joined), span)
        table[span:joined] = powers_of_root(point * frequency, joined)
        span = joined
    return table


@cached
@fitted
def plan_passes(traits: Traits, x: Layout, conjugates: bool, reading: Reading) -> Plan:
    """Plan the forward transform of `x`, or of its conjugate, into `out`.

    The parts of the result are multiplied by those of the scalar `factor`. The plan also reads
    `roots`, the root table of the length, and `stages <radix>` for each radix above POINTS. `x` is
    the layout of the complex numbers that `reading` makes of the array.
    """
    _, length, columns = x.shape
    radices = choose_radices(traits, x.dtype, length, columns)
    untangles = reading == "untangled" and len(radices) == 1
    plan = Plan(scratch={"spare": x.size * x.dtype.itemsize} if len(radices) > 1 else {})
    reach, origin, span = max(x.reach, x.size + x.shape[0]), "x", 1
    for index, radix in enumerate(radices):
        target = "out" if (len(radices) - index) % 2 else "spare"
        points = min(radix, POINTS)
        count, team = x.size // radix, radix // points
        if traits.is_cpu:
            group_size = 1
            groups, share = cpu_shares(traits, count, 4 * radix)
        else:
            group_size, share = _group_size(traits, x.dtype), 1
            groups = ceil_div(count * team, group_size)
        plan += launch(
            traits,
            _pass_source(x.dtype, points, team, group_size, traits.is_cpu, untangles),
            "fft_pass",
            groups=groups,
            group_size=group_size,
            arrays=("x", "roots", "twiddles", "out"),
            params={
                "x_strides": x.strides,
                "columns": columns,
                "span": span,
                "blocks": length // (span * radix),
                "count": count,
                "share": share,
                "across": columns > 1 or radix < length,
                "conjugates": conjugates and index == 0,
                "paired": reading in ("paired", "untangled") and index == 0,
                "is_real": reading == "real" and index == 0,
                "fine_bits": _fine_bits(length),
            },
            reach=reach,
            scalars=("factor",),
            bind={
                "x": origin,
                "twiddles": f"stages {radix}" if team > 1 else "roots",
                "out": target,
            },
            label=f"fft (radix {radix})",
        )
        x, origin, span = dense(x.shape, x.dtype), target, span * radix
    return plan


def stages_of(plan: Plan) -> dict[str, int]:
    """Return the names of the stage tables that a plan of passes reads, each with its radix."""
    names = (launch.arrays[2] for launch in plan.launches)
    return {name: int(name.removeprefix("stages ")) for name in names if name != "roots"}


@cached
@fitted
def plan_step(
    traits: Traits, step: Step, length: int, x: Layout, out: Layout, conjugates: bool
) -> Plan:
    """Plan `step` of a transform of `length` points, from `x` or its conjugate to `out`.

    The parts of the result are multiplied by those of `factor`; `roots` is the step's root table.
    """
    x_parts, out_parts = (2 if record_of(each.dtype).is_complex else 1 for each in (x, out))
    group_size = 1 if traits.is_cpu else traits.group_size
    groups, share = (
        cpu_shares(traits, out.size, 4) if traits.is_cpu else (ceil_div(out.size, group_size), 1)
    )
    return launch(
        traits,
        _step_source(np.result_type(out.dtype, 1j)),
        "fft_step",
        groups=groups,
        group_size=group_size,
        arrays=("x", "roots", "out"),
        params={
            "x_strides": [stride * x_parts for stride in x.strides],
            "x_rows": x.shape[1],
            "x_parts": x_parts,
            "out_parts": out_parts,
            "rows": out.shape[1],
            "columns": out.shape[2],
            "length": length,
            "step": step,
            "count": out.size,
            "share": share,
            "conjugates": conjugates,
            "fine_bits": _fine_bits(step.root_order(length)),
        },
        reach=2 * max(x.reach, out.size, length),
        scalars=("factor",),
        label=f"fft ({step.name.lower()})",
    )


def _group_size(traits: Traits, dtype: DType) -> int:
    """Return the size of a GPU group whose points, with their padding, fit in local memory."""
    size = traits.group_size
    while size * (POINTS + 2) * dtype.itemsize > traits.local_memory:
        size //= 2
    return size


def _fine_bits(order: int) -> int:
    return 0 if order <= _LONGEST_WHOLE_TABLE else order.bit_length() // 2


def powers_of_root(exponents: npt.NDArray[Any], order: int) -> npt.NDArray[Any]:
    """Return exp(-2 pi i exponents / order). Quarter turns are taken out, and so are exact."""
    quarters = (8 * exponents + order) // (2 * order)
    rest = (4 * exponents - quarters * order) / order
    return np.array([1, -1j, -1, 1j])[quarters % 4] * np.exp(-0.5j * np.pi * rest)


@cached
def _pass_source(
    dtype: DType, points: int, team: int, group_size: int, is_cpu: bool, untangles: bool
) -> str:
    part = part_dtype(dtype)
    circle = (
        f"({c_types.value_type(dtype)})"
        f"({c_types.literal(root.real, part)}, {c_types.literal(root.imag, part)})"
        for root in powers_of_root(np.arange(points), points)
    )
    macros = {"POINTS": points, "TEAM": team, "GROUP": group_size, "CPU": is_cpu}
    macros["UNTANGLES"] = untangles
    return write_source(dtype, "butterfly.h", "fft_pass.cl", CIRCLE=", ".join(circle), **macros)


@cached
def _step_source(dtype: DType) -> str:
    return write_source(dtype, "fft_step.cl", **{step.name: step.value for step in Step})


def write_source(dtype: DType, *files: str, **macros: int | str) -> str:
    """Return the program made of `files`, for complex numbers of `dtype`."""
    source = Source(contract=True)
    source.define(**macros)
    for name in ("fft.h", *files):
        source.add(templates.specialise(templates.read(name), dtype, 1))
    return source.text()
