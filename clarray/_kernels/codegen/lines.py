"""Sharing out work on lines: the planner's side of lines.h.

A line is axis 0 of a nest at one position of the other axes. Vectors run along a line or across
neighbouring lines, whichever suits the memory, and a long line is cut into parts.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from clarray._kernels.codegen.cursor import Nest
from clarray._kernels.codegen.planning import Params, cpu_shares
from clarray._runtime.traits import Traits
from clarray._types.layout import ceil_div, ceil_power_of_two, round_up
from clarray._types.sizes import derive

# In a line that is cut into parts, no accumulator takes more than this many values in sequence, so
# rounding errors grow as in a tree.
CHAIN = 256
# How many vectors of lines a CPU task carries side by side.
STRIP = 256

# So many GPU work-items read neighbours together. Only speed depends on it.
WARP = 32

# Few enough that all run at once, whatever registers the kernel takes.
_RESIDENT_ITEMS_PER_UNIT = 1024
_LEAST_GPU_CHAIN = 16
# A work-item folds a line this short in less time than a team joins.
_LONGEST_LONE_LINE = 4
_LEAST_CPU_CHAIN = 64
# Strips may be narrowed to so many vectors, in an array of at least so many elements.
_LEAST_STRIP = 4
_LEAST_SHARED_SIZE = 1 << 16
_TASKS_PER_CORE = 3
_LEAST_CPU_TASK = 1 << 12
# Starting and finishing a line takes as long as so many elements do.
_CPU_LINE_COST = 16


class Split(NamedTuple):
    """How the lines of a nest are shared out."""

    groups: int
    group_size: int
    parts: int
    params: Params


def runs_across(traits: Traits, nest: Nest, names: Sequence[str], lanes: int) -> bool:
    """Tell whether to take vectors across neighbouring lines of the arrays `names`."""
    length, neighbours = nest.length(0), nest.length(1)
    along, across = (sum(abs(nest.stride(name, axis)) for name in names) for axis in (0, 1))
    if not traits.is_cpu:
        return neighbours > 1 and across < along
    if length < lanes:
        return neighbours > length or (across < along and neighbours > 1)
    return across < along and 2 * neighbours >= lanes


def split_lines(traits: Traits, nest: Nest, across: bool, lanes: int) -> Split:
    """Share out the lines of `nest`, cutting them into parts where that helps."""
    if traits.is_cpu:
        part_length = cpu_part(traits, nest, across, lanes)
        width = cpu_strip(traits, nest, across, lanes, part_length)
        return split_among_cores(traits, nest, width, part_length)
    team, part_length = gpu_team(traits, nest, across, lanes)
    slots = count_slots(nest, across, lanes)
    return split_among_teams(nest, slots, traits.group_size, team, part_length)


def gpu_team(
    traits: Traits, nest: Nest, across: bool, lanes: int, fills: int = 1
) -> tuple[int, int]:
    """Return the size of a GPU's teams, and the length of the part that each takes.

    Lines are cut until their work-items would fill the device `fills` times.
    """
    length = max(nest.length(0), 1)
    steps = length if across else ceil_div(length, lanes)
    slots = count_slots(nest, across, lanes)
    full = fills * traits.compute_units * _RESIDENT_ITEMS_PER_UNIT
    largest = largest_team(traits.group_size, slots, across)
    # Along a line a warp reads neighbours together; a larger team only serves to fill the device.
    team = 1 if across else min(ceil_power_of_two(ceil_div(steps, 2)), WARP, largest)
    team = 1 if length <= _LONGEST_LONE_LINE else team
    while team < largest and steps > team * _LEAST_GPU_CHAIN:
        if slots * team >= full and steps <= team * CHAIN:
            break
        team *= 2
    parts = min(max(1, full // (slots * team)), ceil_div(steps, team * _LEAST_GPU_CHAIN))
    parts = max(parts, ceil_div(steps, team * CHAIN))
    return team, round_up(ceil_div(steps, parts), team) * (1 if across else lanes)


def count_slots(nest: Nest, across: bool, lanes: int) -> int:
    """Count the lines, or the vectors of lines, that GPU teams take."""
    lines = math.prod(nest.shape[1:])
    return lines // lanes if across else lines


def largest_team(group_size: int, slots: int, across: bool) -> int:
    """Return the largest team that leaves a group enough neighbouring lines to coalesce."""
    return max(1, group_size // min(ceil_power_of_two(slots), WARP)) if across else group_size


def split_among_teams(
    nest: Nest, slots: int, group_size: int, team: int, part_length: int
) -> Split:
    """Give each part of each slot to one team of GPU work-items."""
    blocks = ceil_div(slots, group_size // team)
    parts = max(1, ceil_div(nest.length(0), part_length))
    params = {"slots": slots, "blocks": blocks, "team": team, "part_length": part_length}
    return Split(blocks * parts, group_size, parts, params)


def split_among_cores(
    traits: Traits, nest: Nest, strip_width: int, part_length: int, effort: int = 1
) -> Split:
    """Give CPU work-items their tasks: each is one part of `strip_width` neighbouring lines.

    An element takes `effort` times as long as it would to move.
    """
    parts = max(1, ceil_div(nest.length(0), part_length))
    strips = ceil_div(nest.length(1), strip_width)
    tasks = parts * strips * math.prod(nest.shape[2:])
    per_line = derive(min, part_length, max(nest.length(0), 1)) + _CPU_LINE_COST
    elements = per_line * derive(min, strip_width, nest.length(1))
    groups, share = cpu_shares(traits, tasks, effort * elements)
    params = {
        "count": tasks,
        "share": share,
        "strips": strips,
        "strip_width": strip_width,
        "parts": parts,
        "part_length": part_length,
    }
    return Split(groups, 1, parts, params)


def cpu_strip(traits: Traits, nest: Nest, across: bool, lanes: int, part_length: int) -> int:
    """Return how many neighbouring lines a CPU's task takes."""
    length = max(nest.length(0), 1)
    if not across:
        return max(1, _LEAST_CPU_TASK // length)
    sheets = ceil_div(length, part_length) * math.prod(nest.shape[2:])
    return derive(_strip_across, traits.compute_units, lanes, nest.length(1), sheets, nest.size)


def _strip_across(cores: int, lanes: int, neighbours: int, sheets: int, size: int) -> int:
    # Narrower strips give every core a task; and each of many cores several, to even them out.
    tasks = cores if cores <= 2 else _TASKS_PER_CORE * cores
    if sheets >= tasks or size < _LEAST_SHARED_SIZE:
        return STRIP * lanes
    strips = round_up(ceil_div(neighbours, STRIP * lanes), tasks // sheets)
    return max(_LEAST_STRIP * lanes, round_up(ceil_div(neighbours, strips), lanes))


def cpu_part(traits: Traits, nest: Nest, across: bool, lanes: int) -> int:
    """Return the length of the parts that a CPU cuts lines into."""
    if not across:
        return CHAIN * lanes
    # Shorter parts give a small array enough tasks for every core.
    width = min(_LEAST_STRIP * lanes, nest.length(1))
    part_length = ceil_div(nest.size, traits.compute_units * width)
    return max(_LEAST_CPU_CHAIN, min(CHAIN, part_length))
