"""Trees of scalar operations: what a kernel computes from its loads, or before its stores."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from clarray._kernels.codegen.scalar_ops import BRIEF, ScalarOp
from clarray._types import dtypes
from clarray._types.dtypes import DType

_MOST_BRIEF_OPERATIONS = 8
_MOST_SURVEYS = 4096


class Expression(NamedTuple):
    """An operation, or without one a cast (one operand), a variable (a name) or a constant."""

    dtype: DType
    op: ScalarOp | None = None
    operands: tuple["Expression", ...] = ()
    name: str = ""
    value: float = 0
    # Named values to compute first, in order, for this node and for each other to use as variables.
    steps: tuple[tuple[str, "Expression"], ...] = ()

    def nodes(self) -> Iterator["Expression"]:
        """Yield this node and all below it."""
        yield self
        for operand in (*(value for _, value in self.steps), *self.operands):
            yield from operand.nodes()

    def variables(self) -> dict[str, DType]:
        """Return the dtype of each variable, by name; steps are not among them."""
        return _survey(self).variables.copy()

    def dtypes(self) -> frozenset[DType]:
        """Return every dtype that occurs."""
        return _survey(self).dtypes

    def is_brief(self) -> bool:
        """Tell whether it takes only a few instructions, so that a second copy builds quickly."""
        survey = _survey(self)
        return survey.is_plain and survey.operations <= _MOST_BRIEF_OPERATIONS

    def is_plain(self) -> bool:
        """Tell whether each of its operations takes only an instruction or two."""
        return _survey(self).is_plain


class _Survey(NamedTuple):
    variables: dict[str, DType]
    dtypes: frozenset[DType]
    operations: int
    is_plain: bool


@functools.lru_cache(maxsize=_MOST_SURVEYS)
def _survey(expression: Expression) -> _Survey:
    nodes = list(expression.nodes())
    bound = {"", *(name for node in nodes for name, _ in node.steps)}
    operations = [node.op for node in nodes if node.op is not None]
    return _Survey(
        {node.name: node.dtype for node in nodes if node.name not in bound},
        frozenset(node.dtype for node in nodes),
        len(operations),
        BRIEF.issuperset(operations),
    )


def variable(name: str, dtype: DType) -> Expression:
    """Stand for the current element of the array `name`, or for the scalar argument `name`."""
    return Expression(dtype, name=name)


def constant(value: float, dtype: DType) -> Expression:
    """Compile a real number in. Values that come from users are variables, which cost no build."""
    return Expression(dtype, value=value)


def cast(operand: Expression, dtype: DType) -> Expression:
    """Convert as `astype` does, but float16 keeps float32's precision until it is stored."""
    return operand if operand.dtype == dtype else Expression(dtype, operands=(operand,))


def apply(op: ScalarOp, *operands: Expression) -> Expression:
    """Apply `op`. Its conditions are bools, and its other operands share a dtype."""
    dtype = operands[-1].dtype
    if op.result in ("int32", "uint8"):
        return cast(Expression(dtype, op, operands), dtypes.to_dtype(op.name, op.result))
    results = {"same": dtype, "bool": dtypes.BOOL, "part": dtypes.part_dtype(dtype)}
    return Expression(results[op.result], op, operands)
