"""What is kept of each built program for later processes: a bounded folder of checked files."""

import contextlib
import hashlib
import os
import threading
from pathlib import Path

import platformdirs

from clarray._runtime.drivers import pocl_cache

_FORMAT = "programs-2"
_DIGEST_BYTES = 32
_MOST_ENTRIES = 8192


class DamagedEntryError(Exception):
    """An entry is there, but is not as it was written."""


def has(key: str) -> bool:
    """Tell whether anything was saved under `key`."""
    return os.access(_path(key), os.R_OK)


def load(key: str) -> bytes | None:
    """Return what was saved under `key`, or None if nothing was."""
    path = _path(key)
    try:
        saved = path.read_bytes()
    except OSError:
        return None
    contents = saved[_DIGEST_BYTES:]
    if hashlib.sha256(contents).digest() != saved[:_DIGEST_BYTES]:
        raise DamagedEntryError(path)
    with contextlib.suppress(OSError):
        os.utime(path)
    return contents


def save(key: str, contents: bytes) -> None:
    """Keep `contents` if the folder can be written, in place of the entries longest unused."""
    path = _path(key)
    unfinished = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            unfinished.write_bytes(hashlib.sha256(contents).digest() + contents)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
        # Counting takes milliseconds, so only the one name in 16 that starts with 0 does it.
        if path.name.startswith("0"):
            _prune(path.parent)


def remove(key: str) -> None:
    """Delete what was saved under `key`, if that can be done."""
    with contextlib.suppress(OSError):
        _path(key).unlink()


def clear() -> list[Path]:
    """Remove every saved program, and return the folders that held them."""
    for folder in _folder().parent.glob("programs-*"):
        for entry in folder.iterdir():
            entry.unlink(missing_ok=True)
    return [_folder(), pocl_cache.clear()]


def _folder() -> Path:
    return platformdirs.user_cache_path("clarray") / _FORMAT


def _path(key: str) -> Path:
    return _folder() / hashlib.sha256(key.encode()).hexdigest()


def _prune(folder: Path) -> None:
    with os.scandir(folder) as listing:
        entries = list(listing)
    if len(entries) > _MOST_ENTRIES:
        entries.sort(key=lambda entry: entry.stat().st_mtime_ns)
        for path in map(Path, entries[: -(_MOST_ENTRIES * 3 // 4)]):
            pocl_cache.remove(path.read_bytes()[_DIGEST_BYTES:])
            path.unlink()
