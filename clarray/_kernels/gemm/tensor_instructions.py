"""Spelling out the instructions of NVIDIA's tensor cores, for ptx.h and ptx_warpgroup.h."""

from collections.abc import Sequence

from clarray._kernels.codegen.source import Source
from clarray._kernels.gemm.gemm_problem import Spec
from clarray._kernels.gemm.tuning import Tiling
from clarray._types import dtypes
from clarray._types.records import record_of

LEAST_CAPABILITY = 80
WARPGROUP_CAPABILITY = 90

# The depth of one instruction, which is 32 bytes, and the type of its sums.
_FORMS = {"s8": (32, "s32"), "u8": (32, "s32"), "tf32": (8, "f32")}
_HALF_FORM = (16, "f32")


def factor_types(spec: Spec) -> list[str]:
    """Return PTX's names for a and b, if tensor cores take them as they are stored."""
    given = map(spec.dtype_of, "ab")
    return ["tf32" if each == dtypes.FLOAT32 else record_of(each).tensor_type for each in given]


def declare_products(
    source: Source,
    tiling: Tiling,
    factors: Sequence[str],
    deep: Sequence[bool] = (True, True),
    holds_a: bool = False,
) -> None:
    """Append the functions that multiply. If `holds_a`, a warpgroup has a in its registers."""
    depth, total = form = _FORMS.get(factors[0], _HALF_FORM)
    types = ".".join((total, *factors))
    source.define(WARPGROUPS=tiling.warpgroups, MMA_SUM='"+f"' if total == "f32" else '"+r"')
    if tiling.warpgroups:
        count = tiling.columns // 2
        a_end = count + (4 if holds_a else 1)
        a = _registers(count, a_end) if holds_a else f"%{count}"
        # Add to the sums; negate no floats; say which 16-bit ones in local memory are transposed.
        turned = [int(not each) for each in deep[holds_a:]] if form == _HALF_FORM else []
        flags = [1, 1, 1, *turned] if total == "f32" else [1]
        source.define(
            HOLDS_A=holds_a,
            MMA_FORM=f'"m64n{tiling.columns}k{depth}.{types}"',
            MMA_REGISTERS=f'"{_registers(0, count)}, {a}, %{a_end}, {", ".join(map(str, flags))}"',
        )
        sums = ", ".join(f"MMA_SUM(sums[{index // 4}][{index % 4}])" for index in range(count))
        source.add(f"#define MMA_SUMS(sums) {sums}")
        source.include("ptx_warpgroup.h")
    else:
        source.define(MMA_FORM=f'"m16n8k{depth}.row.col.{types}.{total}"')
    source.include("ptx.h")


def _registers(start: int, stop: int) -> str:
    return "{" + ", ".join(f"%{index}" for index in range(start, stop)) + "}"
