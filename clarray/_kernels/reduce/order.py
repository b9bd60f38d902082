"""The order in which a pass of a reduction combines its values, which decides the result's bits."""

from collections.abc import Sequence
from typing import NamedTuple

from clarray._kernels.codegen import lines
from clarray._kernels.codegen.cursor import Nest
from clarray._runtime.traits import Traits
from clarray._types.layout import Shape, ceil_div, ceil_power_of_two, round_up

# The most elements of a row that one GPU work-item takes, so that its registers can hold them.
MOST_HELD_PER_ITEM = 32
# With fewer, more groups fit a compute unit: a layer norm gains a sixth.
_BEST_HELD_PER_ITEM = 16
# The group that takes NVIDIA's steps has this size, so small reductions have no larger teams.
LARGEST_STEP_TEAM = 512

_MOST_STEP_SIZE = 1 << 15
_LONGEST_CPU_ROW = 8192
# A small array's columns are left whole up to this length, which spares a second pass.
_LONGEST_CPU_COLUMN = 1024
_SMALL_SIZE_PER_CORE = 1 << 17
# argmax counts the positions in a part with 20 bits.
_LONGEST_EXACT_PART = 1 << 19
# A core searches so many in the time of a second pass.
_SECOND_PASS_ELEMENTS = 1 << 18
_LONGEST_UNSPLIT_CHAIN = 96
_MOST_PARTS_TO_DOUBLE = 16
_SHORT_CHAIN = 4
_ACROSS_CHAIN = 8
# A group reads at least this many neighbours from each row.
_LEAST_NEIGHBOURS = 8
_MOST_UNSPLIT_SIZE = 1 << 23
# Lines shorter than this share cache lines, and are read well enough in either direction.
_SHORT_LINE = 16
# For reduce_parts.h: its counters, and the posts that one work-item may have to merge.
MOST_JOINED_BLOCKS = 1024
_MOST_POSTS = 72
_LEAST_JOINING_CAPABILITY = 70


class Order(NamedTuple):
    """How one pass folds each line. On one device, equal orders give equal bits for equal values.

    A line is cut into parts. The members of a team take a part's vectors in turn, and each lane
    combines its values in sequence. Then the lanes are folded by halves, and the team is joined.
    """

    # The run of axes that makes a line, outermost first.
    axes: Shape
    # Whether vectors span neighbouring lines, which leaves each line one lane.
    across: bool
    lanes: int
    # 1 on a CPU.
    team: int
    # At most the line's length.
    part_length: int
    parts: int


def longest_row(traits: Traits) -> int:
    """Return the length of the longest row that a work-item or a group can hold."""
    return _LONGEST_CPU_ROW if traits.is_cpu else traits.group_size * MOST_HELD_PER_ITEM


def choose_order(
    traits: Traits,
    nest: Nest,
    axes: Shape,
    across: bool,
    lanes: int,
    as_rows: bool,
    is_exact: bool,
    needs_tree: bool,
) -> Order:
    """Return the quickest order for the lines of `nest`, taken in vectors of `lanes`.

    With `as_rows`, a line that the kernel for rows could hold gets an order that it can follow.
    If `is_exact`, nothing is rounded, so a CPU cuts lines only to share them out.
    Unless the fold `needs_tree`, a CPU leaves a small array's columns whole.
    """
    length = nest.length(0)
    is_row = as_rows and not across and length <= longest_row(traits)
    if traits.is_cpu:
        # One lane alone would take too many values in sequence.
        is_whole = is_row and lanes > 1
        if across and not needs_tree:
            is_small = nest.size <= traits.compute_units * _SMALL_SIZE_PER_CORE
            is_whole = is_small and length <= _LONGEST_CPU_COLUMN
        team, part_length = 1, length if is_whole else lines.cpu_part(traits, nest, across, lanes)
        if is_exact and not across:
            part_length = _exact_part(traits, nest, lanes)
    else:
        team, part_length = _choose_team(traits, nest, across, lanes)
        if is_row:
            holding = ceil_power_of_two(ceil_div(length, _BEST_HELD_PER_ITEM))
            team = max(team, min(holding, traits.group_size))
            part_length = length
    parts = ceil_div(length, part_length) if length else 1
    return Order(axes, across, 1 if across else lanes, team, min(part_length, length), parts)


def _exact_part(traits: Traits, nest: Nest, lanes: int) -> int:
    """Return the longest parts that keep the cores busy, since a second pass costs a launch."""
    length = max(nest.length(0), 1)
    count = max(nest.size // length, 1)
    cores = traits.compute_units
    spared = ceil_div(count, cores) * length - nest.size // cores
    pays = spared >= _SECOND_PASS_ELEMENTS and count < 2 * cores
    parts = ceil_div(2 * cores, count) if pays else 1
    parts = max(parts, ceil_div(length, _LONGEST_EXACT_PART))
    return round_up(ceil_div(length, parts), lanes)


def _choose_team(traits: Traits, nest: Nest, across: bool, lanes: int) -> tuple[int, int]:
    """Do as `gpu_team`, but keep lines whole if larger teams finish before a launch would."""
    team, part_length = lines.gpu_team(traits, nest, across, lanes)
    length, slots = nest.length(0), lines.count_slots(nest, across, lanes)
    may_cut_more = nest.size > _MOST_UNSPLIT_SIZE and length <= part_length * _MOST_PARTS_TO_DOUBLE
    if may_cut_more and loads_little(traits, across, lanes):
        team, part_length = lines.gpu_team(traits, nest, across, lanes, fills=2)
    if length <= part_length and not across:
        # While one group holds all the lines, its time is that of its longest chain of loads.
        while slots * team < traits.group_size and length > team * max(lanes, _SHORT_CHAIN):
            team *= 2
    if length <= part_length or nest.size > _MOST_UNSPLIT_SIZE:
        return team, part_length
    widest = _widest_group(traits)
    largest = lines.largest_team(widest, slots, across)
    if not across and nest.size <= _MOST_STEP_SIZE:
        largest = min(largest, LARGEST_STEP_TEAM)
    if length > largest * _LONGEST_UNSPLIT_CHAIN * (1 if across else lanes):
        return team, part_length
    # With fewer neighbouring lines in each group, there are more groups.
    least_slots = max(2, _LEAST_NEIGHBOURS // lanes)
    while across and length > largest * _ACROSS_CHAIN and widest // largest > least_slots:
        largest *= 2
    return largest, length


def loads_little(traits: Traits, across: bool, lanes: int) -> bool:
    """Tell whether loads are of single elements, of which more must be in flight to use memory.

    That is so down columns whose rows are no whole vectors. Only NVIDIA's GPUs have been measured.
    """
    return across and lanes == 1 and traits.vendor == "nvidia"


def _widest_group(traits: Traits) -> int:
    # Only NVIDIA's compiler is known to fit a kernel to the device's largest group.
    return traits.max_group_size if traits.ptx_capability else traits.group_size


def joins_own_parts(traits: Traits, order: Order, count: int) -> bool:
    """Tell whether one launch can fold `count` lines in `order` and join their parts too."""
    return (
        traits.ptx_capability >= _LEAST_JOINING_CAPABILITY
        and order.team <= traits.group_size
        and order.parts <= order.team * _MOST_POSTS
        and ceil_div(count, traits.group_size // order.team) <= MOST_JOINED_BLOCKS
    )


def can_follow(traits: Traits, nest: Nest, order: Order, has_vectors: bool) -> bool:
    """Tell whether the lines of `nest` can be folded in `order`. Complex values have no vectors."""
    length = nest.length(0)
    return (
        0 < order.part_length <= length
        and ceil_div(length, order.part_length) == order.parts
        and (order.lanes == 1 or has_vectors)
        and (traits.is_cpu or length % order.lanes == 0)
        and (traits.is_cpu or order.team <= _widest_group(traits))
    )


def goes_against_memory(nest: Nest, names: Sequence[str], across: bool) -> bool:
    """Tell whether vectors in this direction would read the arrays `names` much more slowly."""
    if nest.length(0) < _SHORT_LINE or nest.length(1) == 1:
        return False
    taken, other = (
        sum(max(abs(nest.stride(name, axis)), 1) for name in names)
        for axis in (int(across), int(not across))
    )
    return taken > other


def split_in_order(
    traits: Traits, nest: Nest, order: Order, lanes: int, together: int = 1
) -> lines.Split:
    """Share out the lines of `nest` so that they are folded in `order`; a CPU takes `together`."""
    part_length = max(order.part_length, 1)
    if traits.is_cpu:
        width = together * lines.cpu_strip(traits, nest, order.across, lanes, part_length)
        return lines.split_among_cores(traits, nest, width, part_length)
    slots = lines.count_slots(nest, order.across, lanes)
    fits = order.team <= lines.largest_team(traits.group_size, slots, order.across)
    group_size = traits.group_size if fits else _widest_group(traits)
    return lines.split_among_teams(nest, slots, group_size, order.team, part_length)
