"""One record for each dtype, which is all that the rest of the package knows of it.

Code asks `record_of(dtype)` a named question. NumPy's letters would not do: it calls every dtype
from outside "V", whatever that holds.
"""

import functools
import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from clarray._types.quantized import FAMILIES

_DType: TypeAlias = np.dtype[Any]
Kind: TypeAlias = Literal["bool", "signed", "unsigned", "float", "complex", "quantized", "other"]

_KINDS_OF_NUMPY: dict[str, Kind] = {
    "b": "bool",
    "i": "signed",
    "u": "unsigned",
    "f": "float",
    "c": "complex",
}


class Conversion(NamedTuple):
    """How kernels load and store, as generic C that may call the functions of `scalar/`."""

    # The value of the element at `at`, and the element to store for `value`.
    load: str = "*at"
    store: str = "value"
    # The values of a vector of stored `bits`, whose type is BLOCK, and the bits of `values`.
    widen: str = "bits"
    narrow: str = "values"
    # Whether OpenCL's `vload_half` and `vstore_half` do all four instead.
    by_half_builtins: bool = False


@dataclass(eq=False, repr=False)
class Record:
    """The facts about a dtype, or about a family of quantized ones."""

    kind: Kind
    # What kernels see in memory: the codes of a quantized dtype, and otherwise the dtype itself.
    storage: _DType
    # What arithmetic is done in, and what the products of matrices are summed in.
    compute: _DType
    accumulator: _DType
    # The dtype of a `sum` or a `prod`, and that of the real part.
    sum: _DType
    part: _DType
    # What takes its place in NumPy's rules of promotion and casting.
    promotes_as: _DType
    # The values that no other is below or above; for a complex dtype, those of its parts.
    lowest: float
    highest: float
    # OpenCL C's types for a value, or for each part of it, and for the same in memory.
    c_type: str
    c_stored: str
    conversion: Conversion = field(default_factory=Conversion)
    # What stands in for it on a device without float64, if anything has to.
    single_precision: _DType | None = None
    # PTX's name for it as a factor on tensor cores, if they take it.
    tensor_type: str = ""
    # The function that gives the limits of a floating-point dtype.
    finfo: Any = np.finfo

    is_bool: bool = field(init=False)
    is_signed_integer: bool = field(init=False)
    is_unsigned_integer: bool = field(init=False)
    is_integer: bool = field(init=False)
    # An integer or a bool.
    is_whole: bool = field(init=False)
    # Real floating point.
    is_float: bool = field(init=False)
    is_complex: bool = field(init=False)
    # Real or complex floating point, which can be infinite or NaN.
    is_inexact: bool = field(init=False)
    # An integer or inexact, which the standard calls numeric.
    is_numeric: bool = field(init=False)
    is_quantized: bool = field(init=False)
    # A float, or quantized.
    has_fractions: bool = field(init=False)
    # A bool, an integer or a float.
    is_plain_real: bool = field(init=False)
    # No number at all: text, objects, dates and the like, which stay on the host.
    is_foreign: bool = field(init=False)
    # A float that is only stored, and computed in a wider one.
    is_narrow_float: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_bool = self.kind == "bool"
        self.is_signed_integer = self.kind == "signed"
        self.is_unsigned_integer = self.kind == "unsigned"
        self.is_integer = self.is_signed_integer or self.is_unsigned_integer
        self.is_whole = self.is_integer or self.is_bool
        self.is_float = self.kind == "float"
        self.is_complex = self.kind == "complex"
        self.is_inexact = self.is_float or self.is_complex
        self.is_numeric = self.is_integer or self.is_inexact
        self.is_quantized = self.kind == "quantized"
        self.has_fractions = self.is_float or self.is_quantized
        self.is_plain_real = self.is_whole or self.is_float
        self.is_foreign = self.kind == "other"
        self.is_narrow_float = self.is_float and self.compute != self.storage


def _record(kind: Kind, name: Any, c_type: str, **facts: Any) -> Record:
    """Return the record of a dtype that is all its own dtypes, but for those among `facts`."""
    dtype = np.dtype(name)
    usual: dict[str, Any] = {"lowest": -math.inf, "highest": math.inf, "c_stored": c_type}
    usual |= dict.fromkeys(("compute", "accumulator", "sum", "part", "promotes_as"), dtype)
    return Record(kind, dtype, c_type=c_type, **(usual | facts))


def _bool() -> Record:
    # A view or shared memory can put any byte in a bool, and all but 0 are true.
    conversion = Conversion(load="*at != 0", widen="LESSER(bits, (BLOCK)1)")
    counts = {"accumulator": np.dtype("uint32"), "sum": np.dtype("int64")}
    return _record("bool", "bool", "uchar", lowest=0, highest=1, conversion=conversion, **counts)


def _integer(name: str, c_type: str, **facts: Any) -> Record:
    limits = np.iinfo(name)
    return _record(
        "signed" if limits.min else "unsigned",
        name,
        c_type,
        lowest=limits.min,
        highest=limits.max,
        # Wrapping sums have the same low bits whatever their sign and width.
        accumulator=np.dtype("uint64" if limits.bits == 64 else "uint32"),
        sum=np.dtype("int64" if limits.min else "uint64"),
        **facts,
    )


def _narrow_float(name: Any, conversion: Conversion, **facts: Any) -> Record:
    """Return the record of a 16-bit float, which kernels keep as bits and compute in float32."""
    single = np.dtype("float32")
    return _record(
        "float",
        name,
        "float",
        c_stored="ushort",
        conversion=conversion,
        compute=single,
        accumulator=single,
        promotes_as=np.dtype("float16"),
        **facts,
    )


def _quantized(codes: _DType) -> Record:
    """Return the record of a quantized family. Kernels only get its codes, so it has no C type."""
    values = dict.fromkeys(("compute", "sum", "part", "promotes_as"), np.dtype("float32"))
    return _record("quantized", codes, "", accumulator=np.dtype("int32"), **values)


RECORDS = (
    _bool(),
    _integer("int8", "char", tensor_type="s8"),
    _integer("int16", "short"),
    _integer("int32", "int"),
    _integer("int64", "long"),
    _integer("uint8", "uchar", tensor_type="u8"),
    _integer("uint16", "ushort"),
    _integer("uint32", "uint"),
    _integer("uint64", "ulong"),
    _narrow_float("float16", Conversion(by_half_builtins=True), tensor_type="f16"),
    _record("float", "float32", "float"),
    _record("float", "float64", "double", single_precision=np.dtype("float32")),
    _record("complex", "complex64", "float", part=np.dtype("float32")),
    _record(
        "complex",
        "complex128",
        "double",
        part=np.dtype("float64"),
        single_precision=np.dtype("complex64"),
    ),
)

# A dtype's class stands for both byte orders, and for every scale of a quantized family.
_BY_CLASS: dict[type, Record] = {type(each.storage): each for each in RECORDS}
_BY_CLASS |= {family: _quantized(family.storage) for family in FAMILIES.values()}


@functools.cache
def bfloat16() -> Record:
    """Return the record of bfloat16. It is not among `RECORDS`, since it takes an import."""
    import ml_dtypes

    conversion = Conversion(
        load="as_float((uint)*at << 16)",
        store="(ushort)(as_uint(round_to_bfloat16(value)) >> 16)",
        widen="as_T(convert_WRAPPING(bits) << 16)",
        narrow="convert_BLOCK(as_WRAPPING(round_to_bfloat16(values)) >> 16)",
    )
    record = _narrow_float(
        ml_dtypes.bfloat16, conversion, tensor_type="bf16", finfo=ml_dtypes.finfo
    )
    return _BY_CLASS.setdefault(type(record.storage), record)


def is_bfloat16(dtype: _DType) -> bool:
    """Tell whether `dtype` is bfloat16, without importing it for any other."""
    return dtype.name == "bfloat16" and type(dtype) is type(bfloat16().storage)


def record_of(dtype: _DType) -> Record:
    """Return the record of `dtype`. One that no device holds gets its kind, and no C type."""
    try:
        return _BY_CLASS[type(dtype)]
    except KeyError:
        if is_bfloat16(dtype):
            return bfloat16()
        # NumPy has two classes for some integers, such as C's long and long long.
        native = dtype if dtype.isnative else dtype.newbyteorder("=")
        known = next((each for each in RECORDS if each.storage == native), None)
        if known is None:
            return _record(_KINDS_OF_NUMPY.get(dtype.kind, "other"), dtype, "")
        return _BY_CLASS.setdefault(type(dtype), known)
