"""The methods that wait for an array and bring its values to the host."""

import math
import operator
import pickle
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._array import callers
from clarray._array.flat import FlatIterator
from clarray._graph.modes import check_may_read
from clarray._graph.modes import modes as threads_in_modes
from clarray._ops.core import byte_order, host, orders
from clarray._ops.core.base import Array
from clarray._ops.elementwise import rounding
from clarray._ops.indexing import basic_indexing, elements
from clarray._ops.io import dlpack, files, printing
from clarray._runtime.forking import owns_drivers
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import dense_strides, to_integers
from clarray._types.quantized import QuantizedDType, unsupported
from clarray._types.records import record_of


class Reading(Array):
    """A quantized array gives its float32 values, and as bytes its codes."""

    __slots__ = ()

    def item(self, *index: Any) -> Any:
        """Return an element as a Python scalar: the only one, or that at a flat or full index."""
        if not index:
            return self._element("item", ValueError)
        key = to_integers("item", "index", index[0] if len(index) == 1 else index)
        if len(key) not in (1, self.ndim):
            raise ValueError(f"item: index {key} does not name one element of shape {self.shape}")
        picked = FlatIterator(self)[key[0]] if len(key) == 1 else basic_indexing.get_item(self, key)
        return picked.item()

    def is_integer(self) -> bool:
        """Tell whether the only element is a whole number, as NumPy's real scalars do."""
        return float(self._element("is_integer", TypeError)).is_integer()

    def as_integer_ratio(self) -> tuple[int, int]:
        """Return the only element as an exact fraction, as NumPy's real scalars do."""
        return self._real_element("as_integer_ratio").as_integer_ratio()

    def tolist(self) -> Any:
        """Return the elements as nested lists of Python scalars."""
        check_may_read("tolist")
        return host.download(self).tolist()

    def tobytes(self, order: str | None = "C") -> bytes:
        """Return the bytes of the elements, read in `order`."""
        check_may_read("tobytes")
        byte_order.check_native("tobytes", self)
        letter = orders.to_order("tobytes", order).replace("K", "C")
        return host.download(orders.as_read(self._codes, letter)).tobytes()

    def tofile(self, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Write the elements in C order to a path or an open file: as bytes, or `sep` apart."""
        check_may_read("tofile")
        if not sep:
            byte_order.check_native("tofile", self)
        files.save_raw(fid, host.download(self if sep else self._codes), sep, format)

    def dump(self, file: Any) -> None:
        """Write a pickle of the array to a path or an open file."""
        files.save_bytes("dump", file, self.dumps())

    def dumps(self) -> bytes:
        """Return a pickle of the array."""
        return pickle.dumps(self)

    def get(self, *, order: str | None = "C", out: Any = None) -> npt.NDArray[Any]:
        """Return a NumPy copy in `order`, or put the values in the NumPy array `out`."""
        check_may_read("get")
        letter: Any = orders.to_order("get", order)
        values = host.download(self)
        if out is None:
            return np.asarray(values, order=letter)
        if not isinstance(out, np.ndarray) or out.dtype != values.dtype:
            raise TypeError(f"get: out must be a NumPy array of {values.dtype}")
        if out.shape != values.shape:
            raise ValueError(f"get: out has shape {out.shape}, and the array {values.shape}")
        out[...] = values
        return out

    def to_numpy(self) -> npt.NDArray[Any]:
        """Return a NumPy copy. Matplotlib and xarray look for a method of this name."""
        return self.__array__()

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False:
            raise ValueError("a CLArray cannot become a NumPy array without a copy")
        check_may_read("numpy.asarray")
        frame = callers.caller()
        callers.check_output_is_used(frame)
        if not copy and callers.is_output(frame, self):
            return np.asarray(dlpack.as_output(callers.module_of(frame), self), dtype)
        return np.asarray(host.download(self), dtype)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """Describe `tobytes()` to Pillow. NumPy would take this for memory that it can share."""
        if not callers.module_of(callers.caller()).startswith("PIL."):
            raise AttributeError("a CLArray has no __array_interface__; numpy.asarray(x) has")
        if isinstance(self.dtype, QuantizedDType):
            raise unsupported("Image.fromarray", self.dtype)
        strides = tuple(self.dtype.itemsize * step for step in dense_strides(self.shape))
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "strides": strides}

    @property
    def _typ(self) -> str:
        """What pandas asks of an index. So it takes bools for a mask, and calls `to_numpy`."""
        if not self.ndim and callers.is_iloc(callers.caller()):
            raise TypeError(
                "iloc takes only Python's and NumPy's integers; pass this one's .item()"
            )
        if not record_of(self.dtype).is_bool or not self.ndim:
            raise AttributeError("only an array of bools has _typ")
        return "npy_extension"

    # There is no __buffer__: NumPy would take its copy for shared memory, and torch.asarray would
    # read any dtype's bytes as float32.
    def __bytes__(self) -> bytes:
        is_count = not self.ndim and record_of(self.dtype).is_integer
        return bytes(int(self)) if is_count else self.tobytes()

    def __bool__(self) -> bool:
        return bool(self._element("bool", ValueError))

    def __int__(self) -> int:
        return int(self._element("int", TypeError))

    def __float__(self) -> float:
        return float(self._element("float", TypeError))

    def __complex__(self) -> complex:
        return complex(self._element("complex", TypeError))

    def __index__(self) -> int:
        if not self._layout.shape and record_of(self._layout.dtype).is_integer:
            return self._element("int", TypeError)
        callers.note_index_refused(callers.caller(), self)
        if isinstance(self.dtype, QuantizedDType):
            raise unsupported("use as an index", self.dtype)
        raise TypeError(
            f"only a 0-d integer array is an index, not {self.dtype} of shape {self.shape}"
        )

    def __round__(self, ndigits: int | None = None) -> Any:
        if ndigits is None or self.ndim:
            return round(self._element("round", TypeError), ndigits)
        return rounding.round_to(self, operator.index(ndigits))

    def __trunc__(self) -> int:
        return math.trunc(self._element("trunc", TypeError))

    def __floor__(self) -> int:
        return math.floor(self._real_element("floor"))

    def __ceil__(self) -> int:
        return math.ceil(self._real_element("ceil"))

    def __repr__(self) -> str:
        if not owns_drivers():
            # A pool's worker puts this in its report of an error, and would die of a second one.
            return f"<{self.dtype} array of shape {self.shape}, which a forked process cannot read>"
        return printing.represent(self)

    def __str__(self) -> str:
        return printing.show(self)

    def __format__(self, spec: str) -> str:
        return format(host.download(self), spec) if spec or not self.ndim else str(self)

    def _real_element(self, function: str) -> int | float:
        if record_of(self.dtype).is_complex:
            raise TypeError(f"{function} is not defined for {self.dtype}")
        return self._element(function, TypeError)

    def _element(self, function: str, error: type[Exception]) -> Any:
        shape, _, dtype, _ = self._layout
        if shape and self.size != 1:
            raise error(f"{function}: needs an array of one element, not of shape {self.shape}")
        if threads_in_modes or isinstance(dtype, QuantizedDType):
            check_may_read(function)
            return host.download(self).item()
        return elements.read(self).item()
