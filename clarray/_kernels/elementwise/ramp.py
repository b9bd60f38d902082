"""The planner for arrays whose elements follow from their positions."""

from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares
from clarray._kernels.codegen.source import Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import INT64
from clarray._types.layout import ceil_div, dense

POSITION = variable("position", INT64)

_GPU_TURNS = 4


@cached
@fitted
def plan_ramp(traits: Traits, expression: Expression, count: int, label: str) -> Plan:
    """Plan `count` values of `expression`, whose variables are POSITION and scalars, into `out`."""
    if count == 0:
        return Plan()
    scalars = {name: each for name, each in expression.variables().items() if name != POSITION.name}
    nest = Nest({"out": dense((count,), expression.dtype)})
    operands = nest.operands(traits, 1, scalars=scalars)
    group_size = 1 if traits.is_cpu else traits.group_size
    share = cpu_shares(traits, count)[1] if traits.is_cpu else group_size * _GPU_TURNS
    return nest.launch(
        traits,
        operands,
        _source(expression, operands, group_size),
        "ramp",
        groups=ceil_div(count, share),
        group_size=group_size,
        params={"count": count, "share": share},
        label=label,
    )


@cached
def _source(expression: Expression, operands: Operands, group_size: int) -> str:
    source = Source()
    source.define(GROUP=group_size)
    operands.declare(source)
    scalars = [variable(*scalar) for scalar in operands.scalars]
    source.function("value", expression, 1, POSITION, *scalars)
    arguments = "".join(f", {scalar.name}" for scalar in scalars)
    source.add(f"#define VALUE(position) value(position{arguments})")
    source.include("ramp.cl")
    return source.text()
