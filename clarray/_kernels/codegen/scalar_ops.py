"""The table of scalar operations behind elementwise kernels, reductions and epilogues.

An operation gives one C expression for each kind of dtype that it is defined on. The expression
must hold for scalars and vectors alike. It may call the functions in `scalar/`, and use the type
names that `templates.type_words` lists.
"""

import functools
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from clarray._kernels.codegen import templates
from clarray._types.dtypes import DType
from clarray._types.quantized import unsupported
from clarray._types.records import record_of


@dataclass(frozen=True, eq=False)
class ScalarOp:
    """What is done to one element of each operand."""

    name: str
    parameters: tuple[str, ...]
    # The NumPy function whose choice of dtypes this one follows; None promotes the operands.
    like: np.ufunc | None = None
    # For every kind of dtype that has no expression of its own.
    generic: str | None = None
    boolean: str | None = None
    integer: str | None = None
    # For unsigned integers, where `integer` does not serve.
    unsigned: str | None = None
    real: str | None = None
    # For a 16-bit float, held as float32, where `real` does not serve. {dtype} is its name.
    half: str | None = None
    complex: str | None = None
    # The operands' dtype; bool, from a C test; the dtype of their real part; or an integer
    # dtype that a value of the operands' dtype is converted to.
    result: Literal["same", "bool", "part", "int32", "uint8"] = "same"
    # How many operands, from the first, are converted to bool and not promoted.
    conditions: int = 0

    def expression(self, dtype: DType) -> str | None:
        """Return the C expression for operands of `dtype`, if there is one."""
        record = record_of(dtype)
        if record.is_quantized:
            raise unsupported(self.name, dtype)
        if record.is_narrow_float and self.half:
            return self.half.format(dtype=dtype.name)
        by_kind = {
            "bool": self.boolean,
            "signed": self.integer,
            "unsigned": self.unsigned or self.integer,
            "float": self.real,
            "complex": self.complex,
        }
        return by_kind[record.kind] or self.generic


X = ("x",)
XY = ("x", "y")

COPY = ScalarOp("copy", X, generic="x")
WHERE = ScalarOp(
    "where",
    ("condition", "x", "y"),
    generic="convert_MASK(condition) != (MASK)0 ? x : y",
    conditions=1,
)

ADD = ScalarOp("add", XY, np.add, generic="x + y", boolean="x | y", integer="wrapping_add(x, y)")
SUBTRACT = ScalarOp("subtract", XY, np.subtract, generic="x - y", integer="wrapping_subtract(x, y)")
MULTIPLY = ScalarOp(
    "multiply",
    XY,
    np.multiply,
    boolean="x & y",
    integer="wrapping_multiply(x, y)",
    real="x * y",
    complex="complex_multiply(x, y)",
)
MULTIPLY_ADD = ScalarOp(
    "multiply_add",
    ("x", "y", "z"),
    boolean="(x & y) | z",
    integer="wrapping_add(wrapping_multiply(x, y), z)",
    real="x * y + z",
    complex="complex_multiply(x, y) + z",
)
# The step of a sum of products, which rounds once where the device can.
ACCUMULATE = replace(
    MULTIPLY_ADD,
    name="accumulate",
    real="real_accumulate(x, y, z)",
    complex="complex_accumulate(x, y, z)",
)
DIVIDE = ScalarOp("divide", XY, np.divide, real="DIVIDED(x, y)", complex="complex_divide(x, y)")
FLOOR_DIVIDE = ScalarOp(
    "floor_divide",
    XY,
    np.floor_divide,
    integer="signed_floor_divide(x, y)",
    unsigned="unsigned_divide(x, y)",
    real="real_floor_divide(x, y)",
)
REMAINDER = ScalarOp(
    "remainder",
    XY,
    np.remainder,
    integer="signed_remainder(x, y)",
    unsigned="unsigned_remainder(x, y)",
    real="real_remainder(x, y)",
)
POW = ScalarOp(
    "pow",
    XY,
    np.power,
    integer="integer_power(x, y)",
    real="real_power(x, y)",
    complex="complex_power(x, y)",
)
POSITIVE = ScalarOp("positive", X, np.positive, generic="x")
NEGATIVE = ScalarOp("negative", X, np.negative, generic="-x", integer="wrapping_subtract((T)0, x)")
ABS = ScalarOp(
    "abs",
    X,
    np.absolute,
    generic="x",
    integer="x < (T)0 ? wrapping_subtract((T)0, x) : x",
    unsigned="x",
    real="fabs(x)",
    complex="complex_modulus(x)",
    result="part",
)
MAXIMUM = ScalarOp(
    "maximum",
    XY,
    np.maximum,
    boolean="x | y",
    integer="x > y ? x : y",
    real="(x > y) | (x != x) ? x : y",
    complex="complex_maximum(x, y)",
)
MINIMUM = ScalarOp(
    "minimum",
    XY,
    np.minimum,
    boolean="x & y",
    integer="x < y ? x : y",
    real="(x < y) | (x != x) ? x : y",
    complex="complex_minimum(x, y)",
)
CLIP = ScalarOp(
    "clip",
    ("x", "low", "high"),
    boolean="(x | low) & high",
    integer="min(max(x, low), high)",
    real="real_clip(x, low, high)",
    complex="complex_minimum(complex_maximum(x, low), high)",
)
SQUARE = ScalarOp(
    "square",
    X,
    np.square,
    integer="wrapping_multiply(x, x)",
    real="x * x",
    complex="complex_multiply(x, x)",
)
RECIPROCAL = ScalarOp(
    "reciprocal",
    X,
    np.reciprocal,
    integer="(x == (T)1) | (x == (T)-1) ? x : (T)0",
    unsigned="x == (T)1 ? x : (T)0",
    real="DIVIDED((T)1.0, x)",
    complex="complex_divide((T)(1.0, 0.0), x)",
)
SIGN = ScalarOp(
    "sign",
    X,
    np.sign,
    integer="clamp(x, (T)-1, (T)1)",
    unsigned="min(x, (T)1)",
    real="x == 0.0 ? (T)0.0 : x != x ? x : copysign((T)1.0, x)",
    complex="complex_sign(x)",
)
CONJ = ScalarOp("conj", X, np.conjugate, generic="x", complex="(T)(x.x, -x.y)")
COPYSIGN = ScalarOp("copysign", XY, np.copysign, real="copysign(x, y)")
NEXTAFTER = ScalarOp(
    "nextafter", XY, np.nextafter, real="real_nextafter(x, y)", half="next_{dtype}(x, y)"
)

CEIL = ScalarOp("ceil", X, boolean="x", integer="x", real="ceil(x)")
FLOOR = ScalarOp("floor", X, boolean="x", integer="x", real="floor(x)")
TRUNC = ScalarOp("trunc", X, boolean="x", integer="x", real="trunc(x)")
ROUND = ScalarOp("round", X, boolean="x", integer="x", generic="rint(x)")
# To multiples of 1 / y and of y, with NumPy's roundings on the way.
ROUND_FRACTION = ScalarOp(
    "round_fraction",
    XY,
    real="DIVIDED(rint(x * y), y)",
    half="DIVIDED(rint(round_to_{dtype}(x * y)), y)",
    complex="DIVIDED(rint(x * y.x), y.xx)",
)
ROUND_WHOLE = ScalarOp(
    "round_whole",
    XY,
    real="rint(DIVIDED(x, y)) * y",
    half="rint(round_to_{dtype}(DIVIDED(x, y))) * y",
    complex="rint(DIVIDED(x, y.xx)) * y.x",
)

SQRT = ScalarOp("sqrt", X, np.sqrt, real="sqrt(x)", complex="complex_sqrt(x)")
EXP = ScalarOp("exp", X, np.exp, real="real_exp(x)", complex="complex_exp(x)")
EXPM1 = ScalarOp("expm1", X, np.expm1, real="expm1(x)", complex="complex_expm1(x)")
LOG = ScalarOp("log", X, np.log, real="real_log(x)", complex="complex_log(x)")
LOG1P = ScalarOp("log1p", X, np.log1p, real="real_log1p(x)", complex="complex_log1p(x)")
LOG2 = ScalarOp("log2", X, np.log2, real="log2(x)", complex="complex_log(x) / 0.6931471805599453")
LOG10 = ScalarOp(
    "log10", X, np.log10, real="log10(x)", complex="complex_log(x) / 2.302585092994046"
)
HYPOT = ScalarOp("hypot", XY, np.hypot, real="hypot(x, y)")
LOGADDEXP = ScalarOp("logaddexp", XY, np.logaddexp, real="real_logaddexp(x, y)")

# Swapping the parts of argument and result turns an odd function into its hyperbolic twin.
SIN = ScalarOp("sin", X, np.sin, real="real_sin(x)", complex="complex_sinh(x.yx).yx")
COS = ScalarOp("cos", X, np.cos, real="real_cos(x)", complex="complex_cosh((T)(-x.y, x.x))")
TAN = ScalarOp("tan", X, np.tan, real="real_tan(x)", complex="complex_tanh(x.yx).yx")
ASIN = ScalarOp("asin", X, np.arcsin, real="asin(x)", complex="complex_asin(x)")
ACOS = ScalarOp("acos", X, np.arccos, real="acos(x)", complex="complex_acos(x)")
ATAN = ScalarOp("atan", X, np.arctan, real="atan(x)", complex="complex_atanh(x.yx).yx")
SINH = ScalarOp("sinh", X, np.sinh, real="sinh(x)", complex="complex_sinh(x)")
COSH = ScalarOp("cosh", X, np.cosh, real="cosh(x)", complex="complex_cosh(x)")
TANH = ScalarOp("tanh", X, np.tanh, real="tanh(x)", complex="complex_tanh(x)")
ASINH = ScalarOp("asinh", X, np.arcsinh, real="asinh(x)", complex="complex_asin(x.yx).yx")
ACOSH = ScalarOp("acosh", X, np.arccosh, real="acosh(x)", complex="complex_acosh(x)")
ATANH = ScalarOp("atanh", X, np.arctanh, real="atanh(x)", complex="complex_atanh(x)")
ATAN2 = ScalarOp("atan2", XY, np.arctan2, real="atan2(x, y)")

ISNAN = ScalarOp("isnan", X, np.isnan, "x != x", complex="any(x != x)", result="bool")
ISINF = ScalarOp(
    "isinf", X, np.isinf, "x != x", real="isinf(x)", complex="any(isinf(x))", result="bool"
)
ISFINITE = ScalarOp(
    "isfinite",
    X,
    np.isfinite,
    "x == x",
    real="isfinite(x)",
    complex="all(isfinite(x))",
    result="bool",
)
SIGNBIT = ScalarOp("signbit", X, np.signbit, real="as_MASK(x) < (MASK)0", result="bool")

EQUAL = ScalarOp("equal", XY, np.equal, "x == y", complex="all(x == y)", result="bool")
NOT_EQUAL = ScalarOp("not_equal", XY, np.not_equal, "x != y", complex="any(x != y)", result="bool")
LESS = ScalarOp("less", XY, np.less, "x < y", complex="complex_less(x, y)", result="bool")
LESS_EQUAL = ScalarOp(
    "less_equal", XY, np.less_equal, "x <= y", complex="complex_less_equal(x, y)", result="bool"
)
GREATER = ScalarOp("greater", XY, np.greater, "x > y", complex="complex_less(y, x)", result="bool")
GREATER_EQUAL = ScalarOp(
    "greater_equal",
    XY,
    np.greater_equal,
    "x >= y",
    complex="complex_less_equal(y, x)",
    result="bool",
)
COMPARISONS = (EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL)

BITWISE_AND = ScalarOp("bitwise_and", XY, np.bitwise_and, "x & y")
BITWISE_OR = ScalarOp("bitwise_or", XY, np.bitwise_or, "x | y")
BITWISE_XOR = ScalarOp("bitwise_xor", XY, np.bitwise_xor, "x ^ y")
BITWISE_INVERT = ScalarOp("bitwise_invert", X, np.invert, boolean="x ^ (T)1", integer="~x")
BITWISE_LEFT_SHIFT = ScalarOp("bitwise_left_shift", XY, np.left_shift, integer="shift_left(x, y)")
BITWISE_RIGHT_SHIFT = ScalarOp(
    "bitwise_right_shift", XY, np.right_shift, integer="shift_right(x, y)"
)

LOGICAL_AND = ScalarOp("logical_and", XY, boolean="x & y", conditions=2)
LOGICAL_OR = ScalarOp("logical_or", XY, boolean="x | y", conditions=2)
LOGICAL_XOR = ScalarOp("logical_xor", XY, boolean="x ^ y", conditions=2)
LOGICAL_NOT = ScalarOp("logical_not", X, boolean="x ^ (T)1", conditions=1)

# On real values these are an instruction or two, and so quicker than the loop around them.
BRIEF = frozenset(
    {COPY, WHERE, ADD, SUBTRACT, MULTIPLY, MULTIPLY_ADD, DIVIDE, POSITIVE, NEGATIVE, ABS, SQUARE}
    | {MAXIMUM, MINIMUM, CLIP, ISNAN, ISINF, ISFINITE, *COMPARISONS}
    | {BITWISE_AND, BITWISE_OR, BITWISE_XOR, BITWISE_INVERT}
    | {LOGICAL_AND, LOGICAL_OR, LOGICAL_XOR, LOGICAL_NOT}
)


def depends_on_lanes(op: ScalarOp, dtype: DType) -> bool:
    """Tell whether a driver may give `op` other bits at another vector width, or in other company.

    It may if operands of `dtype` reach one of its transcendental built-ins. Complex values always
    have one lane. Exponentials, logarithms, powers and float32's sines do not count: a CPU with
    fused multiply-adds runs our own, and a GPU computes each lane apart. `tests/lane_sweep.py`
    checks a driver.
    """
    return record_of(dtype).is_float and _reaches_builtin(op.expression(dtype) or "", dtype)


@functools.cache
def _reaches_builtin(code: str, dtype: DType) -> bool:
    library = templates.library(dtype)
    own = {"real_exp", "real_log", "real_pow", *(("real_sin", "real_cos") * (dtype.itemsize < 8))}
    called = set(templates.CALL.findall(code)) - own
    bodies = (library[name].split("\n{", 1)[1] for name in called if name in library)
    return bool(called & templates.TRANSCENDENTALS) or any(
        _reaches_builtin(body, dtype) for body in bodies
    )
