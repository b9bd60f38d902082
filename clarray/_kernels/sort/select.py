"""The planner for finding a few elements of a GPU's sorted rows, without sorting them."""

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, launch
from clarray._kernels.sort.sort import key_params, sort_source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.layout import Layout, ceil_div, round_up

_MOST_WANTED = 8
_DIGITS = 256
# Shorter rows are sorted in one launch.
_LEAST_LENGTH = 2049
# The work-items of `choose_next` for each rank, and the elements of one of `count_next`.
_SPANS = _ITEMS = 8
_GROUPS_PER_UNIT = 8


def suits_select(traits: Traits, length: int, wanted: int) -> bool:
    """Tell whether `plan_select` can find so many ranks in a row, and sooner than a sort."""
    return not traits.is_cpu and _LEAST_LENGTH <= length < 2**32 and 0 < wanted <= _MOST_WANTED


def room_for_counts(x: Layout, ranks: Layout) -> int:
    """Return the size of the `counts` of `plan_select`."""
    return x.dtype.itemsize * ranks.size * _DIGITS


@cached
@fitted
def plan_select(traits: Traits, x: Layout, ranks: Layout) -> Plan:
    """Plan `out`: the real elements with `ranks` in each row.

    `x0` is dense, and so is each row of the int64 `ranks`, where -1 is the last. `counts` starts as
    uint32 zeros.
    """
    (rows, length), wanted, passes = x.shape, ranks.shape[1], x.dtype.itemsize
    parts = ceil_div(traits.compute_units * _GROUPS_PER_UNIT, rows)
    share = round_up(ceil_div(length, parts), traits.group_size * _ITEMS)
    parts = ceil_div(length, share)
    macros = {"GROUP": traits.group_size, "MOST_WANTED": _MOST_WANTED}
    params = {
        **key_params(x.dtype),
        "rows": rows,
        "length": length,
        "wanted": wanted,
        "rank_pitch": ranks.strides[0],
        "parts": parts,
        "share": share,
    }
    kernels = (
        ("count_next", rows * parts, traits.group_size),
        ("choose_next", rows, _MOST_WANTED * _SPANS),
    )
    plan = Plan(scratch={"found": rows * wanted * 16})
    for done in range(passes):
        for kernel, groups, group_size in kernels:
            plan += launch(
                traits,
                sort_source("sort_select.cl", x.dtype, None, **macros),
                kernel,
                groups=groups,
                group_size=group_size,
                arrays=("x0", "ranks", "counts", "found", "out"),
                params={**params, "pass": done},
                reach=max(x.size, room_for_counts(x, ranks)),
                label="select",
            )
    return plan
