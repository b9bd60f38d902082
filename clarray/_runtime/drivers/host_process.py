"""Settings of the whole process that drivers change, or depend on."""

import contextlib
import ctypes
import signal
import sys
from collections.abc import Iterator

# Room for any C library's struct sigaction or pthread_attr_t.
_STRUCT_BYTES = 256
_LEAST_STACK = 8 << 20
_CLASSIC_SIGNALS = range(1, 32)

_libc = None if sys.platform == "win32" else ctypes.CDLL(None)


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
