"""The planner for matmul, addmm and convolutions, which are products with another loader."""

from collections.abc import Mapping
from typing import TypeAlias

from clarray._kernels.codegen.cursor import Nest
from clarray._kernels.codegen.expression import Expression, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.conv.windows import Windows
from clarray._kernels.gemm.gemm_cpu import plan_on_cpu
from clarray._kernels.gemm.gemm_double import plan_in_doubles, suits_doubles
from clarray._kernels.gemm.gemm_gpu import plan_on_gpu
from clarray._kernels.gemm.gemm_patches import plan_patches
from clarray._kernels.gemm.gemm_problem import Method, Problem, Prologues, arrays_of
from clarray._kernels.gemm.gemm_split import plan_split, suits_split
from clarray._kernels.gemm.gemm_teams import plan_in_teams, suits_teams
from clarray._kernels.gemm.gemm_tensor import plan_on_tensor_cores, suits_tensor_cores
from clarray._kernels.gemm.gemm_tiny import plan_tiny, suits_tiny
from clarray._kernels.gemm.gemm_vector import plan_vector, suits_vector
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, Shape
from clarray._types.records import record_of

# What to subtract from the elements of a and of b, if they are codes.
ZeroPoints: TypeAlias = tuple[int, int] | None


def accumulator_dtype(dtype: DType) -> DType:
    """Return the dtype that products of `dtype` are summed in."""
    return record_of(dtype).accumulator


def product_of(dtype: DType) -> Expression:
    """Return the variable from which an epilogue starts."""
    return variable("product", accumulator_dtype(dtype))


def plan_matmul(
    traits: Traits,
    epilogue: Expression,
    layouts: Mapping[str, Layout],
    label: str,
    zero_points: ZeroPoints = None,
    method: Method = "float32",
    prologues: Prologues = (),
) -> Plan:
    """Plan `out = epilogue` of `product_of` a @ b.

    `layouts` has `a` (..., m, k), `b` (..., k, n), and `out` and the epilogue's arrays (..., m, n),
    all with the same batch axes. The epilogue's other variables are scalars. It rounds as an
    elementwise kernel does, and `out` may be the very same view as one of its arrays. The plan's
    `order` depends on `a`, `b` and the accumulator alone.

    A factor that the plan `loads` may have a prologue, whose arrays have that factor's shape.
    """
    if layouts["out"].size == 0:
        return Plan()
    layouts = dict(sorted({**layouts, **{name: x for name, x, _ in prologues}}.items()))
    plain = _matrix_nest({name: layouts[name] for name in "ab"}, ())
    reach = max(layout.reach for layout in layouts.values())
    problem = Problem(_matrix_nest(layouts, prologues), plain.shape, epilogue, label, reach, {})
    return _plan(traits, problem._replace(method=method, prologues=prologues), zero_points)


def _matrix_nest(layouts: Mapping[str, Layout], prologues: Prologues) -> Nest:
    """Return the nest of a product, in which batch axes that share b join the rows."""
    a, b = layouts["a"], layouts["b"]
    left, right = (arrays_of(name, prologues, layouts) for name in "ab")
    axes = range(len(a.shape) - 1)
    outer = {name: layout.select(axes) for name, layout in layouts.items()}
    depth = {name: layouts[name].strides[-1] for name in left}
    for name in right:
        *batch, depth[name], _ = layouts[name].strides
        outer[name] = layouts[name]._replace(shape=a.shape[:-1], strides=(*batch, 0))
    merged = Nest.merged(outer, axes)
    if not merged.shape or any(merged.stride(name, 0) for name in right):
        merged = merged.around(1, {})
    rows = {name: merged.stride(name, 0) for name in layouts}
    columns = {name: layout.strides[-1] for name, layout in layouts.items() if name not in left}
    return (
        merged.reordered(range(1, len(merged.shape)))
        .around(a.shape[-1], depth)
        .around(merged.length(0), rows)
        .around(b.shape[-1], columns)
    )


def plan_conv3d(
    traits: Traits,
    epilogue: Expression,
    layouts: Mapping[str, Layout],
    windows: Windows,
    groups: int,
    label: str,
    zero_points: ZeroPoints = None,
    method: Method = "float32",
    prologues: Prologues = (),
) -> Plan:
    """Plan `out = epilogue` of a convolution, with no unfolded copy of the image.

    `layouts` has the image `a` (n, z, y, x, channels), the weights `b` (taps * channels of a group,
    filters), and `out` and the epilogue's arrays (windows, filters). All else is as in
    `plan_matmul`, but only the image can have a prologue. Each array of that must have the image's
    strides or a single element, or else the plan is empty.
    """
    layouts = {**{name: x for name, x, _ in prologues}, **layouts}
    image, weights, out = layouts["a"], layouts["b"], layouts["out"]
    sources = {name: layouts[name] for name in arrays_of("a", prologues, layouts)[1:]}
    follows = {name: _has_strides_of(image, x) for name, x in sources.items()}
    if out.size == 0 or any(not follows[name] and any(x.strides) for name, x in sources.items()):
        return Plan()
    channels, filters = image.shape[-1] // groups, out.shape[1] // groups
    shape = (filters, out.shape[0], weights.shape[0], groups)

    def strides(name: str, layout: Layout) -> Shape:
        if name == "a":
            return (0, 0, 0, channels * layout.strides[-1])
        if name in follows:
            # A loader finds its elements by taking the image's offsets as a depth.
            return (0, 0, 1, channels * image.strides[-1]) if follows[name] else (0, 0, 0, 0)
        down, along = layout.strides
        return (along, *((0, down) if name == "b" else (down, 0)), filters * along)

    nest = Nest(
        {
            name: each._replace(shape=shape, strides=strides(name, each))
            for name, each in layouts.items()
        }
    )
    pixel_step, channel_step = image.strides[3:]
    params = {
        **windows.params(),
        "image_strides": image.strides,
        "channels": max(channels, 1),
        "pixels_adjoin": windows.dilation[2] == 1 and pixel_step == channels * channel_step,
    }
    reach = max(windows.reach(image), *(layout.reach for layout in layouts.values()))
    group = image._replace(shape=(*image.shape[:4], channels))
    problem = Problem(nest, shape, epilogue, label, reach, params, group, windows, method)
    return _plan(traits, problem._replace(prologues=prologues), zero_points)


def _has_strides_of(image: Layout, x: Layout) -> bool:
    return all(n == 1 or a == b for n, a, b in zip(x.shape, x.strides, image.strides, strict=True))


@fitted
def _plan(traits: Traits, problem: Problem, zero_points: ZeroPoints) -> Plan:
    if problem.prologues and problem.has_complex:
        # Its loaders need vectors.
        return Plan()
    if zero_points:
        a_zero, b_zero = zero_points
        problem = problem._replace(params={**problem.params, "a_zero": a_zero, "b_zero": b_zero})
    if suits_tiny(traits, problem):
        return plan_tiny(traits, problem)
    if traits.is_cpu:
        return plan_on_cpu(traits, problem)
    if problem.method == "portable" or problem.prologues:
        return plan_on_gpu(traits, problem)
    if suits_vector(traits, problem):
        return plan_vector(traits, problem)
    if plan := plan_patches(traits, problem):
        return plan
    if suits_tensor_cores(traits, problem):
        return plan_on_tensor_cores(traits, problem)
    if suits_teams(traits, problem):
        return plan_in_teams(traits, problem)
    if suits_split(traits, problem):
        return plan_split(traits, problem)
    if suits_doubles(traits, problem):
        return plan_in_doubles(traits, problem)
    return plan_on_gpu(traits, problem)
