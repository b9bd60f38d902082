"""The planner for products on NVIDIA's float64 tensor cores.

Operands are read where they lie, whatever their strides. Narrower ones are widened in registers.
"""

from clarray._kernels.codegen import c_types
from clarray._kernels.codegen.cursor import Nest
from clarray._kernels.codegen.expression import cast, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.gemm.gemm_gpu import BAND, add_loaders, plan_tiles
from clarray._kernels.gemm.gemm_problem import COLUMNS, DEPTH, ROWS, Problem, Spec
from clarray._kernels.gemm.tensor_operands import CHUNK_BYTES, describer, is_chunked
from clarray._kernels.gemm.tuning import is_wanted, tilings
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.records import record_of

# Most other chips multiply float64 no quicker on their tensor cores.
_CAPABILITY = 90
_KINDS = {
    dtypes.FLOAT32: "double",
    dtypes.FLOAT64: "double",
    dtypes.COMPLEX64: "complex double",
    dtypes.COMPLEX128: "complex double",
}
# The least that one asynchronous copy moves.
_LEAST_ITEMSIZE = 4
_READ_AS = {(4, False): "float", (8, False): "double", (8, True): "float2", (16, True): "double2"}


def suits_doubles(traits: Traits, problem: Problem) -> bool:
    """Tell whether float64 tensor cores can do `problem`."""
    layouts = problem.nest.layouts
    return (
        traits.ptx_capability == _CAPABILITY
        and problem.accumulator in _KINDS
        and is_wanted(traits, _KINDS[problem.accumulator])
        and problem.image is None
        and "a_zero" not in problem.params
        and all(layouts[name].dtype.itemsize >= _LEAST_ITEMSIZE for name in "ab")
    )


def plan_in_doubles(traits: Traits, problem: Problem) -> Plan:
    """Plan a problem that `suits_doubles`."""
    itemsize = problem.accumulator.itemsize
    deep = (problem.runs_deep("a"), problem.runs_deep("b"))
    lines = {"a": DEPTH if deep[0] else ROWS, "b": DEPTH if deep[1] else COLUMNS}
    chunked = all(_has_whole_chunks(problem.nest, name, along) for name, along in lines.items())
    describe = describer(traits, problem)
    candidates = tilings(traits, _KINDS[problem.accumulator], itemsize)
    return plan_tiles(
        traits, problem, candidates, describe, lambda spec: _source(spec, deep, chunked)
    )


def _has_whole_chunks(nest: Nest, name: str, along: int) -> bool:
    layout = nest.layouts[name]
    chunk = CHUNK_BYTES // layout.dtype.itemsize
    return chunk == 1 or (is_chunked(layout, along) and nest.shape[along] % chunk == 0)


@cached
def _source(spec: Spec, deep: tuple[bool, bool], chunked: bool) -> str:
    tiling, held = spec.tiling, spec.accumulator
    is_complex = record_of(held).is_complex
    wide = dtypes.COMPLEX128 if is_complex else dtypes.FLOAT64
    source = spec.start_source(BAND)
    source.define(STAGES=tiling.stages, AHEAD=tiling.stages - 1, ITEM_DEPTH=tiling.item_depth)
    source.define(IS_COMPLEX=is_complex, CHUNKED=chunked)
    source.typedef("wide", wide)
    for name in "ab":
        element = variable("element", spec.dtype_of(name))
        reader = f"read_{_READ_AS[element.dtype.itemsize, record_of(element.dtype).is_complex]}"
        source.add(f"#define {name}_read(at) as_{c_types.value_type(element.dtype)}({reader}(at))")
        source.function(f"{name}_widened", cast(cast(element, held), wide), 1, element)
    total = variable("total", wide)
    source.function("narrowed", cast(total, held), 1, total)
    source.include("ptx.h")
    source.include("ptx_double.h")
    add_loaders(source, spec, deep, "gemm_tensor_double_slab.cl", "gemm_tensor_double_matrix.cl")
    source.include("gemm_tensor_sums.cl")
    source.include("gemm_tensor_tile.cl")
    source.include("gemm_tensor_double.cl")
    return source.text()
