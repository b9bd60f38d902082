"""Errors that only values show, in a compiled function: a kernel notes them, and a wait raises."""

from typing import Any, NamedTuple

import numpy as np

from clarray._graph import modes
from clarray._graph.trace import current_trace
from clarray._graph.unplanned import put_off
from clarray._kernels.indexing.visit import plan_check
from clarray._ops.core import copying, host
from clarray._ops.core.base import A, Array
from clarray._ops.core.running import run
from clarray._runtime.device import Device
from clarray._runtime.queue import Queue
from clarray._types import dtypes
from clarray._types.sizes import derive

_NO_FAULT = np.zeros(4, np.uint32)


class Complaint(NamedTuple):
    """An error whose message lacks only the bad value, which goes in the place of `{}`."""

    error: type[Exception]
    message: str
    is_unsigned: bool = False

    def about(self, value: Any) -> Exception:
        """Return the error."""
        return self.error(self.message.replace("{}", str(value), 1))


class Check(NamedTuple):
    """What a kernel needs to check integers: the least that is valid, and its further operands."""

    lowest: int
    operands: dict[str, Any]


class _Faults:
    """The words that one queue's kernels note a fault in (see faults.h), and what each means."""

    def __init__(self, device: Device) -> None:
        self._queue = device._queue
        with modes.using(modes.AUTOMATIC):
            self.words = host.upload_table(_NO_FAULT, device)
        self._sites: dict[Complaint, int] = {}

    def site(self, complaint: Complaint, line: str) -> np.uint32:
        """Return the number that stands for a complaint about a line of the user's."""
        complaint = complaint._replace(message=f"{complaint.message}, in a compiled function{line}")
        with self._queue.lock:
            return np.uint32(self._sites.setdefault(complaint, len(self._sites)))

    def __call__(self) -> None:
        """Raise the error that has been noted, if any. The queue's lock is held."""
        found = np.empty_like(_NO_FAULT)
        self._queue.read(self.words._memory, 0, found)
        if found[0]:
            self._queue.write(self.words._memory, _NO_FAULT)
            complaint = list(self._sites)[found[1]]
            value = int(found[2]) | int(found[3]) << 32
            raise complaint.about(value if complaint.is_unsigned else (value ^ 2**63) - 2**63)


_faults: dict[Queue, _Faults] = {}


def are_wanted() -> bool:
    """Tell whether this thread is tracing a compiled function, which cannot wait."""
    return bool(modes.modes) and modes.current().refuser == "compiled"


def check_for(device: Device, complaint: Complaint, lowest: int) -> Check:
    """Return a check for a kernel of the function that is being traced."""
    trace, queue = current_trace(), device._queue
    assert trace is not None
    faults = _faults.get(queue) or _faults.setdefault(queue, _Faults(device))
    trace.late_checks[faults] = None
    site = derive(faults.site, complaint, modes.users_line())
    return Check(lowest, {"faults": faults.words, "site": site})


def checked(picks: A, size: int, check: Check | None) -> A:
    """Return `picks` as int64, NOWHERE for those that fail the check or are not below `size`."""
    if check is None:
        return copying.cast(picks, dtypes.INT64)
    device = picks._device
    out = copying.empty(type(picks), picks.shape, dtypes.INT64, device)
    plan = put_off(plan_check, device._traits, picks._layout, check.lowest, size)
    run(device, plan, {"picks": picks, "out": out, **check.operands})
    return out


def raise_if(failed: Array, error: type[Exception], message: str) -> None:
    """Raise if the whole, 0-d `failed` is not 0: now, or in a compiled function at a wait."""
    if are_wanted():
        check = check_for(failed._device, Complaint(error, message), 0)
        checked(copying.cast(failed, dtypes.INT64), 1, check)
    elif host.download(failed):
        raise error(message)
