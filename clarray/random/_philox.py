"""The state of a stream of random numbers."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import SeedSequence

from clarray._ops.core import host
from clarray._ops.core.base import Array
from clarray._ops.random import Ticket

_NAME = "clarray.Philox4x32"
_VERSION = 1


class Philox:
    """A key and a count of draws, from which a device makes numbers by Philox 4x32-10.

    `seed` is None for fresh entropy, an integer of any size, a sequence of them or a SeedSequence.
    """

    __module__ = "clarray.random"

    def __init__(self, seed: Any = None) -> None:
        self._lock = threading.Lock()
        self._reseed(seed)

    @property
    def seed_seq(self) -> SeedSequence:
        """The SeedSequence that the stream began from."""
        return self._seeds

    @property
    def state(self) -> dict[str, Any]:
        """The place in the stream, as a dict of plain values. Assign it to go back there."""
        with self._lock:
            place = {"key": self._key, "counter": self._counter}
        return {"bit_generator": _NAME, "version": _VERSION, "state": place}

    @state.setter
    def state(self, state: Mapping[str, Any]) -> None:
        if not isinstance(state, Mapping):
            raise TypeError(f"state must be a dict from clarray, not {type(state).__name__}")
        found = state.get("bit_generator"), state.get("version")
        if found != (_NAME, _VERSION):
            raise ValueError(f"state must be of {_NAME} version {_VERSION}, not of {found}")
        place = state.get("state", {})
        key, counter = place.get("key"), place.get("counter")
        if not all(isinstance(word, int) and 0 <= word < 2**64 for word in (key, counter)):
            raise ValueError(f"state needs a key and a counter of 64 bits each, not {place}")
        with self._lock:
            self._key, self._counter = key, counter

    def spawn(self, n_children: int) -> list["Philox"]:
        """Return new streams, independent of this one and of each other."""
        with self._lock:
            return [Philox(seeds) for seeds in self._seeds.spawn(n_children)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Philox, (self._seeds,), self.state

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self.state = state

    def _reseed(self, seed: Any) -> None:
        if isinstance(seed, Array):
            seed = host.download(seed).tolist()
        seeds = seed if isinstance(seed, SeedSequence) else SeedSequence(seed)
        key, counter = seeds.generate_state(2, np.uint64).tolist()
        with self._lock:
            self._seeds, self._key, self._counter = seeds, key, counter

    def _ticket(self) -> Ticket:
        """Take the next draw of the stream."""
        return Ticket(*map(np.uint64, self._advance()))

    def _advance(self) -> tuple[int, int]:
        with self._lock:
            key, call = self._key, self._counter
            self._counter = (call + 1) % 2**64
        return key, call
