"""Settings of the whole process that drivers change, or depend on."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
from collections.abc import Iterator

# Room for any C library's struct sigaction or pthread_attr_t.
_STRUCT_BYTES = 256
_LEAST_STACK = 8 << 20
_CLASSIC_SIGNALS = range(1, 32)

_libc = None if sys.platform == "win32" else ctypes.CDLL(None)
_changing_sigchld = threading.RLock()


@contextlib.contextmanager
def signal_handlers_kept() -> Iterator[None]:
    """Undo the handlers that a driver installs. LLVM's swallow SIGUSR1, for one."""
    if _libc is None:
        yield
        return
    before = []
    for number in _CLASSIC_SIGNALS:
        action = ctypes.create_string_buffer(_STRUCT_BYTES)
        if _libc.sigaction(number, None, action) == 0:
            before.append((number, action, signal.getsignal(number)))
    try:
        yield
    finally:
        for number, action, handler in before:
            # The program itself may have set a handler meanwhile, in another thread.
            if signal.getsignal(number) is handler:
                _libc.sigaction(number, action, None)


@contextlib.contextmanager
def roomy_thread_stacks() -> Iterator[None]:
    """Give the threads that a driver starts room for private arrays, whatever `ulimit -s` says."""
    if _libc is None or not hasattr(_libc, "pthread_setattr_default_np"):
        yield
        return
    attributes, size = ctypes.create_string_buffer(_STRUCT_BYTES), ctypes.c_size_t()
    _libc.pthread_getattr_default_np(attributes)
    _libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
    _libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(max(size.value, _LEAST_STACK)))
    _libc.pthread_setattr_default_np(attributes)
    try:
        yield
    finally:
        _libc.pthread_attr_setstacksize(attributes, size)
        _libc.pthread_setattr_default_np(attributes)
        _libc.pthread_attr_destroy(attributes)


def stack_bytes() -> int:
    """Return the size of this thread's stack, or 0 if the system does not tell it."""
    if _libc is None or not hasattr(_libc, "pthread_getattr_np"):
        return 0
    attributes, size = ctypes.create_string_buffer(_STRUCT_BYTES), ctypes.c_size_t()
    if _libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes) == 0:
        _libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
        _libc.pthread_attr_destroy(attributes)
    return size.value


@contextlib.contextmanager
def threads_deaf_to_signals() -> Iterator[None]:
    """Block signals from outside in the threads that a driver starts, and so in their children.

    A terminal sends Ctrl-C to PoCL's linker too, and PoCL aborts the process if a link fails.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.Signals[name] for name in names])
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def ignores_children() -> bool:
    """Tell whether SIGCHLD is ignored, so that no child's exit status can be had."""
    if _libc is None:
        return False
    action = ctypes.create_string_buffer(_STRUCT_BYTES)
    with _changing_sigchld:
        _libc.sigaction(signal.SIGCHLD, None, action)
    # The struct starts with the handler.
    return ctypes.c_void_p.from_buffer(action).value == signal.SIG_IGN


@contextlib.contextmanager
def children_reported() -> Iterator[None]:
    """Stop ignoring SIGCHLD for a while. PoCL takes a linker with no exit status to have failed."""
    with _changing_sigchld:
        if _libc is None or not ignores_children():
            yield
            return
        ignoring, default = (ctypes.create_string_buffer(_STRUCT_BYTES) for _ in range(2))
        _libc.sigaction(signal.SIGCHLD, None, ignoring)
        try:
            _libc.sigaction(signal.SIGCHLD, default, None)
            yield
        finally:
            _libc.sigaction(signal.SIGCHLD, ignoring, None)
            _collect_children()


def _collect_children() -> None:
    """Do for the children that ended meanwhile what the program counts on the system to do."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
