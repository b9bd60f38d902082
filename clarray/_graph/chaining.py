"""Starting many of a replay's brief launches as one: see `_kernels/steps/chain.py`."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from clarray._graph.operation import flattened
from clarray._kernels.codegen.planning import cached
from clarray._kernels.steps import chain
from clarray._kernels.steps.chain import SLOTS, Link
from clarray._kernels.steps.chain_links import Kind
from clarray._runtime.launch import Start
from clarray._runtime.pool import Block, no_block
from clarray._runtime.queue import Queue
from clarray._runtime.traits import Traits

# A chain's program takes as long to build as all its kinds do, so they must recur.
_MOST_KINDS = 24
_LEAST_USES = 3
_LEAST_SAVED_LAUNCHES = 64
_LEAST_SAVED_FOR_KIND = 8
# With all its slots to bind, a chain takes the host as long as several launches do.
_LEAST_LINKS = 8
_MOST_FETCHED = 1 << 22


def chained(
    queue: Queue, traits: Traits, batches: list[list[Start]], numbers: dict[Block, int]
) -> list[list[Start]]:
    """Return the batches with chains in them, if those pay and their program can be built.

    `numbers` has the blocks of the starts, and gains those that a chain needs besides.
    """
    kinds = [[chain.kind_of(traits, start) for start in batch] for batch in batches]
    usual = _usual_kinds(queue, traits, batches, kinds)
    table, unused = (numbers.setdefault(block, len(numbers)) for block in (queue.table, no_block()))
    sizes = [0 if block.buffer is None else block.size for block in numbers]
    chainer = _Chainer(traits, usual, sizes, table, unused)
    shorter = [[*chainer.joined(*each)] for each in zip(batches, kinds, strict=True)]
    saved = sum(map(len, batches)) - sum(map(len, shorter))
    if saved < max(_LEAST_SAVED_LAUNCHES, _LEAST_SAVED_FOR_KIND * len(usual)):
        return batches
    return shorter if _can_build(queue, traits, usual) else batches


@cached
def _can_build(queue: Queue, traits: Traits, kinds: tuple[Kind, ...]) -> bool:
    """Build a chain's program. A refusal takes seconds too, so the driver is asked only once."""
    try:
        queue.prepare(chain.plan_chain(traits, kinds, 1))
    except RuntimeError:
        # The user never asked for this program.
        return False
    return True


def _usual_kinds(
    queue: Queue, traits: Traits, batches: list[list[Start]], kinds: list[list[Kind | None]]
) -> tuple[Kind, ...]:
    """Return the kinds that long runs have most of, as far as local memory has room for them."""
    runs = ([*run] for batch in kinds for _, run in groupby(batch, bool))
    counts = Counter(kind for run in runs if len(run) >= _LEAST_LINKS for kind in run if kind)
    if counts.total() < _LEAST_SAVED_LAUNCHES:
        return ()
    starts = dict(zip(flattened(kinds), flattened(batches), strict=True))
    usual, room = [], chain.room_for_slabs(traits)
    for kind, uses in counts.most_common(_MOST_KINDS):
        if uses >= _LEAST_USES:
            launch = starts[kind].launch
            has_slabs = "cp.async" in launch.source
            needed = queue.programs.local_bytes(queue.prepare(launch).kernel) if has_slabs else 0
            if needed <= room:
                usual.append(kind)
                room -= needed
    return tuple(sorted(usual))


class _Chainer:
    def __init__(
        self, traits: Traits, kinds: tuple[Kind, ...], sizes: list[int], table: int, unused: int
    ) -> None:
        # Of the blocks that outlast a replay, as weights do; 0 for the others.
        self._sizes = sizes
        self._traits, self._kinds, self._table, self._unused = traits, kinds, table, unused
        self._numbers = {kind: number for number, kind in enumerate(kinds)}

    def joined(self, starts: list[Start], kinds: list[Kind | None]) -> Iterator[Start]:
        """Yield `starts`, with chains in the place of runs of those that can be links."""
        pairs = zip(starts, kinds, strict=True)
        for are_links, group in groupby(pairs, lambda pair: pair[1] in self._numbers):
            run: list[Any] = [*group]
            first = 0
            while are_links and len(run) - first >= _LEAST_LINKS:
                links, slots = self._fitting(run, first)
                if len(links) < _LEAST_LINKS:
                    break
                members = [start for start, _ in run[first : first + len(links)]]
                yield self._chain(members, links, slots)
                first += len(links)
            yield from (start for start, _ in run[first:])

    def _fitting(self, run: list[tuple[Start, Kind]], first: int) -> tuple[list[Link], list[int]]:
        """Return the links from `first` on that one launch can take, and its slots' blocks."""
        links: list[Link] = []
        slots, held, whole = {self._table: 0}, 0, 0
        for at in range(first, len(run)):
            start, kind = run[at]
            new = [block for block in dict.fromkeys(start.blocks) if block not in slots]
            wider = slots | {block: slot for slot, block in enumerate(new, len(slots))}
            places = [wider[block] for block in start.blocks]
            arguments = start.offsets, start.scalars, start.table or b""
            link = Link(start.launch, self._numbers[kind], places, *arguments)
            own_held, own_whole = chain.bytes_of(link)
            held, whole = held + own_held, whole + own_whole
            if len(wider) > 1 + SLOTS or not chain.has_room(held, whole):
                break
            links.append(link)
            slots = wider
        return links, [*slots]

    def _chain(self, members: list[Start], links: list[Link], blocks: list[int]) -> Start:
        groups = max(chain.groups_of(link.launch) for link in links)
        blocks += [self._unused] * (1 + SLOTS - len(blocks))
        most = {block: start.nbytes for start in reversed(members) for block in start.blocks}
        # A block that is far larger than its first link's arrays is read only in part.
        fetched = [
            size if (size := self._sizes[x]) <= min(2 * most.get(x, 0), _MOST_FETCHED) else 0
            for x in blocks
        ]
        launch = chain.plan_chain(self._traits, self._kinds, groups)
        table = chain.table_of(links, fetched)
        counts = Counter(member.launch.label for member in members)
        listed = "; ".join(f"{count} x {name}" for name, count in counts.items())
        nbytes, label = sum(x.nbytes for x in members), f"{len(members)} links: {listed}"
        return Start(launch, tuple(blocks), (0,) * len(blocks), (), nbytes, table, (), label)
