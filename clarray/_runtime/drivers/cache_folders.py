"""Working without the cache folders of PoCL and pyopencl, as in a read-only home.

PoCL writes each kernel to its folder and loads it from there. If it cannot, it lists no device,
fails every build, or aborts the process. pyopencl fails to make a kernel object.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs
import pyopencl as cl

from clarray._runtime.exiting import at_the_very_end
from clarray._runtime.pyopencl_private import turn_cache_off

_VARIABLE = "POCL_CACHE_DIR"


def drop_unusable_pyopencl_cache() -> None:
    """Turn pyopencl's cache off if it could not be written."""
    if not _is_writeable(_nearest(platformdirs.user_cache_path("pytools"))):
        turn_cache_off()


def make_kernel(program: Any, name: str) -> cl.Kernel:
    """Return a kernel object, doing without pyopencl's cache if that turns out to be damaged."""
    try:
        return cl.Kernel(program, name)
    except cl.Error:
        raise
    except Exception:  # Whatever SQLite or pickle makes of the damage.
        turn_cache_off()
        return cl.Kernel(program, name)


@contextlib.contextmanager
def usable_pocl_cache() -> Iterator[None]:
    """While PoCL starts, point it at a temporary folder if its own is of no use."""
    given = os.environ.get(_VARIABLE)
    substitute = None
    if os.name == "posix" and not _holds_programs(pocl_folder()):
        with contextlib.suppress(OSError):
            substitute = tempfile.mkdtemp(prefix="clarray-")
    if substitute is None:
        yield
        return
    at_the_very_end(lambda: shutil.rmtree(substitute, ignore_errors=True))
    os.environ[_VARIABLE] = substitute
    try:
        yield
    finally:
        # A child process could outlive the folder.
        del os.environ[_VARIABLE]
        if given is not None:
            os.environ[_VARIABLE] = given


def pocl_folder() -> Path:
    """Return the folder in which the environment tells PoCL to keep programs."""
    home = os.environ.get("HOME")
    root = os.environ.get("XDG_CACHE_HOME") or ("/tmp" if home is None else f"{home}/.cache")
    return Path(os.environ.get(_VARIABLE) or f"{root}/pocl/kcache")


def _holds_programs(folder: Path) -> bool:
    """Tell whether `folder` could be made, written to and run from."""
    nearest = _nearest(folder)
    return _is_writeable(nearest) and not os.statvfs(nearest).f_flag & getattr(os, "ST_NOEXEC", 0)


def _nearest(folder: Path) -> Path:
    """Return `folder` if it exists, or else the place where it would have to be made."""
    return next(filter(os.path.lexists, (folder, *folder.absolute().parents)), folder)


def _is_writeable(folder: Path) -> bool:
    return os.access(folder, os.W_OK | os.X_OK) and folder.is_dir()
