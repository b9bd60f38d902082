"""Timing the kernels that a block of code launches."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from clarray._pickles import pickled
from clarray._runtime.queue import Launched
from clarray._runtime.selection import DeviceLike, to_device


@pickled
class KernelRecord(NamedTuple):
    """One launch."""

    name: str
    seconds: float
    """Time on the device."""
    bytes: int
    """The sizes of its inputs and outputs added up, less the repeats of a broadcast."""


@pickled
class Profile:
    """The launches of a `with profile()` block, in order. Printing it gives a table."""

    def __init__(self) -> None:
        self.kernels: list[KernelRecord] = []

    @property
    def seconds(self) -> float:
        """The device time of all the launches."""
        return sum(record.seconds for record in self.kernels)

    def __str__(self) -> str:
        groups: dict[str, list[KernelRecord]] = {}
        for record in self.kernels:
            groups.setdefault(record.name, []).append(record)
        rows = sorted(groups.items(), key=lambda group: -sum(each.seconds for each in group[1]))
        width = max(map(len, ["kernel", *groups]))
        lines = [f"{'kernel':{width}} {'calls':>6} {'ms':>10} {'MB':>10} {'GB/s':>8}"]
        for name, records in [*rows, ("total", self.kernels)]:
            seconds = sum(record.seconds for record in records)
            nbytes = sum(record.bytes for record in records)
            rate = nbytes / seconds / 1e9 if seconds else 0.0
            figures = f"{len(records):6} {seconds * 1e3:10.3f} {nbytes / 1e6:10.2f} {rate:8.1f}"
            lines.append(f"{name:{width}} {figures}")
        return "\n".join(lines)


@contextlib.contextmanager
def profile(device: DeviceLike = None) -> Iterator[Profile]:
    """Record the kernels that run on a device during a `with` block.

    - `device`: as for `use_device`, or None for the default device.

    The block gets a Profile, which is filled as the block ends, after a wait for those kernels. Its
    `kernels` lists the `name`, the `seconds` on the device and the `bytes` of each launch, and its
    `seconds` is their total. Printing it gives a table, with the slowest kernel first.

    >>> x = xp.asarray([1, 2, 3], dtype=xp.float32)
    >>> with xp.profile() as p:
    ...     y = xp.softmax(x)
    >>> [kernel.name for kernel in p.kernels]
    ['softmax']
    """
    queue = to_device("profile", device)._queue
    result = Profile()
    log: list[Launched] = []
    queue.start_log(log)
    try:
        yield result
    finally:
        queue.stop_log(log)
        result.kernels.extend(
            KernelRecord(label, (event.profile.end - event.profile.start) * 1e-9, nbytes)
            for label, event, nbytes in log
        )
