"""Write the kernel file real_special_fits.cl, from Chebyshev fits made with mpmath."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as mp

TARGET = Path(__file__).parents[1] / "clarray/_kernels/codegen/scalar/real_special_fits.cl"
NODES = 64


def erf_ratio(t: Any) -> Any:
    """erf(x) / x, where t = 2 x^2 - 1."""
    x = mp.sqrt((t + 1) / 2)
    return mp.erf(x) / x


def erfcx_ratio(t: Any) -> Any:
    """(x + 1/2) erfcx(x), where t = (x - 4) / (x + 4)."""
    x = 4 * (1 + t) / (1 - t)
    return (x + 0.5) * mp.erfc(x) * mp.exp(x * x)


def _erfinv_ratio(w: Any) -> Any:
    x = mp.sqrt(-mp.expm1(-w))
    tail = -w - mp.log1p(x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - tail, mp.sqrt(w)) / x


def erfinv_centre(t: Any) -> Any:
    """erfinv(x) / x, where w = -log(1 - x^2) and t = w / 2 - 1."""
    return _erfinv_ratio(2 * (t + 1))


def erfinv_flank(t: Any) -> Any:
    """erfinv(x) / (x sqrt(w)), where w = -log(1 - x^2) and t = 5 (sqrt(w) - 7/2) / 8."""
    root = 8 * t / 5 + 3.5
    return _erfinv_ratio(root**2) / root


def erfinv_tail(t: Any) -> Any:
    """erfinv(x) / (x sqrt(w)), where w = -log(1 - x^2) and t = 9 (log(w) - 39/8) / 16."""
    w = mp.exp(16 * t / 9 + 4.875)
    return _erfinv_ratio(w) / mp.sqrt(w)


def log_gamma_ratio(t: Any) -> Any:
    """log(gamma(2 + x)) / x, where t = 2 x."""
    return mp.loggamma(2 + t / 2) / (t / 2)


def horner(function: Callable[[Any], Any], bits: int) -> list[str]:
    """Return statements that sum the shortest series whose error is below 2^-bits."""
    angles = [mp.pi * (k + 0.5) / NODES for k in range(NODES)]
    values = [function(mp.cos(angle)) for angle in angles]
    series = [
        mp.fdot(values, [mp.cos(n * angle) for angle in angles]) * (2 if n else 1) / NODES
        for n in range(NODES)
    ]
    while abs(series[-1]) < min(values) / 2**bits:
        series.pop()
    powers = [mp.mpf(0)] * len(series)
    previous, current = [0, 1], [1]
    for weight in series:
        for degree, factor in enumerate(current[: len(powers)]):
            powers[degree] += weight * factor
        following = [2 * a - b for a, b in zip([0, *current], [*previous, 0, 0], strict=False)]
        previous, current = current, following
    first, *rest = (float(each) for each in reversed(powers))
    digits = 16 if bits > 32 else 8
    steps = (f"    sum = sum * t {'+-'[each < 0]} {abs(each):.{digits}e};" for each in rest)
    return [f"    T sum = (T){first:.{digits}e};", *steps]


def main() -> None:
    """Write the file."""
    mp.mp.dps = 40
    lines = ["// Polynomials for t in [-1, 1]. Written by tools/fit_special.py; do not edit."]
    inverses = erfinv_centre, erfinv_flank, erfinv_tail
    for function in (erf_ratio, erfcx_ratio, *inverses, log_gamma_ratio):
        lines += ["", f"// {function.__doc__}", f"T fitted_{function.__name__}(T t)", "{"]
        lines += ["#pragma OPENCL FP_CONTRACT ON", "#if BITS == 32", *horner(function, 26)]
        lines += ["#else", *horner(function, 55), "#endif", "    return sum;", "}"]
    TARGET.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
