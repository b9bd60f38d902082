"""The dtypes and the side operands of matrix products and convolutions that involve codes."""

import math
from typing import Any

from clarray import _dtypes as dtypes
from clarray._dtypes import FLOAT32, INT32, INT64, DType
from clarray._kernels.expression import Expression
from clarray._kernels.products import quantized_products
from clarray._kernels.products.quantized_products import Terms
from clarray._kernels.quantized import Scalars
from clarray._ops import copying, elementwise
from clarray._ops.base import Array
from clarray._ops.promotion import floating, on_device
from clarray._quantized import Asymmetric, FixedPoint, QuantizedDType, is_family


def involves_codes(*kinds: Any) -> bool:
    """Tell whether any of the arrays and dtypes is quantized."""
    return any(
        isinstance(kind.dtype, QuantizedDType)
        if isinstance(kind, Array)
        else isinstance(kind, QuantizedDType) or is_family(kind)
        for kind in kinds
        if kind is not None
    )


def default_result(function: str, *operands: Array) -> DType:
    """Return the dtype of a product when none is asked for."""
    common = dtypes.common_dtype(function, *(operand.dtype for operand in operands))
    return FLOAT32 if isinstance(common, Asymmetric) else on_device(common, operands[0]._device)


def make_terms(
    function: str,
    a: Array,
    b: Array,
    depth: int,
    result: DType,
    vectors: dict[str, Any],
    c: Array | None = None,
    **fields: Any,
) -> Terms:
    """Check the dtypes. `vectors` may have `bias` and `channel_scales`; `fields` go to Terms."""
    operands = [a, b] if c is None else [a, b, c]
    real = floating(default_result(function, *operands), a._device)
    if result.kind not in "fq":
        raise TypeError(f"{function}: a quantized product cannot be stored as {result}")
    for dtype in (real, *(vector.dtype for vector in vectors.values())):
        if dtype.kind == "c":
            raise TypeError(f"{function}: quantized dtypes are real, and do not mix with {dtype}")
    for name in fields.keys() & {"alpha", "beta"}:
        if isinstance(fields[name], complex) or not math.isfinite(fields[name]):
            raise ValueError(
                f"{function}: with quantized dtypes, {name} must be a finite real number, "
                f"not {fields[name]!r}"
            )
    return Terms(
        a.dtype,
        b.dtype,
        depth,
        result,
        dtypes.common_dtype(function, real, floating(result, a._device), FLOAT32),
        c=None if c is None else c.dtype,
        has_bias="bias" in vectors,
        has_channel_scales="channel_scales" in vectors,
        **fields,
    )


def prepare_vectors(function: str, terms: Terms, vectors: dict[str, Any]) -> dict[str, Any]:
    """Return `bias` and `channel_scales`, where given, in the forms that the epilogue reads."""
    prepared = {}
    for name, vector in vectors.items():
        scalars = Scalars()
        if name == "bias" and terms.is_exact:
            prepared[name] = _bias_steps(function, terms, vectors)
        elif name == "channel_scales" and terms.rescales:
            pairs = quantized_products.channel_pairs(scalars, terms)
            prepared[name] = _of_bits("channel multipliers", pairs, INT64, scalars, {name: vector})
        else:
            prepared[name] = copying.cast(vector, terms.real)
    return prepared


def _bias_steps(function: str, terms: Terms, vectors: dict[str, Any]) -> Array:
    bias = vectors["bias"]
    if bias.dtype == INT32:
        return bias
    if bias.dtype.kind not in "fq":
        raise TypeError(
            f"{function}: the bias of quantized operands must be int32 codes, whose scale is the "
            f"product of theirs, or real values, not {bias.dtype}"
        )
    if isinstance(terms.result, FixedPoint) and terms.a == terms.b == terms.result:
        bias = copying.cast(bias, terms.result)
    scalars = Scalars()
    steps = quantized_products.bias_steps(scalars, terms)
    return _of_bits("bias codes", steps, INT32, scalars, {**vectors, "bias": bias})


def _of_bits(
    label: str, expression: Expression, dtype: DType, scalars: Scalars, vectors: dict[str, Any]
) -> Array:
    """Evaluate an expression of the bits that the `vectors` have as float32."""
    bits = {name: copying.cast(vector, FLOAT32)._as(INT32) for name, vector in vectors.items()}
    first = next(iter(bits.values()))
    out = copying.empty(type(first), first.shape, dtype, first._device)
    elementwise.evaluate(label, expression, out, **bits, **scalars)
    return out
