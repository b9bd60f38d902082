"""The state of a stream of random numbers.

A compiled function changes no state while it is traced. Each replay makes its changes, in order.
"""

import operator
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.random import SeedSequence

from clarray._graph import modes
from clarray._graph.trace import Deferred, current_trace
from clarray._ops.core import host
from clarray._ops.core.base import Array
from clarray._ops.random import Ticket

_NAME = "clarray.Philox4x32"
_VERSION = 1


class _Place:
    """Where a stream began, and where it is."""

    def __init__(self, seed: Any) -> None:
        self.lock = threading.Lock()
        self.reseed(seed)

    def reseed(self, seed: Any) -> None:
        seeds = seed if isinstance(seed, SeedSequence) else SeedSequence(seed)
        key, counter = seeds.generate_state(2, np.uint64).tolist()
        with self.lock:
            self.seeds, self.key, self.counter = seeds, key, counter

    def go_to(self, state: Mapping[str, Any]) -> None:
        key, counter = _words_of(state)
        with self.lock:
            self.key, self.counter = key, counter

    def spawn(self, count: int) -> list[SeedSequence]:
        with self.lock:
            return self.seeds.spawn(count)

    def advance(self) -> tuple[int, int]:
        with self.lock:
            key, call = self.key, self.counter
            self.counter = (call + 1) % 2**64
        return key, call

    def ticket(self) -> Ticket:
        return Ticket(*map(np.uint64, self.advance()))


class Philox:
    """A key and a count of draws, from which a device makes numbers by Philox 4x32-10.

    `seed` is None for fresh entropy, an integer of any size, a sequence of them or a SeedSequence.
    """

    __module__ = "clarray.random"

    # If it stands for the argument of a compiled function, the place that each replay is given.
    _given: Deferred | None = None

    def __init__(self, seed: Any = None) -> None:
        seed = _on_host(seed)
        self._place = _Place(0 if type(seed) is Deferred else seed)
        if trace := current_trace():
            trace.objects.append(weakref.ref(self))
            self._change(_Place.reseed, seed)

    @property
    def seed_seq(self) -> SeedSequence:
        """The SeedSequence that the stream began from."""
        _check_not_traced("seed_seq")
        return self._place.seeds

    @property
    def state(self) -> dict[str, Any]:
        """The place in the stream, as a dict of plain values. Assign it to go back there."""
        _check_not_traced("state")
        with self._place.lock:
            place = {"key": self._place.key, "counter": self._place.counter}
        return {"bit_generator": _NAME, "version": _VERSION, "state": place}

    @state.setter
    def state(self, state: Mapping[str, Any]) -> None:
        _words_of(state)
        self._change(_Place.go_to, state)

    def spawn(self, n_children: int) -> list["Philox"]:
        """Return new streams, independent of this one and of each other."""
        return [*map(Philox, _items(self._change(_Place.spawn, n_children), n_children))]

    def __reduce__(self) -> tuple[Any, ...]:
        return Philox, (self.seed_seq,), self.state

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self.state = state

    def _twin(self, given: Deferred) -> "Philox":
        """Return what a trace uses in the place of this argument."""
        twin = object.__new__(Philox)
        twin._place, twin._given = self._place, given
        given.trace.objects.append(weakref.ref(twin))
        return twin

    def _change(self, change: Callable[..., Any], *arguments: Any) -> Any:
        """Call a method of the place: now, or in a trace at each replay."""
        if (trace := current_trace()) is None:
            return change(self._place, *arguments)
        place = self._given if self._given and self._given.trace is trace else self._place
        return trace.defer(None, change, place, *arguments)

    def _reseed(self, seed: Any) -> None:
        self._change(_Place.reseed, _on_host(seed))

    def _ticket(self) -> Ticket:
        """Take the next draw of the stream."""
        return Ticket(*_items(self._change(_Place.ticket), 2))

    def _advance(self) -> tuple[int, int]:
        return self._place.advance()


def _items(values: Any, count: int) -> Any:
    if type(values) is not Deferred:
        return values
    return [values.trace.defer(None, operator.getitem, values, at) for at in range(count)]


def _on_host(seed: Any) -> Any:
    return host.download(seed).tolist() if isinstance(seed, Array) else seed


def _words_of(state: Mapping[str, Any]) -> tuple[int, int]:
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be a dict from clarray, not {type(state).__name__}")
    found = state.get("bit_generator"), state.get("version")
    if found != (_NAME, _VERSION):
        raise ValueError(f"state must be of {_NAME} version {_VERSION}, not of {found}")
    place = state.get("state", {})
    key, counter = place.get("key"), place.get("counter")
    if not all(isinstance(word, int) and 0 <= word < 2**64 for word in (key, counter)):
        raise ValueError(f"state needs a key and a counter of 64 bits each, not {place}")
    return key, counter


def _check_not_traced(what: str) -> None:
    if current_trace():
        raise RuntimeError(
            f"compile: a compiled function cannot read the {what} of a random generator, nor copy "
            f"one{modes.users_line()}"
        )
