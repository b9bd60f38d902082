"""The dtypes and the side operands of matrix products and convolutions that involve codes."""

import math
from typing import Any, Literal

from clarray._kernels.codegen.expression import Expression
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.quantized import Scalars
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._kernels.gemm import quantized_products
from clarray._kernels.gemm.quantized_products import Terms
from clarray._ops.core import copying
from clarray._ops.core.base import Array
from clarray._ops.core.promotion import floating, on_device
from clarray._ops.core.running import derived
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import FLOAT32, FLOAT64, INT32, DType
from clarray._types.layout import Layout, dense
from clarray._types.quantized import Asymmetric, QuantizedDType, is_family
from clarray._types.records import record_of


def involves_codes(*kinds: Any) -> bool:
    """Tell whether any of the arrays and dtypes is quantized."""
    for kind in kinds:
        if isinstance(kind, Array):
            if isinstance(kind._layout.dtype, QuantizedDType):
                return True
        elif kind is not None and (isinstance(kind, QuantizedDType) or is_family(kind)):
            return True
    return False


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
    if not record_of(result).has_fractions:
        raise TypeError(f"{function}: a quantized product cannot be stored as {result}")
    for dtype in (real, *(vector.dtype for vector in vectors.values())):
        if record_of(dtype).is_complex:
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
        bias=_kind_of_bias(function, a, b, vectors["bias"]) if "bias" in vectors else None,
        has_channel_scales="channel_scales" in vectors,
        on_gpu=not a._device._traits.is_cpu,
        **fields,
    )


def _kind_of_bias(function: str, a: Array, b: Array, bias: Array) -> Literal["codes", "real"]:
    are_codes = record_of(a.dtype).is_quantized and record_of(b.dtype).is_quantized
    if record_of(bias.dtype).has_fractions or not are_codes:
        return "real"
    if bias.dtype != INT32:
        raise TypeError(
            f"{function}: the bias of quantized operands must be int32 codes, whose scale is the "
            f"product of theirs, or real values, not {bias.dtype}"
        )
    return "codes"


def prepare_vectors(terms: Terms, vectors: dict[str, Any]) -> dict[str, Any]:
    """Return `bias` and `channel_scales`, where given, in the forms that the epilogue reads."""
    codes = {"bias": vectors["bias"]} if terms.bias == "codes" else {}
    reals = {name: vector for name, vector in vectors.items() if name not in codes}
    if not terms.rescales:
        return {name: copying.cast(vector, terms.real) for name, vector in reals.items()} | codes
    if "bias" in reals and terms.has_one_format:
        reals["bias"] = _fixed_point_bias(terms, reals["bias"])
    if not terms.has_pairs:
        return reals | codes
    bits = {name: copying.cast(vector, FLOAT32)._as(INT32) for name, vector in reals.items()}
    scalars = Scalars()
    pairs = quantized_products.channel_pairs(scalars, terms)
    prepared = {"channel_scales": _evaluated("channel multipliers", pairs, bits, scalars)}
    if "bias" in bits:
        scalars = Scalars()
        term = quantized_products.bias_term(scalars, terms)
        prepared["bias"] = _evaluated("bias terms", term, bits, scalars)
    return prepared | codes


def _fixed_point_bias(terms: Terms, bias: Array) -> Array:
    scalars, held = Scalars(), FLOAT64 if bias.dtype == FLOAT64 else FLOAT32
    rounded = quantized_products.fixed_point_bias(scalars, terms, bias.dtype, held)
    return _evaluated("rounded bias", rounded, {"bias": copying.cast(bias, held)}, scalars)


def _evaluated(
    label: str, expression: Expression, vectors: dict[str, Any], scalars: Scalars
) -> Array:
    first = next(iter(vectors.values()))
    out = dense(first.shape, expression.dtype)
    inputs = tuple((name, vector._layout) for name, vector in vectors.items())
    plan = _plan(first._device._traits, expression, inputs, out, label)
    result: Array = derived(plan, vectors, out, **scalars)
    return result


@cached
def _plan(
    traits: Traits, value: Expression, arrays: tuple[Any, ...], out: Layout, label: str
) -> Plan:
    used = {name: layout for name, layout in arrays if name in value.variables()}
    return plan_elementwise(traits, value, used, out, label)
