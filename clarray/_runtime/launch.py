"""The values that planners hand to the runtime."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from struct import Struct
from typing import Any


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
    # What each queue has made ready for it. A changed copy starts with none.
    prepared: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Plan:
    """The launches of one operation, and the bytes of each scratch array that they share."""

    launches: tuple[Launch, ...] = ()
    scratch: Mapping[str, int] = field(default_factory=dict)
    # What the plan computes, if fusion can do the same as part of another kernel.
    recipe: object = None
    # How its sums are ordered: plans that agree on this give equal bits for equal loaded values.
    order: Hashable = None

    def __add__(self, later: "Plan") -> "Plan":
        return Plan(self.launches + later.launches, {**self.scratch, **later.scratch})
