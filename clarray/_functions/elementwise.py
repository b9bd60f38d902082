"""Functions of each element, with broadcasting."""

from typing import TypeAlias

from clarray._array import CLArray
from clarray._kernels import scalar_ops
from clarray._ops.elementwise import elementwise

Operand: TypeAlias = CLArray | complex


def abs(x: CLArray, /) -> CLArray:
    """Return the absolute value of each element."""
    return elementwise(CLArray, scalar_ops.ABS, x)


def add(x1: Operand, x2: Operand, /) -> CLArray:
    """Add element by element."""
    return elementwise(CLArray, scalar_ops.ADD, x1, x2)


def divide(x1: Operand, x2: Operand, /) -> CLArray:
    """Divide element by element; integers give floats."""
    return elementwise(CLArray, scalar_ops.DIVIDE, x1, x2)


def exp(x: CLArray, /) -> CLArray:
    """Raise e to the power of each element."""
    return elementwise(CLArray, scalar_ops.EXP, x)


def log(x: CLArray, /) -> CLArray:
    """Return the natural logarithm of each element."""
    return elementwise(CLArray, scalar_ops.LOG, x)


def maximum(x1: Operand, x2: Operand, /) -> CLArray:
    """Return the larger of each pair of elements, or NaN if either is NaN."""
    return elementwise(CLArray, scalar_ops.MAXIMUM, x1, x2)


def minimum(x1: Operand, x2: Operand, /) -> CLArray:
    """Return the smaller of each pair of elements, or NaN if either is NaN."""
    return elementwise(CLArray, scalar_ops.MINIMUM, x1, x2)


def multiply(x1: Operand, x2: Operand, /) -> CLArray:
    """Multiply element by element."""
    return elementwise(CLArray, scalar_ops.MULTIPLY, x1, x2)


def negative(x: CLArray, /) -> CLArray:
    """Negate each element."""
    return elementwise(CLArray, scalar_ops.NEGATIVE, x)


def sqrt(x: CLArray, /) -> CLArray:
    """Return the square root of each element."""
    return elementwise(CLArray, scalar_ops.SQRT, x)


def subtract(x1: Operand, x2: Operand, /) -> CLArray:
    """Subtract element by element."""
    return elementwise(CLArray, scalar_ops.SUBTRACT, x1, x2)
