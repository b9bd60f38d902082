"""Declarations of the OpenCL built-in functions that one program uses.

Nine tenths of a PoCL build go into parsing its header of every built-in. Programs skip that header
and declare only the names that appear in their source, so kernels must spell built-ins out in full
and never paste their names together in a macro.

So on PoCL a kernel can call only what is listed here, which is what tests/builtin_sweep.py checks.
"""

import itertools
import re
from collections.abc import Iterator

SKIP_HEADER_OPTION = "-D_OPENCL_H_"

_SIZES = {"char": 1, "short": 2, "int": 4, "long": 8, "float": 4, "double": 8}
_SIGNED_OF_SIZE = {1: "char", 2: "short", 4: "int", 8: "long"}
_SIGNED = tuple(_SIGNED_OF_SIZE.values())
_INTEGERS = (*_SIGNED, *(f"u{name}" for name in _SIGNED))
_REALS = ("float", "double")

# In a signature, T is the element type at some width, U and M the unsigned and signed integer of
# its size, I an int of its width, and B the result of a test on it.
_FAMILIES: list[tuple[tuple[str, ...], str, str]] = [
    (
        _REALS,
        "T @(T)",
        (
            "acos acosh asin asinh atan atanh cbrt ceil cos cosh exp exp2 expm1 fabs floor log "
            "log2 log10 log1p rint sin sinh sqrt tan tanh trunc"
        ),
    ),
    (_REALS, "T @(T, T)", "atan2 copysign fmax fmin fmod hypot nextafter pow"),
    (_REALS, "T @(T, T, T)", "fma"),
    (_REALS, "T @(T, I)", "ldexp"),
    (_REALS, "I @(T)", "ilogb"),
    (_REALS, "B @(T)", "isfinite isinf isnan"),
    (_INTEGERS, "U @(T)", "abs"),
    (_INTEGERS, "T @(T)", "clz popcount"),
    (_INTEGERS, "T @(T, T)", "add_sat mul_hi"),
    (_SIGNED, "int @(T)", "all any"),
    (_INTEGERS + _REALS, "T @(T, T)", "max min"),
    (_INTEGERS + _REALS, "T @(T, T, T)", "clamp"),
    (_INTEGERS + _REALS, "T @(T, T, M); T @(T, T, U)", "select"),
]
_WIDTHS = ("", "2", "4", "8", "16")
# With AVX-512, these mix up their lanes, and fmod may never return.
_FAULTY = set(itertools.product(("fmod", "pow"), ("double8", "double16")))
_GENERIC = {
    name: (elements, signature)
    for elements, signature, names in _FAMILIES
    for name in names.split()
}
_FIXED = {
    "barrier": "void __attribute__((convergent)) @(cl_mem_fence_flags)",
    "mem_fence": "void @(cl_mem_fence_flags)",
    **{
        f"get_{name}": "size_t __attribute__((const)) @(uint)"
        for name in ("global_id", "global_size", "group_id", "local_id", "local_size", "num_groups")
    },
    "atomic_cmpxchg": "uint @(volatile global uint *, uint, uint)",
    **{
        f"atomic_{name}": "; ".join(
            f"{element} @(volatile {space} {element} *{'' if name == 'inc' else f', {element}'})"
            for element in ("int", "uint")
            for space in ("global", "local")
        )
        for name in ("add", "and", "inc", "max", "min", "or", "xchg")
    },
}

_WORD = re.compile(r"[a-z]\w+")
_TYPE = re.compile(r"(?:as_|convert_)?(u?(?:char|short|int|long)|float|double)(\d*)")
_TRANSFER = re.compile(r"v(load|store)(_half)?(\d*)")
_PLACEHOLDER = re.compile(r"\b[TUMIB]\b")


def declare_builtins(source: str) -> str:
    """Return declarations of the built-ins that `source` names, for the types that it can form."""
    words = set(_WORD.findall(source))
    types = [match for word in words if (match := _TYPE.fullmatch(word))]
    widths = sorted({"", *(match[2] for match in types if match[2] in _WIDTHS)})
    elements = sorted({*_SIGNED, "uint", "ulong", *(match[1] for match in types)})
    return "".join(
        f"__attribute__((overloadable)) {signature.replace('@', name)};\n"
        for name in sorted(words)
        for signatures in _signatures(name, elements, widths)
        for signature in signatures.split("; ")
    )


def _signatures(name: str, elements: list[str], widths: list[str]) -> Iterator[str]:
    if name in _FIXED:
        yield _FIXED[name]
    elif name in _GENERIC:
        accepted, signature = _GENERIC[name]
        for element, width in itertools.product(elements, widths):
            if element in accepted and (name, element + width) not in _FAULTY:
                yield _specialise(signature, element, width)
    elif name.startswith("convert_") and (match := _TYPE.fullmatch(name)):
        yield from (f"{match[1]}{match[2]} @({element}{match[2]})" for element in elements)
    elif match := _TRANSFER.fullmatch(name):
        yield from _transfer_signatures(match[1] == "load", bool(match[2]), match[3], elements)


def _transfer_signatures(loads: bool, half: bool, width: str, elements: list[str]) -> Iterator[str]:
    if half:
        elements = [name for name in elements if name == "float" or (name in _REALS and not loads)]
    for space in ("global", "local", "private"):
        for element in elements:
            pointer = f"{space} {'half' if half else element} *"
            if loads:
                yield f"{element}{width} @(size_t, const {pointer})"
            else:
                yield f"void @({element}{width}, size_t, {pointer})"


def _specialise(signature: str, element: str, width: str) -> str:
    mask = _SIGNED_OF_SIZE[_SIZES[element.removeprefix("u")]] + width
    types = {
        "T": element + width,
        "U": "u" + mask,
        "M": mask,
        "I": "int" + width,
        "B": mask if width else "int",
    }
    return _PLACEHOLDER.sub(lambda match: types[match[0]], signature)
