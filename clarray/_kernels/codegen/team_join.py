"""Joining what the work-items of a GPU's team hold: the planner's side of team_join.h."""

from clarray._kernels.codegen import templates
from clarray._kernels.codegen.source import Source
from clarray._runtime.traits import Traits

_LEAST_SHUFFLING_CAPABILITY = 30


def can_shuffle(traits: Traits, across: bool = False) -> bool:
    """Tell whether a join may use warp shuffles, which need members with neighbouring local ids."""
    return traits.ptx_capability >= _LEAST_SHUFFLING_CAPABILITY and not (across or traits.is_cpu)


def declare_join(
    source: Source, name: str, kind: str, combined: str, *, shuffles: bool, context: str = ""
) -> None:
    """Append the function `name(mine, shared, member, team, spacing)` for the C type `kind`.

    `combined` is C for the join of `a` and `b`. It may use one more parameter, which `context`
    declares, as in "int stage". The kernel gives it `local <kind> shared[<name>_room]`, and
    defines GROUP. Only the name of a struct starts with a capital.
    """
    argument = context.rpartition(" ")[2].lstrip("*")
    words = {
        "NAME": name,
        "VALUE": kind,
        "STRUCT": str(int(kind[0].isupper())),
        "COMBINED": combined,
        "SHUFFLES": str(int(shuffles)),
        "PARAMETER": context and f", {context}",
        "ARGUMENT": context and f", {argument}",
    }
    if shuffles:
        source.define(PTX_HAS_TWIN=1)
    source.add(templates.fill_in(templates.read("team_join.h"), words))
