"""The planners for random numbers. Their kernels take the scalars `key` and `call`."""

from typing import Literal

from clarray._kernels.codegen import c_types, templates
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares
from clarray._kernels.codegen.source import Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import FLOAT32, INT64, UINT64, DType
from clarray._types.layout import Layout, ceil_div, dense, round_up

# What draw.cl makes of a word: uniform in [0, 1) or in (0, 1), a standard variate, or an integer.
Form = Literal["uniform", "open", "normal", "exponential", "integers"]

# The names of a sampler's parameters, in order.
PARAMETERS = ("a", "b", "c")

_COUNTER = {"key": UINT64, "call": UINT64}
_RANGE = {"low": UINT64, "span": UINT64, "excess": UINT64}
_CPU_LANES = 16
# The samplers that work on vectors too, and their headers.
_WIDE = {
    "gamma": "gamma.h",
    "log_gamma": "gamma.h",
    "few_events": "counts.h",
    "few_successes": "counts.h",
}
_WIDE_LANES = 8
_GPU_LANES = 2
_GPU_TURNS = 4
# A flat loop gains with its turns, as long as there are work-items enough to fill a GPU.
_MOST_FLAT_TURNS = 16
_FILLING_ITEMS_PER_UNIT = 2048
_LEAST_FROM_ONE_URN = 1024
# About how many elementwise operations one sample costs.
_SAMPLE_COST = 16


@cached
@fitted
def plan_draw(traits: Traits, form: Form, count: int, dtype: DType) -> Plan:
    """Plan `count` values into a contiguous `out`.

    Integers need an unsigned `dtype`, and the scalars `low`, `span` and `excess`.
    """
    if count == 0:
        return Plan()
    lanes = _CPU_LANES if traits.is_cpu else _GPU_LANES
    nest = Nest({"out": dense((count,), dtype)})
    scalars = _COUNTER | _RANGE if form == "integers" else _COUNTER
    # A GPU too takes pairs, which need not be aligned or whole.
    operands = nest.operands(traits, 1, scalars=scalars)._replace(lanes=lanes)
    if traits.is_cpu:
        group_size, share = 1, round_up(cpu_shares(traits, count)[1], lanes)
    else:
        group_size, share = traits.group_size, traits.group_size * _GPU_TURNS * lanes
    return nest.launch(
        traits,
        operands,
        _draw_source(form, dtype, operands, group_size),
        "draw",
        groups=ceil_div(count, share),
        group_size=group_size,
        params={"count": count, "share": share},
        label=f"random {form}",
    )


def is_wide(traits: Traits, sampler: str) -> bool:
    """Tell whether a sampler works on vectors, given parameters whose axes merge into one."""
    return traits.is_cpu and sampler in _WIDE


@cached
@fitted
def plan_sample(traits: Traits, sampler: str, real: DType, out: Layout, *given: Layout) -> Plan:
    """Plan `out = sample_<sampler>(...)`, computed in `real`.

    The layouts `given` are those of PARAMETERS, and broadcast to `out`.
    """
    if out.size == 0:
        return Plan()
    layouts = {name: x.broadcast(out.shape) for name, x in zip(PARAMETERS, given, strict=False)}
    nest = Nest.merged(layouts | {"out": out}, range(len(out.shape)))
    lanes = _WIDE_LANES if is_wide(traits, sampler) and len(nest.shape) <= 1 else 1
    operands = nest.operands(traits, lanes, scalars=_COUNTER)
    group_size = 1 if traits.is_cpu else traits.group_size
    share = cpu_shares(traits, out.size, _SAMPLE_COST)[1] if traits.is_cpu else group_size
    share, file = round_up(share, lanes), _loop_for(traits, sampler, out, given)
    if file != "sample.cl" and not traits.is_cpu:
        turns = out.size // (traits.compute_units * _FILLING_ITEMS_PER_UNIT)
        share *= min(max(turns, 1), _MOST_FLAT_TURNS)
    return nest.launch(
        traits,
        operands,
        _sample_source(sampler, real, operands, group_size, file),
        "sample",
        groups=ceil_div(out.size, share),
        group_size=group_size,
        params={"count": out.size, "share": share},
        label=f"random {sampler}",
    )


def _loop_for(traits: Traits, sampler: str, out: Layout, given: tuple[Layout, ...]) -> str:
    """Return the file of a sampler's kernel. All give the same numbers."""
    if sampler in ("gamma", "log_gamma") and not traits.is_cpu:
        return "gamma_gpu.cl"
    is_one_urn = sampler == "hypergeometric" and all(x.size == 1 for x in given)
    return "one_urn.cl" if is_one_urn and out.size >= _LEAST_FROM_ONE_URN else "sample.cl"


@cached
def _draw_source(form: Form, dtype: DType, operands: Operands, group_size: int) -> str:
    real = FLOAT32 if form == "integers" else dtype
    source = _prelude(operands, group_size, real, "inverse_erf")
    source.define(INTEGERS=form == "integers")
    words = {"FORM": form, "RESULT": c_types.value_type(dtype, operands.lanes)}
    return _finish(source, real, operands.lanes, operands.lanes // 2, "draw.cl", **words)


@cached
def _sample_source(
    sampler: str, real: DType, operands: Operands, group_size: int, file: str
) -> str:
    source = _prelude(operands, group_size, real, "inverse_erf", "quick_log1p", "stirling_rest")
    names = (name for name, _, _ in operands.inputs)
    loads = "".join(f", {name}_gather(at.{name}, p.{name}_strides[0], count)" for name in names)
    source.define(LOGARITHMIC=sampler == "log_gamma")
    function = f"sample_{sampler.removeprefix('log_')}"
    source.add(f"#define SAMPLE(stream, at, count) {function}(stream{loads})")
    headers = [_WIDE[sampler]] if sampler in _WIDE else ["counts.h", "samplers.h"]
    counts = c_types.value_type(INT64, operands.lanes)
    return _finish(source, real, operands.lanes, operands.lanes, *headers, file, COUNTS=counts)


def _prelude(operands: Operands, group_size: int, real: DType, *functions: str) -> Source:
    """Start a program that can call `functions` of `scalar/` by their own names."""
    source = Source()
    source.define(GROUP=group_size)
    operands.declare(source)
    source.define(**{name: source.generic(name, real, operands.lanes) for name in functions})
    return source


def _finish(source: Source, real: DType, lanes: int, blocks: int, *files: str, **words: str) -> str:
    """Append philox.h, for `blocks` counters at once, and then `files`."""
    words["WORDS"] = c_types.value_type(UINT64, lanes)
    words["BLOCKS"] = c_types.value_type(UINT64, blocks)
    source.define(BLOCK_STEPS=f"({words['BLOCKS']})({', '.join(map(str, range(blocks)))})")
    for name in ("philox.h", *files):
        source.add(templates.specialise(templates.read(name), real, lanes, **words))
    return source.text()
