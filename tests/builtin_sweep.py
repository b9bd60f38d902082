"""Checking a driver's built-in functions against NumPy, at every vector width.

`python -m tests.builtin_sweep [TYPE ...]` prints the calls that are wrong, or the one that hangs.
The built-ins are those that `prototypes.py` declares, with conversions, loads and stores. Zeros,
equal operands, subnormals and non-finite values share vectors with ordinary ones.
"""

import os
import re
import sys
import threading
from fractions import Fraction
from typing import NamedTuple

import numpy as np

import clarray as xp
from clarray._kernels.codegen.planning import launch
from clarray._ops.core import running
from clarray._runtime import prototypes

COUNT = 4096
# llvmpipe runs nothing in the cases of a switch past about the 75th.
CASES_PER_PROGRAM = 64
# The built-ins that a driver is known to get wrong. docs/testing.md says how, and what is done.
KNOWN_FAULTS = {"rusticl": r"nextafter\(|fma\(|vstore_half"}
SECONDS_TO_A_HANG = 120
DTYPES = {
    **{name: np.dtype(f"i{size}") for size, name in prototypes._SIGNED_OF_SIZE.items()},
    **{f"u{name}": np.dtype(f"u{size}") for size, name in prototypes._SIGNED_OF_SIZE.items()},
    "float": np.dtype("f4"),
    "double": np.dtype("f8"),
}
# The errors that OpenCL C 1.2 allows, in units in the last place. The other built-ins are exact.
ULPS = {
    name: ulps
    for ulps, names in {
        2: "cbrt log1p",
        3: "exp exp2 expm1 log log2 log10 sqrt",
        4: "acos acosh asin asinh cos cosh hypot sin sinh",
        5: "atan atanh tan tanh",
        6: "atan2",
        16: "pow",
    }.items()
    for name in names.split()
}


def _exactly(function):
    """Make `function` work on Python's integers, with the limits of their dtype."""
    return lambda *given: np.frompyfunc(
        lambda *values: function(np.iinfo(given[0].dtype), *values), len(given), 1
    )(*given)


def _fma(x, y, z):
    finite = np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
    result = x.astype(np.longdouble) * y + z
    for at in np.flatnonzero(finite & (abs(result) <= np.finfo(x.dtype).max)):
        a, b, c = (Fraction(each[at].item()) for each in (x, y, z))
        result[at] = float(a * b + c) or np.copysign(0, result[at])
    return result


# Where NumPy has no function of the same name and meaning.
REFERENCES = {
    "abs": _exactly(lambda info, x: abs(x)),
    "add_sat": _exactly(lambda info, x, y: min(max(x + y, info.min), info.max)),
    "clz": _exactly(lambda info, x: info.bits - (x % 2**info.bits).bit_length()),
    "mul_hi": _exactly(lambda info, x, y: x * y >> info.bits),
    "popcount": _exactly(lambda info, x: (x % 2**info.bits).bit_count()),
    "clamp": np.clip,
    "fma": _fma,
    "ilogb": lambda x: np.frexp(x)[1] - 1,
    "max": np.maximum,
    "min": np.minimum,
}


class Case(NamedTuple):
    """An expression of x, y and z, with the C types of those and of the result at one lane."""

    label: str
    expression: str
    types: list
    result: str
    width: str
    operands: list
    expected: np.ndarray
    # The lanes whose results the kernels rely on.
    relied_on: np.ndarray | bool = True
    ulps: int = 0


def mixed(dtype, seed):
    """Return special values, ordinary ones and random bits, shuffled."""
    rng = np.random.default_rng(seed)
    bits = np.frombuffer(rng.bytes(COUNT * dtype.itemsize), dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [0, 0, 0.5, 0.6, 1, 2, 7.5, info.smallest_subnormal, info.tiny / 3, info.tiny]
        special = [sign * size for sign in (1.0, -1.0) for size in (*sizes, info.max, np.inf)]
        special = np.array([*special, np.nan], dtype)
        ordinary = rng.normal(size=COUNT) * 10.0 ** rng.integers(-2, 4, COUNT)
        bits = np.where(np.isnan(bits), dtype.type("nan"), bits)
    else:
        info = np.iinfo(dtype)
        special = np.array([0, 0, 1, 2, info.min, info.min + 1, info.max, info.max - 1], dtype)
        ordinary = rng.integers(-100, 100, COUNT)
    kinds = [rng.choice(special, COUNT), ordinary.astype(dtype), bits]
    return np.choose(rng.integers(0, 3, COUNT), kinds)


def operands_of(name, types):
    x, *others = (mixed(DTYPES[each], seed) for seed, each in enumerate(types))
    if name == "ldexp":
        others = [others[0] % 4400 - 2200 >> np.arange(COUNT, dtype="i4") % 8]
    elif others:
        others[0][::7] = x[::7]
    if name in ("max", "min", "clamp"):
        # These are undefined for NaN, and `clamp` for bounds in the wrong order.
        x, *others = (np.where(each != each, 1, each) for each in (x, *others))
        others = list(np.sort(others, axis=0))
    return [x, *others]


def expected_of(name, operands, lanes):
    x = operands[0]
    if name in ("all", "any"):
        return getattr(np, name)(x.reshape(-1, lanes) < 0, axis=1).repeat(lanes)
    if name == "select":
        mask = operands[2].view(f"i{x.itemsize}")
        return np.where(mask < 0 if lanes > 1 else mask != 0, operands[1], x)
    if name.startswith("is"):
        return getattr(np, name)(x) * (-1 if lanes > 1 else 1)
    if name in ULPS:
        operands = [each.astype(np.longdouble) for each in operands]
    return (REFERENCES.get(name) or getattr(np, name))(*operands)


def relied_on(name, x, expected, lanes):
    """Leave out what OpenCL leaves open, and what `scalar/` takes from elsewhere."""
    if name == "ilogb":
        return np.isfinite(x) & (x != 0)
    if name == "log1p":
        return ~(abs(x) < 1e-20)
    if name == "ldexp":
        return ~(abs(expected) <= np.finfo(x.dtype).tiny)
    if name in ("sin", "cos", "tan") and x.dtype == np.float32:
        large = ~(abs(x) < 2**22)
        return large | ~large.reshape(-1, lanes).any(axis=1).repeat(lanes)
    return True


def function_cases(element, width):
    lanes = int(width or 1)
    for name in prototypes._GENERIC:
        for signatures in prototypes._signatures(name, [element], [width]):
            for signature in signatures.split("; "):
                result, *types = re.findall("[a-z]+", signature)
                operands = operands_of(name, types)
                if name in ("sin", "cos", "tan"):
                    # Half of the vectors have no large angle.
                    half = operands[0][: COUNT // 2]
                    half[~(abs(half) < 2**22)] = 0.007
                expected = expected_of(name, operands, lanes)
                yield Case(
                    signature.replace("@", name),
                    f"{name}({', '.join('xyz'[: len(types)])})",
                    types,
                    result,
                    width,
                    operands,
                    expected,
                    relied_on(name, operands[0], expected, lanes),
                    ULPS.get(name, int(name == "fma")),
                )


def conversion_cases(element, width, targets):
    x = mixed(DTYPES[element], 0)
    for target in targets:
        dtype, fits = DTYPES[target], True
        if x.dtype.kind == "f" and dtype.kind != "f":
            fits = (x >= np.iinfo(dtype).min) & (x < np.iinfo(dtype).max + 1.0)
        call = f"convert_{target}{width}"
        label = f"{call}({element}{width})"
        yield Case(label, f"{call}(x)", [element], target, width, [x], x.astype(dtype), fits)
    if x.dtype.kind == "f":
        call = f"(vstore_half{width}(x, 0, halves), vload_half{width}(0, halves))"
        label = f"vstore_half{width}({element}{width})"
        yield Case(label, call, [element], "float", width, [x], x.astype(np.float16))


def source_of(cases):
    """Return one kernel that runs the case with the number `p.which` over whole arrays."""
    branches = []
    for number, case in enumerate(cases):
        width = case.width
        lines = [f"case {number}: for (int i = 0; i < p.count; i++) {{"]
        for name, element in zip("xyz", case.types, strict=False):
            pointer = f"(global const {element} *){name}s"
            load = f"vload{width}(i, {pointer})" if width else f"({pointer})[i]"
            lines.append(f"const {element}{width} {name} = {load};")
        value, out = f"({case.result}{width})({case.expression})", f"(global {case.result} *)out"
        lines.append(f"vstore{width}({value}, i, {out});" if width else f"({out})[i] = {value};")
        branches.append("\n    ".join([*lines, "} break;"]))
    body = "\n".join(branches)
    return f"""{"#pragma OPENCL EXTENSION cl_khr_fp64 : enable" * ("double" in body)}
kernel void sweep(global char *out, global char *xs, global char *ys, global char *zs, Params p)
{{
ushort16 bits;
private half *halves = (private half *)&bits;
switch (p.which) {{
{body}
}}
}}"""


def run(case, source, number):
    arrays = [xp.asarray(each) for each in case.operands]
    out = xp.asarray(np.full(COUNT, 77, DTYPES[case.result]))
    named = dict(zip(("out", "xs", "ys", "zs"), (out, *arrays, *arrays[:1] * 2), strict=False))
    params = {"which": number, "count": COUNT // int(case.width or 1)}
    device = out.device
    options = {"groups": 1, "group_size": 1, "arrays": list(named), "params": params, "reach": 1}
    running.run(device, launch(device._traits, source, "sweep", **options), named)
    return np.asarray(out)


def wrong_lanes(case, found, keeps_subnormals):
    expected = case.expected.astype(found.dtype)
    right = found == expected
    if found.dtype.kind == "f":
        step = np.spacing(np.minimum(abs(expected), np.nextafter(np.finfo(found.dtype).max, 0)))
        right |= abs(found - case.expected) <= case.ulps * step
        if not re.search(r"max|min|clamp", case.expression):
            right &= (np.signbit(found) == np.signbit(expected)) | (expected != 0)
        right |= np.isnan(found) & np.isnan(expected)
    for values in () if keeps_subnormals else (expected, *case.operands):
        if values.dtype == np.float32:
            right |= (values != 0) & (abs(values) < np.finfo(np.float32).tiny)
    return np.flatnonzero(~right & case.relied_on)


def give_up(case):
    print(f"{case.label} has not returned after {SECONDS_TO_A_HANG} s", flush=True)
    os._exit(1)


def sweep(elements):
    """Print each call that is wrong, with an example; return how many were made, and wrong."""
    device = xp.default_device()
    known = [each for each in DTYPES if each != "double" or device._traits.has_float64]
    known_faults = KNOWN_FAULTS.get(device._cl_device.platform.name, "^$")
    calls = faults = 0
    for element in elements or known:
        cases = [
            case
            for width in prototypes._WIDTHS
            for case in (*function_cases(element, width), *conversion_cases(element, width, known))
        ]
        for number, case in enumerate(cases):
            if number % CASES_PER_PROGRAM == 0:
                source = source_of(cases[number : number + CASES_PER_PROGRAM])
            watchdog = threading.Timer(SECONDS_TO_A_HANG, give_up, [case])
            watchdog.daemon = True
            watchdog.start()
            found = run(case, source, number % CASES_PER_PROGRAM)
            watchdog.cancel()
            wrong = wrong_lanes(case, found, device.has_subnormals)
            if wrong.size and re.search(known_faults, case.label):
                continue
            calls += 1
            faults += bool(wrong.size)
            for at in wrong[:1]:
                given = ", ".join(str(each[at]) for each in case.operands)
                print(
                    f"{case.label} is wrong in {wrong.size} of {COUNT} lanes: "
                    f"({given}) gives {found[at]!s}, not {case.expected[at]!s}",
                    flush=True,
                )
    return calls, faults


def main(elements):
    with np.errstate(all="ignore"):
        calls, faults = sweep(elements)
    print(f"{faults} of {calls} built-ins are wrong on {xp.default_device().driver}")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(sys.argv[1:])
