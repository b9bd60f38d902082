"""The values that planners hand to the runtime."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from struct import Struct
from typing import Any, NamedTuple, TypeAlias

from clarray._runtime.pool import Block

# The most that a command's table can hold.
TABLE_BYTES = 1 << 17


@dataclass(frozen=True, slots=True)
class Launch:
    """One kernel call, complete but for the arrays and scalars that it is run on.

    A kernel takes its buffers, then one struct with their offsets and `params`, then its scalars.
    """

    source: str
    # For the compiler.
    options: str
    kernel: str
    label: str
    global_size: tuple[int]
    group_size: tuple[int]
    arrays: tuple[str, ...]
    offsets: Struct
    params: bytes
    scalars: tuple[str, ...]
    # Roughly, the elements or multiply-adds that a CPU would do in its time; 0 if it is short.
    work: int = 0
    # A bound on the indices that it forms.
    reach: int = 0
    # Whether it fills its last array, a scratch one, from weights: see `_graph/keeping.py`.
    derives: bool = False
    # What each queue has made ready for it. A changed copy starts with none.
    prepared: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Plan:
    """The launches of one operation, and the bytes of each scratch array that they share."""

    launches: tuple[Launch, ...] = ()
    scratch: Mapping[str, int] = field(default_factory=dict)
    # How its sums are ordered: plans that agree on this give equal bits for equal loaded values.
    order: Hashable = None
    # Arrays that it is sure not to write.
    only_read: frozenset[str] = frozenset()
    # The factors of a product that it could compute as it loads them, and how often it loads each.
    loads: Mapping[str, int] = field(default_factory=dict)
    # The operation that `_graph` has made of it. A changed copy starts with none.
    recorded: list[Any] = field(default_factory=list, init=False, compare=False, repr=False)

    def __add__(self, later: "Plan") -> "Plan":
        return Plan(self.launches + later.launches, {**self.scratch, **later.scratch})


# A launch; a block and an offset, in elements, for each of its arrays; its NumPy scalars; the bytes
# that a profile reports as its traffic; and perhaps a table of steps, sent with the scalars.
Command: TypeAlias = tuple[Launch, Sequence[Block], Sequence[int], Sequence[Any], int, bytes | None]


class Start(NamedTuple):
    """A command of a replay, whose blocks are numbers."""

    launch: Launch
    blocks: tuple[int, ...]
    offsets: Sequence[int]
    scalars: Sequence[Any]
    nbytes: int
    table: bytes | None
    # The place and the number of each scalar that a replay works out anew.
    deferred: tuple[tuple[int, int], ...]
    # Its line in an explanation.
    label: str
