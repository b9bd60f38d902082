"""The progress bar of the commands."""

import sys

_BAR_WIDTH = 30


class ProgressBar:
    """A bar on standard error: redrawn on a terminal, and a line for each stage elsewhere."""

    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._done = 0
        self._stage = ""
        self._redraws = sys.stderr.isatty()

    def advance(self, stage: str) -> None:
        """Show that another step begins."""
        share = self._done / self._steps
        line = f"[{'#' * round(share * _BAR_WIDTH):<{_BAR_WIDTH}}] {share:4.0%} {stage}"
        if self._redraws:
            print(f"\r{line:<79}", end="", file=sys.stderr, flush=True)
        elif stage != self._stage:
            print(line, file=sys.stderr, flush=True)
        self._done += 1
        self._stage = stage

    def close(self) -> None:
        """Wipe the bar from a terminal."""
        if self._redraws:
            print(f"\r{'':<79}\r", end="", file=sys.stderr, flush=True)
