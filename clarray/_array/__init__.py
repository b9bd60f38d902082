"""CLArray: its operators, and a base class for each topic of its methods."""

from clarray._array.array import CLArray

__all__ = ["CLArray"]
