"""Check that the bundled PoCL can link a kernel, since a failed link aborts the process.

PoCL leaves linking to the Clang 14 driver inside it. We look for the linker and the libraries in
the places where that driver looks, and link an empty shared object from them.
"""

import os
import re
import shutil
from pathlib import Path

from clarray._runtime.drivers.host_process import children_reported

_LINKER_NAMES = ("x86_64-unknown-linux-gnu-ld", "ld")
_CLANG_FOLDER = "/usr/local/bin"  # Where the driver believes that it is installed.
_GCC_PREFIXES = (
    "/usr/local",
    "/opt/rh/gcc-toolset-10/root/usr",
    *(f"/opt/rh/devtoolset-{version}/root/usr" for version in (10, 9, 8, 7, 6)),
    "/usr",
)
_LIBRARY_FOLDERS = (
    "/lib/x86_64-linux-gnu",
    "/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
)


def find_linker_problem() -> str | None:
    """Say why PoCL's link step would fail, or return None if it works."""
    import subprocess  # Slow to import, and needed with PoCL alone.

    gcc = _find_gcc()
    linker = _find_linker(gcc)
    if linker is None:
        return "there is no `ld` on PATH"
    folders = [*([str(gcc)] if gcc else []), *_LIBRARY_FOLDERS, *_search_path("LIBRARY_PATH")]
    command = [linker, "-m", "elf_x86_64", "-shared", "-o", os.devnull]
    command += [f"-L{folder}" for folder in folders]
    command += ["--as-needed", "-lgcc", "-lgcc_s", "-lc"]
    try:
        with children_reported():
            link = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                check=False,
            )
    except OSError as error:
        return f"{linker} does not start ({error.strerror})"
    if link.returncode:
        reason = "; ".join(link.stderr.splitlines()) or f"exit status {link.returncode}"
        return f"{linker} fails ({reason})"
    return None


def _find_gcc() -> Path | None:
    """Return the folder with the run-time libraries of the newest GCC in the first prefix."""
    for prefix in _GCC_PREFIXES:
        folders = [
            start_file.parent
            for parent in ("lib64/gcc", "lib/gcc", "lib/gcc-cross")
            for start_file in Path(prefix, parent).glob("x86_64-*linux*/*/crtbegin.o")
        ]
        if folders:
            return max(folders, key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)])
    return None


def _find_linker(gcc: Path | None) -> str | None:
    if chosen := shutil.which("ld", path=os.environ.get("COMPILER_PATH", "")):
        return chosen
    folders = [_CLANG_FOLDER]
    if gcc:
        prefix = gcc.parents[3]
        folders.append(str(prefix / gcc.parent.name / "bin"))
        if prefix.is_relative_to("/opt/rh"):
            folders.append(str(prefix / "bin"))
    path = os.pathsep.join(folders + _search_path("PATH"))
    return next(filter(None, (shutil.which(name, path=path) for name in _LINKER_NAMES)), None)


def _search_path(variable: str) -> list[str]:
    return [folder for folder in os.environ.get(variable, "").split(os.pathsep) if folder]
