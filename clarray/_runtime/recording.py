"""Diverting a thread's launches and allocations to a recorder, while it is in a fused function."""

from collections.abc import Mapping
from threading import get_ident
from typing import Any, Protocol

from clarray._runtime.launch import Plan
from clarray._runtime.pool import Memory, Pool


class Recorder(Protocol):
    """Takes work in place of a device, and gives it to the device later."""

    def allocate(self, pool: Pool, nbytes: int) -> Memory:
        """Stand in for `Pool.allocate`."""

    def record(self, queue: Any, plan: Plan, operands: Mapping[str, Any]) -> None:
        """Stand in for `Queue.run`."""

    def check_owns(self, function: str, memory: Memory) -> None:
        """Refuse a write to memory that the function being recorded did not allocate."""


# By thread. It is nearly always empty, and testing that is all that eager calls pay.
recorders: dict[int, Recorder] = {}


def current_recorder() -> Recorder | None:
    """Return this thread's recorder, if it has one."""
    return recorders.get(get_ident())


def check_may_read(function: str) -> None:
    """Refuse to hand an array's values to a function that is being recorded."""
    if recorders and current_recorder():
        raise RuntimeError(
            f"{function}: a fused function cannot read the values of an array; choose between "
            "values with where, or return the array and read it outside"
        )
