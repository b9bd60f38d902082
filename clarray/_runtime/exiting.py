"""Leaving the drivers at rest when the program ends.

Python stops a daemon thread by unwinding its stack, which aborts the process if the thread is on
its way out of a driver. So the last thread takes every lock under which drivers are called, and
keeps them. It does so after all exit handlers, which may compute, or join a thread that does.
"""

import atexit
import contextlib
import functools
import threading
from collections.abc import Callable

from clarray._runtime.forking import owns_drivers

_locks: list["threading.RLock"] = []
_actions: list[Callable[[], None]] = []
# The thread that ends the program, once it wants the locks.
_last_thread: list[int] = []


def driver_lock() -> "threading.RLock":
    """Return a lock for calls to a driver. Of two that nest, make the outer one first."""
    lock = threading.RLock()
    _locks.append(lock)
    return lock


def at_the_very_end(action: Callable[[], None]) -> None:
    """Have `action` run once no other thread can call a driver; the last given runs first."""
    _actions.append(action)


def give_way_to_exit() -> None:
    """If another thread is ending the program, drop every lock and never return.

    Call this before a long stay in a driver. Locks are not fair, so a thread that goes from one
    such stay to the next could keep the program from ending.
    """
    if _last_thread and threading.get_ident() not in _last_thread:
        for lock in _locks:
            with contextlib.suppress(RuntimeError):
                while True:
                    lock.release()
        threading.Event().wait()


class _End:
    """Python drops the arguments of exit handlers after the last has run."""

    def __del__(self) -> None:
        if owns_drivers():
            _last_thread.append(threading.get_ident())
            for lock in _locks:
                lock.acquire()
            for action in reversed(_actions):
                action()


@functools.cache
def expect_exit() -> None:
    """Arrange all this, before the first call to a driver."""
    atexit.register(id, _End())
