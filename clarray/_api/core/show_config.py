"""Reporting the versions and the devices in use."""

from importlib import import_module
from typing import Any, Literal

from clarray._runtime.selection import default_device, devices

_PACKAGES = ("clarray", "numpy", "pyopencl")


def show_config(mode: Literal["stdout", "dicts"] = "stdout") -> dict[str, Any] | None:
    """Print the versions of clarray, NumPy and pyopencl and the devices, or return them."""
    if mode not in ("stdout", "dicts"):
        raise ValueError(f"show_config: mode is 'stdout' or 'dicts', not {mode!r}")
    names = [f"{device.name} ({device.driver})" for device in (default_device(), *devices())]
    config: dict[str, Any] = {
        "Versions": {package: import_module(package).__version__ for package in _PACKAGES},
        "Devices": {"default": names[0], **{str(i): name for i, name in enumerate(names[1:])}},
    }
    if mode == "dicts":
        return config
    for heading, entries in config.items():
        print(f"{heading}:", *(f"  {key}: {value}" for key, value in entries.items()), sep="\n")
    return None
