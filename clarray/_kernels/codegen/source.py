"""Putting a program together: a generated prelude, then the kernel files that it specialises."""

from typing import Literal

from clarray._kernels.codegen import c_types, templates
from clarray._kernels.codegen.expression import Expression
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.records import is_bfloat16, record_of

# How an array's lanes lie: anyhow on a CPU, the same but mostly apart, anyhow on a GPU, as whole
# vectors, the same but aligned, or all on one element.
Access = Literal["any", "strided", "loose", "dense", "aligned", "repeated"]

# With fewer lanes, PoCL turns to other implementations of the transcendental built-ins.
_LEAST_BUILTIN_LANES = 4


class Source:
    """A program under construction. Pieces appear once each, in the order of their first use."""

    def __init__(self, *, contract: bool = False) -> None:
        """Start a program. Unless `contract`, `a * b + c` rounds twice, as it does in NumPy."""
        self._pieces: dict[str, None] = {}
        self.add(f"#pragma OPENCL FP_CONTRACT {'ON' if contract else 'OFF'}")
        self.include("common.h")

    def text(self) -> str:
        """Return the program, less the `Params` struct and the index types, which `launch` adds."""
        text = "\n".join(self._pieces)
        return (
            f"#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n{text}" if "double" in text else text
        )

    def add(self, text: str) -> None:
        """Append generated code."""
        self._pieces[text] = None

    def include(self, name: str) -> None:
        """Append a kernel file."""
        self.add(templates.read(name))

    def define(self, **macros: int | str) -> None:
        """Append macros."""
        for name, value in macros.items():
            self.add(f"#define {name} {value if isinstance(value, str) else int(value)}")

    def forgo_read_ahead(self) -> None:
        """Keep the arrays declared from here on from asking a CPU for the page after each load."""
        self.add("#undef READ_AHEAD\n#define READ_AHEAD(at)")

    def typedef(self, name: str, dtype: DType, lanes: int = 1) -> None:
        """Name the types `<name>_value`, `<name>_lanes` and `<name>_mask` of values of `dtype`."""
        self.add(f"typedef {c_types.value_type(dtype)} {name}_value;")
        self.add(f"typedef {c_types.value_type(dtype, lanes)} {name}_lanes;")
        self.add(f"typedef {c_types.mask_type(dtype, lanes)} {name}_mask;")

    def array(self, name: str, dtype: DType, lanes: int = 1, access: Access = "any") -> None:
        """Append the types and the load and store hooks of an array (see access.cl)."""
        record, block = record_of(dtype), c_types.stored_type(dtype, lanes)
        conversion = record.conversion
        half = conversion.by_half_builtins
        # The integers that select among stored elements.
        place = dtypes.bits_dtype(dtype) if record.is_narrow_float else dtype

        def concrete(code: str, width: int) -> str:
            return templates.specialise(self._link(code, dtype, width), dtype, width, BLOCK=block)

        self.add(
            templates.specialise(
                templates.read("access.cl"),
                dtype,
                lanes,
                NAME=name,
                STORED=c_types.stored_type(dtype),
                BLOCK=block,
                WIDENED=concrete(conversion.widen, lanes),
                NARROWED=concrete(conversion.narrow, lanes),
                LOADED=concrete(conversion.load, 1),
                ELEMENT=concrete(conversion.store, 1),
                HALF=str(int(half)),
                HALVES=f"half{c_types.width(lanes)}",
                LOADHALF=f"vload_half{c_types.width(lanes)}" if half else "",
                STOREHALF=f"vstore_half{c_types.width(lanes)}" if half else "",
                ALIGNED=str(int(access in ("aligned", "repeated") or lanes == 1)),
                PLACE=c_types.mask_type(place),
                PLACES=c_types.lane_numbers(place, lanes),
                DENSE=str(int(access == "dense")),
                LOOSE=str(int(access == "loose")),
                STRIDED=str(int(access == "strided")),
                REPEATED=str(int(access == "repeated")),
            )
        )

    def function(self, name: str, body: Expression, lanes: int, *parameters: Expression) -> None:
        """Append a function of the variables `parameters` that returns `body`."""
        declared = (f"{c_types.value_type(each.dtype, lanes)} {each.name}" for each in parameters)
        result = c_types.value_type(body.dtype, lanes)
        self.add(_function_text(result, name, ", ".join(declared), self.render(body, lanes)))

    def render(self, expression: Expression, lanes: int) -> str:
        """Return C for `expression`, having appended the functions that it calls."""
        if expression.name:
            return expression.name
        if not expression.operands:
            return c_types.literal(expression.value, expression.dtype, lanes)
        operands = [self.render(operand, lanes) for operand in expression.operands]
        if expression.op is None:
            name = self._cast(expression.operands[0].dtype, expression.dtype, lanes)
        else:
            name = self._operation(expression.op, expression, lanes)
        return f"{name}({', '.join(operands)})"

    def generic(self, name: str, dtype: DType, lanes: int = 1) -> str:
        """Append the function `name` of `scalar/` for one type, and return its name there."""
        concrete = f"{name}_{c_types.value_type(dtype, lanes)}"
        signature, body = templates.library(dtype)[name].split("\n{", 1)
        text = f"INLINE {signature.replace(name, concrete)}\n{{{self._link(body, dtype, lanes)}"
        self.add(templates.specialise(text, dtype, lanes))
        return concrete

    def _link(self, code: str, dtype: DType, lanes: int) -> str:
        """Point the calls in generic code at concrete functions."""

        def concrete(name: str) -> str:
            if name in templates.library(dtype):
                return self.generic(name, dtype, lanes)
            is_narrow = record_of(dtype).is_float and lanes < _LEAST_BUILTIN_LANES
            if is_narrow and name in templates.TRANSCENDENTALS:
                return self._widened(name, dtype, lanes)
            return name

        return templates.CALL.sub(lambda call: f"{concrete(call[1])}(", code)

    def _widened(self, builtin: str, dtype: DType, lanes: int) -> str:
        """Append a function that gives a few lanes the bits that `builtin` gives to many."""
        narrow, wide = (c_types.value_type(dtype, n) for n in (lanes, _LEAST_BUILTIN_LANES))
        name = f"widened_{builtin}_{narrow}"
        given = "xy" if builtin in ("pow", "hypot", "atan2") else "x"
        filled = (f"({wide})({', '.join(each * lanes)})" for each in given)
        self.add(
            f"INLINE {narrow} {name}({', '.join(f'{narrow} {each}' for each in given)})\n{{\n"
            f"#if HOST_CODE\n    return {builtin}({', '.join(filled)}).{'xy'[:lanes]};\n"
            f"#else\n    return {builtin}({', '.join(given)});\n#endif\n}}"
        )
        return name

    def _operation(self, op: ScalarOp, node: Expression, lanes: int) -> str:
        dtype = node.operands[-1].dtype
        body = op.expression(dtype)
        if body is None:
            raise TypeError(f"{op.name} is not defined for {dtype}")
        if op.result == "bool":
            body = _test_as_bool(body, lanes)
        parameters = (
            f"{c_types.value_type(operand.dtype, lanes)} {parameter}"
            for parameter, operand in zip(op.parameters, node.operands, strict=True)
        )
        name = f"{op.name}_{dtype.name}x{lanes}"
        result = c_types.value_type(node.dtype, lanes)
        body = templates.specialise(self._link(body, dtype, lanes), dtype, lanes)
        self.add(_function_text(result, name, ", ".join(parameters), body))
        return name

    def _cast(self, origin: DType, target: DType, lanes: int) -> str:
        name = f"{origin.name}_to_{target.name}x{lanes}"
        parameter = f"{c_types.value_type(origin, lanes)} x"
        if record_of(target).conversion.by_half_builtins and dtypes.needs_float64(origin):
            # By way of float32, the value would be rounded twice.
            suffix = c_types.width(lanes)
            real = "x.x" if record_of(origin).is_complex else "x"
            steps = (
                f"ushort{suffix} bits;",
                f"vstore_half{suffix}({real}, 0, (private half *)&bits);",
            )
            body = f"vload_half{suffix}(0, (private const half *)&bits)"
            self.add(_function_text(f"float{suffix}", name, parameter, body, *steps))
        elif is_bfloat16(target) and not dtypes.can_cast(origin, dtypes.COMPLEX64):
            *steps_to, near = self._float32_for_bfloat16(origin, lanes)
            body = f"{self.generic('round_to_bfloat16', target, lanes)}({near})"
            text = _function_text("T", name, parameter, body, *steps_to)
            self.add(templates.specialise(text, target, lanes))
        else:
            body = templates.specialise(_conversion(origin, target, lanes), target, lanes)
            self.add(_function_text(c_types.value_type(target, lanes), name, parameter, body))
        return name

    def _float32_for_bfloat16(self, origin: DType, lanes: int) -> list[str]:
        """Return steps, and then a float32 that rounds to the bfloat16 nearest to a wider `x`.

        The nearest float32 might be a tie that `x` is not. So an inexact one is made odd.
        """
        if record_of(origin).is_integer:
            whole = dtypes.UINT64 if origin == dtypes.UINT64 else dtypes.INT64
            cut = self.generic("cut_for_bfloat16", whole, lanes)
            return [f"convert_T({cut}(convert_{c_types.value_type(whole, lanes)}(x)))"]
        real, wide = "x.x" if record_of(origin).is_complex else "x", f"double{c_types.width(lanes)}"
        return [
            f"const T near = convert_T({real});",
            f"const {wide} back = convert_{wide}(near);",
            f"const MASK inwards = as_MASK(near) - (convert_MASK(fabs(back) > fabs({real})) & 1);",
            f"as_T(inwards | (convert_MASK(back != {real}) & 1))",
        ]


def _function_text(result: str, name: str, parameters: str, value: str, *steps: str) -> str:
    body = "".join(f"    {line}\n" for line in (*steps, f"return {value};"))
    return f"INLINE {result} {name}({parameters})\n{{\n{body}}}"


def _test_as_bool(test: str, lanes: int) -> str:
    """A true test is 1 in a scalar but -1 in a vector."""
    return f"({test}) != 0" if lanes == 1 else f"convert_uchar{lanes}({test}) & (uchar{lanes})1"


def _conversion(origin: DType, target: DType, lanes: int) -> str:
    """Return generic code that turns `x` of dtype `origin` into T, which is `target`."""
    was, becomes = record_of(origin), record_of(target)
    if becomes.is_bool:
        test = f"x != ({c_types.value_type(origin, lanes)})0"
        return _test_as_bool(f"any({test})" if was.is_complex else test, lanes)
    if was.is_float and was.compute == becomes.compute:
        return "x"
    if becomes.is_complex:
        return "convert_T(x)" if was.is_complex else "(T)((PART)x, 0)"
    value = "x.x" if was.is_complex else "x"
    if was.is_inexact and becomes.is_integer and target not in (dtypes.INT32, dtypes.INT64):
        # Negative and oversized values wrap, as they do in NumPy, if they pass a wider integer.
        signed = (
            f"convert_{'int' if target.itemsize < 4 else 'long'}{c_types.width(lanes)}({value})"
        )
        if target == dtypes.UINT64:
            return f"convert_MASK({value} < 0) != 0 ? convert_T({signed}) : convert_T({value})"
        return f"convert_T({signed})"
    return f"convert_T({value})"
