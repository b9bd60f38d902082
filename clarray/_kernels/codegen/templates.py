"""Reading kernel files, and making concrete functions from the generic ones among them."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path

from clarray._kernels.codegen import c_types
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.records import record_of

_FOLDER = Path(__file__).parents[1]
_SCALAR = Path(__file__).with_name("scalar")
_LIBRARIES = {
    "bool": "integer",
    "signed": "integer",
    "unsigned": "integer",
    "float": "real",
    "complex": "complex",
}
CALL = re.compile(r"\b(\w+)\(")
# The built-ins whose last bits OpenCL leaves to the driver.
TRANSCENDENTALS = frozenset(
    {"exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "pow", "cbrt", "hypot", "atan2"}
    | {"sin", "cos", "tan", "asin", "acos", "atan"}
    | {"sinh", "cosh", "tanh", "asinh", "acosh", "atanh"}
)
_COMMENT = re.compile(r" *//.*")
_FUNCTION = re.compile(r"^\w+ (\w+)\(.*?^}", re.MULTILINE | re.DOTALL)
_CAPITALS = re.compile(r"(?:\b|(?<=_))[A-Z]+(?:\b|(?=_[a-z]))")
_SCALAR_CONVERSION = re.compile(r"\bconvert_([a-z]+)\(")
_REAL_LITERAL = re.compile(r"(?<![\w.])\d+\.\d+(?:e[-+]?\d+)?(?![\w.])")


@functools.cache
def read(name: str) -> str:
    """Return the one kernel file called `name`, less comments that could pass for built-ins."""
    (path,) = (folder / name for folder in _folders() if (folder / name).exists())
    return _COMMENT.sub("", path.read_text(encoding="utf-8"))


@functools.cache
def _folders() -> list[Path]:
    return [_SCALAR, *(path for path in _FOLDER.iterdir() if path.is_dir())]


def library(dtype: DType) -> Mapping[str, str]:
    """Return the text of each generic function for the kind of `dtype`, by name."""
    return _functions(_LIBRARIES[record_of(dtype).kind])


@functools.cache
def _functions(kind: str) -> dict[str, str]:
    files = sorted(_SCALAR.glob(f"{kind}*.cl"))
    text = "\n".join(read(file.name) for file in files)
    return {match[1]: match[0] for match in _FUNCTION.finditer(text)}


def type_words(dtype: DType, lanes: int) -> dict[str, str]:
    """Return what each placeholder in generic code stands for.

    They also work as the end of a name, as in `convert_T` and `as_MASK`.
    """
    part = dtypes.value_dtype(dtypes.part_dtype(dtype))
    return {
        # All the lanes, and one of them.
        "T": c_types.value_type(dtype, lanes),
        "LANE": c_types.value_type(dtype),
        # At most four of the lanes.
        "PIECE": c_types.value_type(dtype, min(lanes, 4)),
        # The real part of a complex T.
        "PART": c_types.value_type(part, lanes),
        # The signed integer that selects among lanes, and the unsigned one that wraps.
        "MASK": c_types.mask_type(dtype, lanes),
        "WRAPPING": c_types.wrapping_type(dtype, lanes),
        # What ldexp takes.
        "EXPONENT": c_types.value_type(dtypes.INT32, lanes),
        "BITS": str(8 * part.itemsize),
        "WIDTH": str(lanes),
        # The built-ins that move all the lanes from and to float16.
        "LOADHALF": f"vload_half{c_types.width(lanes)}",
        "STOREHALF": f"vstore_half{c_types.width(lanes)}",
        # ANY(test) is true if the test holds in any lane.
        "ANY": "any" if lanes > 1 else "",
    }


def fill_in(text: str, words: Mapping[str, str]) -> str:
    """Replace placeholders, which are in capitals and may begin or end a lower-case name."""
    return _CAPITALS.sub(lambda match: words.get(match[0], match[0]), text)


@functools.lru_cache(maxsize=2048)
def specialise(text: str, dtype: DType, lanes: int, **more_words: str) -> str:
    """Fill in the placeholders of generic code, and give its literals the precision of `dtype`."""
    text = fill_in(text, type_words(dtype, lanes) | more_words)
    text = _SCALAR_CONVERSION.sub(r"(\1)(", text)
    return text if dtypes.needs_float64(dtype) else _REAL_LITERAL.sub(r"\g<0>f", text)
