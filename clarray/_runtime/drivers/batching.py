"""Handing tiny launches to PoCL's threads several at a time.

Waking those threads costs more than a tiny kernel does, and they fall asleep after each one. So
the first of a run of tiny launches waits on an event, which is set once enough have queued behind
it, or when anything else needs the queue.
"""

import pyopencl as cl

_LAUNCHES_PER_BATCH = 32


class Batcher:
    """The gate of one queue. Its callers hold that queue's lock."""

    def __init__(self, context: cl.Context) -> None:
        self._context = context
        self._gate: cl.UserEvent | None = None
        self._waiting = 0

    def admit(self, is_tiny: bool) -> list[cl.Event] | None:
        """Return the events that the next launch must wait for."""
        if not is_tiny or self._waiting >= _LAUNCHES_PER_BATCH:
            self.release()
            return None
        self._waiting += 1
        if self._gate is not None:
            return None
        self._gate = cl.UserEvent(self._context)
        return [self._gate]

    def release(self) -> None:
        """Let the waiting launches run. It must come before any wait for them."""
        if self._gate is not None:
            # Ctrl-C may have come after it was set. A second setting would be an error.
            if self._gate.command_execution_status != cl.command_execution_status.COMPLETE:
                self._gate.set_status(cl.command_execution_status.COMPLETE)
            self._gate, self._waiting = None, 0
