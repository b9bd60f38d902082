"""Applying a Python function to each element, which only the host can do."""

from typing import Any

import numpy as np

from clarray._array import CLArray
from clarray._ops.core import host
from clarray._ops.io.host_readers import restored

__all__ = ["vectorize"]


class vectorize(np.vectorize):  # noqa: N801
    """`numpy.vectorize`, with the operands copied to the host and the results copied back.

    A function made of array operations needs none of this: call it on the arrays, or `fuse` it.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        device = host.device_near("vectorize", (*args, *kwargs.values()))
        named = {key: _fetched(value) for key, value in kwargs.items()}
        found = super().__call__(*map(_fetched, args), **named)
        if found is self:
            # Made with options alone, it is a decorator, and has just been given its function.
            return self
        if isinstance(found, tuple):
            return tuple(restored(CLArray, np.asarray(x), None, device) for x in found)
        return restored(CLArray, np.asarray(found), None, device)


def _fetched(value: Any) -> Any:
    return value.get() if isinstance(value, CLArray) else value
