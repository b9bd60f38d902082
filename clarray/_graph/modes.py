"""What a thread has asked to be done with its operations, for the length of a block or a call."""

import os
from _thread import LockType
from threading import Lock, get_ident
from typing import NamedTuple

VARIABLE = "CLARRAY_FUSION"


class Mode:
    """A way to treat operations."""

    def __init__(self, *, defers: bool = True, is_forced: bool = False, refuser: str = "") -> None:
        # Whether they may wait in the window, and whether they are fused at first sight.
        self.defers = defers
        self.is_forced = is_forced
        # If reading an array's values is refused, what kind of function refuses it.
        self.refuser = refuser


class _Entry(NamedTuple):
    mode: Mode
    in_force: LockType
    outer: "_Entry | None"


OFF = Mode(defers=False)
AUTOMATIC = Mode()
ALWAYS = Mode(is_forced=True)
FUSED = Mode(is_forced=True, refuser="fused")
# A fused function while fusion is off.
FUSED_IN_NAME = Mode(defers=False, refuser="fused")

# By thread. It is nearly always empty, and testing that is all that other calls pay.
modes: dict[int, _Entry] = {}


def _from_environment() -> Mode:
    given = os.environ.get(VARIABLE) or "1"
    known = {"0": OFF, "1": AUTOMATIC, "always": ALWAYS}
    if given not in known:
        raise ValueError(f'{VARIABLE}: {given!r} is not "0", "1" or "always"')
    return known[given]


DEFAULT = _from_environment()


def current() -> Mode:
    """Return this thread's mode."""
    thread = get_ident()
    while entry := modes.get(thread):
        if entry.in_force.locked():
            return entry.mode
        if entry.outer is None:
            del modes[thread]
        else:
            modes[thread] = entry.outer
    return DEFAULT


def using(mode: Mode) -> LockType:
    """Return what puts this thread in a mode, for one `with` block.

    It is a lock, because Ctrl-C cannot keep a `with` from releasing one. `current` tidies up.
    """
    current()
    thread, in_force = get_ident(), Lock()
    modes[thread] = _Entry(mode, in_force, modes.get(thread))
    return in_force


def check_may_read(function: str) -> None:
    """Refuse to hand an array's values to a fused or compiled function."""
    if modes and (refuser := current().refuser):
        raise RuntimeError(
            f"{function}: a {refuser} function cannot read the values of an array; choose between "
            f"values with where, or return the array and read it outside{users_line()}"
        )


def users_line() -> str:
    """Return the innermost line of the user's that is running, as the end of a message."""
    import traceback

    for frame, number in traceback.walk_stack(None):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("clarray", "numpy"):
            (summary,) = traceback.extract_stack(frame, limit=1)
            return f'\n  File "{summary.filename}", line {number}: {summary.line}'
    return ""
