"""The planner for chains: many brief launches as one, on NVIDIA's GPUs (see chain_ptx.cl).

The driver takes longer to start such a launch than the device takes to run it. In a chain each is a
*link*, whose kernel is called as a function, with the source that it has when launched alone.
A chain has no more work-groups than the device has compute units, so they can wait for each other.
"""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from clarray._kernels.codegen import templates
from clarray._kernels.codegen.lines import WARP
from clarray._kernels.codegen.planning import cached, launch
from clarray._kernels.steps.chain_links import Kind, as_link, kind_for
from clarray._kernels.steps.steps import HEADER, each_macro
from clarray._runtime.launch import TABLE_BYTES, Launch, Start
from clarray._runtime.traits import Traits

# How many buffers one launch can reach, besides its table.
SLOTS = 63

_LEAST_CAPABILITY = 70
# A larger work-group would leave a link too few registers.
_MOST_ITEMS = 256
_HARMLESS_OPTIONS = ("", "-cl-nv-maxrregcount")
# The local memory for a table's links and their arguments.
_ROOM = 16384
# By compute capability. These leave 48 KB for that, and for the little that other links need.
_ROOM_FOR_SLABS = {80: 112 << 10, 90: 176 << 10}
_LEAST_ROOM_FOR_SLABS = 48 << 10
_ALIGNMENT = 16
# So much work has the queue time its chains, and is too little for a watchdog to cut one up.
_POSITIONS = 1 << 27
_HEADER = struct.Struct(f"4i{1 + SLOTS}i")
_LINK = struct.Struct("8i")


class Link(NamedTuple):
    """A launch, with its kind's number and a slot for each array. The chain's table is slot 0."""

    launch: Launch
    kind: int
    slots: Sequence[int]
    offsets: Sequence[int]
    scalars: Sequence[Any]
    # If it is a run of steps, their table, which is its first array.
    table: bytes


def can_chain(traits: Traits) -> bool:
    """Tell whether a device takes chains."""
    return traits.ptx_capability >= _LEAST_CAPABILITY and not traits.is_cpu


def kind_of(traits: Traits, start: Start) -> Kind | None:
    """Return the kind of a start, if it is brief and can be a link."""
    each, (size,) = start.launch, start.launch.group_size
    if start.table and HEADER.unpack_from(start.table)[1] <= _MOST_ITEMS:
        # Steps say how many work-items they need, and the others would leave at once.
        size = min(size, _MOST_ITEMS)
    if start.deferred or each.work or groups_of(each) > traits.compute_units:
        return None
    if size % WARP or size > _MOST_ITEMS or each.options.partition("=")[0] not in _HARMLESS_OPTIONS:
        return None
    return kind_for(each.source, each.kernel, size, len(each.arrays), bool(each.scalars))


def room_for_slabs(traits: Traits) -> int:
    """Return the local memory that the links for tensor cores may have together."""
    return _ROOM_FOR_SLABS.get(traits.ptx_capability, _LEAST_ROOM_FOR_SLABS)


def groups_of(each: Launch) -> int:
    """Count the work-groups of a launch."""
    return each.global_size[0] // each.group_size[0]


def bytes_of(link: Link) -> tuple[int, int]:
    """Return bounds on what a link adds to a table's first part, and to the whole of it."""
    arguments = 9 * len(link.slots) + len(link.launch.params) + _ALIGNMENT * len(link.scalars)
    held = _LINK.size + arguments + 3 * _ALIGNMENT
    return held, held + len(link.table)


def has_room(held: int, whole: int) -> bool:
    """Tell whether a table can take links whose `bytes_of` add up to these."""
    return _HEADER.size + held <= _ROOM and _HEADER.size + whole <= TABLE_BYTES


def table_of(links: Sequence[Link], fetched: Sequence[int]) -> bytes:
    """Return the table of a chain, which asks early for the first `fetched` bytes of each slot.

    Slots are numbered in the order of their first use.
    """
    counts = [groups_of(link.launch) for link in links]
    first = _HEADER.size + _LINK.size * len(links)
    body, rows, arrivals, awaited = bytearray(first), [], 0, 0
    tabled, used = [], 1
    for number, link in enumerate(links):
        slots = _append(body, bytes(link.slots), 1)
        arguments = _append(body, link.launch.offsets.pack(*link.offsets) + link.launch.params)
        for scalar in link.scalars:
            value = b"".join([scalar])
            _append(body, value, len(value))
        if link.table:
            tabled.append((arguments, link.table))
        # The first work-group needs no count to go from one link of its own to another.
        arrives = counts[number : number + 2] != [1, 1]
        new = used, (used := max(used, max(link.slots) + 1))
        rows.append(_LINK.pack(link.kind, counts[number], awaited, arrives, slots, arguments, *new))
        arrivals += counts[number] * arrives
        awaited = arrivals * arrives
    size = _append(body, b"") // _ALIGNMENT
    for arguments, table in tabled:
        place = _append(body, table)
        struct.pack_into("q", body, arguments, place)
    body[:first] = b"".join((_HEADER.pack(0, arrivals - 1, len(links), size, *fetched), *rows))
    return bytes(body)


def _append(body: bytearray, part: bytes, alignment: int = _ALIGNMENT) -> int:
    """Add `part` at a multiple of `alignment`, and return where that is."""
    body += bytes(-len(body) % alignment) + part
    return len(body) - len(part)


@cached
def plan_chain(traits: Traits, kinds: tuple[Kind, ...], groups: int) -> Launch:
    """Plan the launch for any table of `kinds`. Its arrays are as in `plan_steps`."""
    size = max(kind.group_size for kind in kinds)
    pieces = [templates.read("chain_ptx.h"), *map(as_link, range(len(kinds)), kinds)]
    pieces += [f"#define GROUP {size}\n#define SLOTS {SLOTS}\n#define ROOM {_ROOM}"]
    pieces += [each_macro("EACH_KIND", len(kinds)), each_macro("EACH_SLOT", SLOTS)]
    plan = launch(
        traits,
        "\n".join([*pieces, templates.read("chain_ptx.cl")]),
        "chain",
        groups=groups,
        group_size=size,
        arrays=["table", *(f"slot{number}" for number in range(SLOTS))],
        params={"groups": groups},
        reach=0,
        positions=_POSITIONS,
    )
    return plan.launches[0]
