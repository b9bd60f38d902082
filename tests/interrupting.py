"""Raising an error at every line of clarray in turn, as Ctrl-C or a lack of memory can."""

import itertools
import linecache
import sys
from pathlib import Path

import clarray
from clarray._runtime import exiting

_PACKAGE = str(Path(clarray.__file__).parent)


def interruptions(action, error):
    """Call `action` again and again, raising `error` one line later each time; yield after each.

    The error must come out of `action`, but for a MemoryError, after which the pool tries again.
    This ends with the first call that has too few lines.
    """
    last_lines = {}
    for line in itertools.count(1):
        left, place = line, None

        def trace(frame, event, _):
            nonlocal left, place
            file = frame.f_code.co_filename
            if not file.startswith(_PACKAGE):
                return None
            # Nothing can really strike between the end of a block and the release of its lock, nor
            # at a `try:`, which does nothing and which Python leaves outside a `with` around it.
            text = linecache.getline(file, frame.f_lineno)
            can_strike = event == "line" and "with " not in text and text.strip() != "try:"
            if event == "line" and sys.version_info >= (3, 12):
                # A tracer's error at a jump back within one line skips every handler of its frame.
                # A signal's does not.
                can_strike &= last_lines.get(id(frame)) != frame.f_lineno
            last_lines[id(frame)] = frame.f_lineno if event == "line" else None
            if can_strike:
                left -= 1
                if not left:
                    place = f"{file}:{frame.f_lineno}"
                    raise error
            return trace

        earlier = sys.gettrace()
        sys.settrace(trace)
        try:
            action()
        except error:
            pass
        else:
            if left > 0:
                return
            assert error is MemoryError, f"the {error.__name__} at {place} was swallowed"
        finally:
            sys.settrace(earlier)
        # Released first, or later tests would wait for ever in their threads.
        kept = [lock.release() for lock in exiting._locks if lock._is_owned()]
        assert not kept, f"the {error.__name__} at {place} left a lock held"
        yield
