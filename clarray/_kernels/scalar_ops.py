"""The table of scalar operations behind elementwise kernels, reductions and epilogues.

An operation gives one C expression for each kind of dtype that it is defined on. The expression
must hold for scalars and vectors alike. It may call the functions in `scalar/`, and use the type
names that `templates.type_words` lists.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from clarray._dtypes import DType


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
    complex: str | None = None
    # The operands' dtype; bool, from a C test; or the dtype of their real part.
    result: Literal["same", "bool", "part"] = "same"
    # How many operands, from the first, are converted to bool and not promoted.
    conditions: int = 0

    def expression(self, dtype: DType) -> str | None:
        """Return the C expression for operands of `dtype`, if there is one."""
        by_kind = {
            "b": self.boolean,
            "i": self.integer,
            "u": self.unsigned or self.integer,
            "f": self.real,
            "c": self.complex,
        }
        return by_kind[dtype.kind] or self.generic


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
DIVIDE = ScalarOp("divide", XY, np.divide, real="x / y", complex="complex_divide(x, y)")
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
    real="pow(x, y)",
    complex="complex_power(x, y)",
)
POSITIVE = ScalarOp("positive", X, np.positive, generic="x")
NEGATIVE = ScalarOp("negative", X, np.negative, generic="-x", integer="wrapping_subtract((T)0, x)")
ABS = ScalarOp(
    "abs",
    X,
    np.absolute,
    generic="x",
    integer="convert_T(abs(x))",
    real="fabs(x)",
    complex="hypot(x.x, x.y)",
    result="part",
)
MAXIMUM = ScalarOp(
    "maximum",
    XY,
    np.maximum,
    boolean="x | y",
    integer="x > y ? x : y",
    real="(x > y) | (x != x) ? x : y",
)
MINIMUM = ScalarOp(
    "minimum",
    XY,
    np.minimum,
    boolean="x & y",
    integer="x < y ? x : y",
    real="(x < y) | (x != x) ? x : y",
)

EXP = ScalarOp("exp", X, np.exp, real="exp(x)")
LOG = ScalarOp("log", X, np.log, real="log(x)")
SQRT = ScalarOp("sqrt", X, np.sqrt, real="sqrt(x)")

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
