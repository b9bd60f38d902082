"""Choosing among the tilings of one kind of kernel.

Tilings compete in classes of similar size, and each class has one winner: small products need
small or narrow tiles however slow those are on large ones, and wide dtypes need tiles with room.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import clarray as xp
from clarray._array import CLArray
from clarray._kernels.gemm import tuning
from clarray._kernels.gemm.tensor_instructions import LEAST_CAPABILITY
from clarray._kernels.gemm.tuning import Tiling
from clarray._runtime.device import Device
from clarray._tuner import cases

_SIZES = (256, 512, 1024, 2048, 4096)
# The timed work grows until a call takes this long; a display's GPU must not be held for seconds.
_LEAST_CALL_SECONDS = 0.005
_BATCH_SECONDS = 0.02
# A shipped tiling has been tried on more shapes, so it takes more than noise to displace it.
_SHIPPED_BONUS = 1.03
_LARGE_TILE = 128 * 128
_NARROW_SIDE = 32
_DOUBLE_KINDS = ("double", "complex double")


@dataclass
class Entrant:
    """A tiling, and what has been learnt of it."""

    tiling: Tiling
    is_shipped: bool
    dtype: str
    rates: list[float] = field(default_factory=list)
    # Why it was dropped.
    problem: str = ""
    won: bool = False

    @property
    def rate(self) -> float:
        """Its floating-point operations a second."""
        return statistics.median(self.rates)


class Contest:
    """The tilings of one kind of kernel on one device."""

    def __init__(self, device: Device, kind: str, quick: bool) -> None:
        self.kind = kind
        self._device = device
        self._rounds = 3 if quick else 9
        self._generator = np.random.default_rng(0)
        traits = device._traits
        shipped = tuning.shipped(traits, kind, 4)
        # The planners weigh a tiling's speed against fixed costs, so its scale must stay.
        self._top_speed = max((each.speed for each in shipped), default=1.0)
        others = tuning.alternatives(traits, kind)
        if quick:
            others = others[: 4 if traits.is_cpu else 2]
        entrants = (
            Entrant(each.design, each in shipped, cases.timed_dtype(kind, each))
            for each in (*shipped, *others)
        )
        self.entrants = [
            each for each in entrants if traits.has_float64 or each.dtype in ("float16", "float32")
        ]

    @property
    def steps(self) -> int:
        """How often `run` calls `advance`."""
        return len(self.entrants) + self._rounds + 1

    def run(self, advance: Callable[[str], None]) -> list[Tiling]:
        """Check and time every entrant; return the winners with their relative speeds."""
        for entrant in self.entrants:
            advance(f"{self.kind}: building and checking")
            self._check(entrant, cases.first_checks(self.kind, entrant.dtype))
        work: dict[str, tuple[cases.Case, list[CLArray]]] = {}
        for entrant in self._survivors():
            if entrant.dtype not in work:
                case = self._fitting_case(entrant)
                work[entrant.dtype] = case, case.load(case.draw(self._generator), self._device)
        for _ in range(self._rounds):
            advance(f"{self.kind}: timing")
            for entrant in self._survivors():
                case, operands = work[entrant.dtype]
                entrant.rates.append(case.flops / self._time(entrant, case, operands))
        advance(f"{self.kind}: checking the winners")
        return self._choose()

    def _choose(self) -> list[Tiling]:
        winners: dict[object, Entrant] = {}
        for entrant in sorted(self._survivors(), key=_merit, reverse=True):
            group = self._class_of(entrant.tiling)
            if group in winners:
                continue
            if not entrant.is_shipped:
                traits = self._device._traits
                self._check(entrant, cases.further_checks(traits, self.kind, entrant.tiling))
            if not entrant.problem:
                winners[group], entrant.won = entrant, True
        # A CPU takes the first tiling that is wide enough.
        ordered = sorted(winners.values(), key=lambda each: each.tiling.bytes)
        scale = self._top_speed / max((each.rate for each in ordered), default=1.0)
        return [
            each.tiling._replace(speed=max(0.001, round(each.rate * scale, 3))) for each in ordered
        ]

    def _class_of(self, tiling: Tiling) -> object:
        area = tiling.rows * tiling.columns
        if self.kind in ("tensor", *_DOUBLE_KINDS):
            return tiling.rows, tiling.columns
        if self.kind == "cpu" or tiling.bytes > 4:
            return tiling.bytes
        if self.kind == "tensor convolution":
            return area >= _LARGE_TILE, tiling.columns > 64
        return min(area, _LARGE_TILE), min(tiling.rows, tiling.columns) <= _NARROW_SIDE

    def _survivors(self) -> list[Entrant]:
        return [each for each in self.entrants if not each.problem]

    def _trying(self, entrant: Entrant) -> Device:
        traits = self._device._traits._replace(trial=(self.kind, entrant.tiling))
        return self._device._posing_as(traits)

    def _check(self, entrant: Entrant, checks: list[cases.Case]) -> None:
        try:
            for case in checks:
                if not case.is_right(self._generator, self._trying(entrant)):
                    entrant.problem = f"wrong on a {case}"
                    return
        except Exception as error:  # Whatever the driver objects to, other tilings may still run.
            # A build error ends with the compiler's own words.
            last_line = str(error).strip().rpartition("\n")[2]
            entrant.problem = f"does not build or run: {last_line or type(error).__name__}"

    def _fitting_case(self, entrant: Entrant) -> cases.Case:
        for size in _SIZES:
            case = cases.timed(self.kind, entrant.dtype, size)
            operands = case.load(case.draw(self._generator), self._device)
            if self._time(entrant, case, operands) >= _LEAST_CALL_SECONDS:
                break
        return case

    def _time(self, entrant: Entrant, case: cases.Case, operands: list[CLArray]) -> float:
        """Return the seconds of one warm call."""
        device = self._trying(entrant)
        # The entrants share the memory of one pair of operands.
        a, b = (each[...] for each in operands)
        a._device = b._device = device

        def batch(calls: int) -> float:
            start = time.perf_counter()
            for _ in range(calls):
                case.compute(a, b)
            xp.synchronize(self._device)
            return (time.perf_counter() - start) / calls

        with xp.fusion(False):  # Fusion may skip work whose result is dropped.
            return batch(max(1, round(_BATCH_SECONDS / batch(1))))


def kinds_of(device: Device) -> list[str]:
    """Return the kinds of kernel that `device` uses and the tuner can time."""
    if device._traits.is_cpu:
        return ["cpu"]
    if device._traits.ptx_capability < LEAST_CAPABILITY:
        return ["gpu"]
    kinds = ("gpu", "tensor", "tensor convolution", *_DOUBLE_KINDS)
    return [kind for kind in kinds if tuning.shipped(device._traits, kind, 4)]


def _merit(entrant: Entrant) -> float:
    return entrant.rate * (_SHIPPED_BONUS if entrant.is_shipped else 1)
