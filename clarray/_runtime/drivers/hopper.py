"""Instructions of NVIDIA's sm_90a target, which its OpenCL compiler cannot be told to use.

A kernel writes them as marked comments. The program's binary is PTX text, in which they can be
uncovered and the target changed before the driver turns it into machine code.
"""

import re

_MARK = b"// sm_90a: "
_TARGET = re.compile(rb"^\.target sm_90\b", re.MULTILINE)


def hides_instructions(source: str) -> bool:
    """Tell whether a program has such comments."""
    return "sm_90a: " in source


def uncover(ptx: bytes) -> bytes:
    """Return `ptx` with its hidden instructions in force."""
    retargeted, targets = _TARGET.subn(b".target sm_90a", ptx)
    if targets != 1 or _MARK not in ptx:
        # Left as comments, the instructions would give wrong results without a word.
        raise RuntimeError("this NVIDIA driver's binaries are not sm_90 PTX with its comments kept")
    return retargeted.replace(_MARK, b"")
