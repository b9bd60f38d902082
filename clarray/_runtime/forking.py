"""Refusing to compute in a forked process, where a driver would wait for threads that are gone."""

import ctypes
import os
from collections.abc import Callable


class Drivers:
    """Whether this process has started its drivers, or is a fork of one that had."""

    started = False
    inherited = False


def note_driver_use() -> None:
    """Record that this process is about to start its drivers."""
    refuse_if_forked()
    Drivers.started = True


def owns_drivers() -> bool:
    """Tell whether this process may call the drivers."""
    return not Drivers.inherited


def refuse_if_forked() -> None:
    """Raise if the drivers were started by a process of which this one is a fork."""
    if Drivers.inherited:
        raise RuntimeError(
            "clarray cannot be used here: this process is a fork of one that had already used it, "
            "and OpenCL drivers do not survive a fork. Start processes with "
            'multiprocessing.get_context("spawn"), or fork before the first use of clarray'
        )


def never_free(owner: object) -> None:
    """Keep the driver's objects in `owner` even while the interpreter shuts down.

    Releasing them could block a fork's exit, or take memory from under a kernel in flight.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


def before_each_fork(action: Callable[[], None]) -> None:
    """Have `action` run in this process whenever it is about to fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=action)


def in_each_fork(action: Callable[[], None]) -> None:
    """Have `action` run first in each fork of this process."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=action)


def _after_fork() -> None:
    Drivers.inherited = Drivers.started


in_each_fork(_after_fork)
