"""The part of `numpy.lib` that works on arrays."""

from clarray import _lazy
from clarray.lib import scimath, stride_tricks

__all__ = ["scimath", "stride_tricks"]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)
