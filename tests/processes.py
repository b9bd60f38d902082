"""Running code in a process of its own, which may crash or hang without harm to the others."""

import os
import re
import subprocess
import sys
from pathlib import Path

_SECONDS_TO_A_HANG = 3600 if os.environ.get("CLARRAY_LARGE") else 300
_MESAS_NOTICES = r"(=== Rusticl warning: Patched Mesa libclc|Cannot use .* for shader cache).*\n"


def without_notices(errors):
    """Return a process's standard error, less what Mesa says of its libclc and of its cache."""
    return re.sub(_MESAS_NOTICES, "", errors)


def start_python(code, *, shell="", **variables):
    """Start `code` with clarray imported as xp, after the `shell` command, such as a ulimit."""
    command = [sys.executable, "-c", f"import clarray as xp\n{code}"]
    return subprocess.Popen(
        ["sh", "-c", f'{shell} && exec "$@"', "sh", *command] if shell else command,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        cwd=Path(__file__).parents[1],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for(process):
    """Return the exit status and the output of a process from `start_python`."""
    try:
        output, errors = process.communicate(timeout=_SECONDS_TO_A_HANG)
    finally:
        process.kill()
    errors = without_notices(errors)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def run_python(code, **options):
    """Run `code` to its end."""
    return wait_for(start_python(code, **options))


def output_of(code, **options):
    """Return the lines that `code` prints. It must succeed, and write nothing to stderr."""
    process = run_python(code, **options)
    assert (process.returncode, process.stderr) == (0, ""), process
    return process.stdout.splitlines()
