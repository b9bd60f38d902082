"""Where the tuner's results are kept: one JSON file for each device and driver."""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import platformdirs

_VERSION = 1


def path_of(name: str, driver: str) -> Path:
    """Return the file of a device, whether or not it exists."""
    folder = os.environ.get("CLARRAY_DATA_DIR") or platformdirs.user_data_path("clarray")
    key = hashlib.sha256(f"{name}\n{driver}".encode()).hexdigest()[:16]
    return Path(folder) / f"tuning-{key}.json"


def read(name: str, driver: str) -> dict[str, Any]:
    """Return the unchecked entries of each kind of kernel; there are none if there is no file."""
    try:
        content = json.loads(path_of(name, driver).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    version = content.get("version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > _VERSION:
        raise ValueError(f"a newer clarray wrote it, in format {version}")
    if version != _VERSION or not isinstance(content.get("tilings"), dict):
        raise ValueError("it is not a tuning file")
    if (content.get("device"), content.get("driver")) != (name, driver):
        raise ValueError("it is for another device or driver")
    return content["tilings"]


def write(name: str, driver: str, tilings: dict[str, Any]) -> Path:
    """Replace the file in one step, so that no reader sees a part of it."""
    path = path_of(name, driver)
    content = {"version": _VERSION, "device": name, "driver": driver, "tilings": tilings}
    with _workspace(path) as folder:
        unfinished = Path(folder) / path.name
        with unfinished.open("w", encoding="utf-8") as file:
            file.write(json.dumps(content, indent=2) + "\n")
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    return path


def require_writeable(name: str, driver: str) -> None:
    """Raise OSError if `write` would have nowhere to write."""
    _workspace(path_of(name, driver)).cleanup()


def remove(name: str, driver: str) -> bool:
    """Delete the file, and tell whether there was one."""
    try:
        path_of(name, driver).unlink()
    except FileNotFoundError:
        return False
    return True


def _workspace(path: Path) -> "tempfile.TemporaryDirectory[str]":
    path.parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=path.parent)
