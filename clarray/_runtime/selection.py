"""Choosing the device that new arrays go to, and the functions that act on whole devices."""

import contextlib
import functools
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TypeAlias

from clarray._runtime.device import Device
from clarray._runtime.drivers.discovery import device_problems, find_devices, is_pocl
from clarray._runtime.drivers.host_process import (
    roomy_thread_stacks,
    signal_handlers_kept,
    threads_deaf_to_signals,
)
from clarray._runtime.exiting import driver_lock, expect_exit
from clarray._runtime.forking import note_driver_use, owns_drivers
from clarray._runtime.pool import MemoryInfo
from clarray._runtime.programs import CacheInfo
from clarray._runtime.queue import Queue

DeviceLike: TypeAlias = Device | str | int | None

_found: list[Device] = []
_finding = driver_lock()
_chosen: ContextVar[Device | None] = ContextVar("clarray device", default=None)


def devices() -> list[Device]:
    """List the usable devices, best first: GPUs come before CPUs.

    Raises RuntimeError if there is none, with the reasons and what to install.

    >>> cpus = [device for device in xp.devices() if device.kind == "cpu"]
    >>> xp.default_device() in xp.devices()
    True
    """
    note_driver_use()
    expect_exit()
    with _finding:
        if not _found:
            with signal_handlers_kept(), roomy_thread_stacks(), threads_deaf_to_signals():
                found = [Device(each) for each in find_devices()]
            _found.extend(found)
    return list(_found)


def default_device() -> Device:
    """Return the device for new arrays.

    That is the one of the innermost `use_device`, else the one that the environment variable
    CLARRAY_DEVICE names, else the first of `devices()`. Raises ValueError if that variable matches
    no device.

    >>> xp.empty(3).device is xp.default_device()
    True
    """
    return _chosen.get() or _process_default()


@contextlib.contextmanager
def use_device(device: Device | str | int) -> Iterator[Device]:
    """Make `device` the default in this thread or task, for the length of a `with` block.

    - `device`: a Device, "gpu", "cpu", an index into `devices()`, or part of the name of a device
      or of its driver, in any case. The first match is taken. Every `device` argument takes these.

    Arrays that exist stay where they are. Entering the block raises ValueError, with a list of the
    devices, if none matches, and TypeError for any other kind of argument.

    >>> with xp.use_device(0) as device:
    ...     x = xp.empty(3)
    >>> x.device is device is xp.devices()[0]
    True
    """
    chosen = to_device("use_device", device)
    token = _chosen.set(chosen)
    try:
        yield chosen
    finally:
        _chosen.reset(token)


def inherited_device() -> Device | None:
    """Return a device of the process that this one was forked from, if that had any.

    It refuses all work.
    """
    return _found[0] if _found and not owns_drivers() else None


def set_process_default(index: int) -> None:
    """Make `devices()[index]` the default of every thread, and of the processes that they start."""
    os.environ["CLARRAY_DEVICE"] = str(index)
    _process_default.cache_clear()


def synchronize(device: DeviceLike = None) -> None:
    """Wait until all the work given to a device is done. Only timing needs this: reads wait anyway.

    - `device`: as for `use_device`, or None for every device.

    >>> import time
    >>> start = time.perf_counter()
    >>> x = xp.ones(1000, dtype=xp.float32)
    >>> xp.synchronize()
    >>> seconds = time.perf_counter() - start
    """
    queues = _open_queues() if device is None else [to_device("synchronize", device)._queue]
    for queue in queues:
        queue.finish()
        if queue.late_checks:
            queue.raise_late_errors()


def flush_all() -> None:
    """Start the work that waits on any device."""
    for device in _found:
        if device._opened is not None:
            device._queue.flush()


def cache_info() -> CacheInfo:
    """Count the programs that this process has built and reused, over all devices.

    The result is a named tuple of `builds`, the programs that a driver was asked to build; `hits`,
    the launches whose program was already built; and `programs`, those now held in memory.

    >>> x = xp.ones(8, dtype=xp.float32)
    >>> y = x * 2
    >>> before = xp.cache_info().builds
    >>> y = x * 3  # A new scalar needs no new program.
    >>> xp.cache_info().builds - before
    0
    """
    flush_all()
    counts = [queue.programs.info() for queue in _open_queues()]
    return CacheInfo(*map(sum, zip(CacheInfo(0, 0, 0), *counts, strict=True)))


def memory_info(device: DeviceLike = None) -> MemoryInfo:
    """Report the memory that clarray holds on a device.

    - `device`: as for `use_device`, or None for the default device.

    The result is a named tuple of bytes: `used` by live arrays, `cached` for reuse, the `peak` of
    those two together since the last `empty_cache`, and the device's `total`.

    >>> x = xp.empty(1_000_000, dtype=xp.float32)
    >>> xp.memory_info().used >= x.nbytes
    True
    """
    return to_device("memory_info", device)._queue.pool.info()


def empty_cache() -> None:
    """Give the memory that no array uses back to the drivers, and restart `memory_info().peak`.

    It acts on every device, and drops rearranged copies of weights. Arrays and built programs are
    not affected.

    >>> x = xp.empty(1_000_000, dtype=xp.float32)
    >>> del x
    >>> xp.empty_cache()
    >>> xp.memory_info().cached
    0
    """
    for queue in _open_queues():
        queue.pool.release()
        queue.pool.reset_peak()


def to_device(function: str, device: DeviceLike) -> Device:
    """Return the device that `device` names; None names the default."""
    if isinstance(device, Device):
        return device
    if device is None:
        return default_device()
    if not isinstance(device, str | int) or isinstance(device, bool):
        raise TypeError(f"{function}: a device is a Device, a name or an index, not {device!r}")
    wanted = str(device).strip().lower()
    for index, candidate in enumerate(devices()):
        if wanted in ("cpu", "gpu"):
            matches = candidate.kind == wanted
        elif isinstance(device, int) or (wanted.isdecimal() and int(wanted) < len(_found)):
            matches = index == int(wanted)
        else:
            # A lone digit is an index that is out of range, not part of a name.
            names = f"{candidate.name} {candidate.driver}".lower()
            names += " pocl" * is_pocl(candidate._cl_device)
            matches = len(wanted) > 1 and wanted in names
        if matches:
            return candidate
    listed = "; ".join(f"{index}: {each.name} ({each.kind})" for index, each in enumerate(_found))
    message = f"{function}: no device matches {device!r}. The devices are {listed}"
    raise ValueError("\n".join([message, *device_problems()]))


@functools.cache
def _process_default() -> Device:
    return to_device("CLARRAY_DEVICE", os.environ.get("CLARRAY_DEVICE") or 0)


def _open_queues() -> list[Queue]:
    return [device._queue for device in _found if device._opened is not None]
