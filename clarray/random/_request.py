"""One call of a distribution: its checked parameters, its shape and its draws."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clarray._api.indexing.searching import where
from clarray._array import CLArray
from clarray._graph import modes
from clarray._graph.modes import check_may_read
from clarray._graph.trace import current_trace
from clarray._kernels.random.random import Form
from clarray._ops import random as sampling
from clarray._ops.core import copying, host
from clarray._ops.core.base import check_writeable
from clarray._ops.core.promotion import requested_dtype
from clarray._ops.indexing import late_errors
from clarray._types.dtypes import FLOAT32, FLOAT64, INT64, DType, DTypeLike
from clarray._types.layout import Shape, broadcast_shapes, broadcasts_to, to_shape
from clarray._types.records import record_of
from clarray.random._philox import Philox

Size = int | Shape | None


class Rule(NamedTuple):
    """What a parameter must be: in words, and as a test that finds the values that are not."""

    words: str = ""
    is_broken: Callable[[Any], Any] | None = None
    is_count: bool = False


# As in NumPy, a NaN passes the first three and gives NaN.
ANYTHING = Rule()
NON_NEGATIVE = Rule("0 or more", lambda x: x < 0)
POSITIVE = Rule("more than 0", lambda x: x <= 0)
WEIGHT = Rule("0 or more", lambda x: ~(x >= 0))
CHANCE = Rule("from 0 to 1", lambda x: ~((x >= 0) & (x <= 1)))
SOME_CHANCE = Rule("more than 0 and at most 1", lambda x: ~((x > 0) & (x <= 1)))
COUNT = Rule("0 or more", lambda x: x < 0, is_count=True)


class Request:
    """Parameters are given as `name=(value, rule)`, and then held as arrays in `parameters`."""

    def __init__(
        self,
        stream: Philox,
        function: str,
        size: Size,
        dtype: DTypeLike = float,
        out: CLArray | None = None,
        **given: tuple[Any, Rule],
    ) -> None:
        self.stream, self.function, self.out = stream, function, out
        self.device = host.device_near(function, [out, *(value for value, _ in given.values())])
        self.real = requested_dtype(function, dtype, self.device)
        if self.real not in (FLOAT32, FLOAT64):
            raise TypeError(f"{function}: dtype must be float32 or float64, not {self.real}")
        # Host values stay on the host here, so that checking them does not wait for the device.
        self.values = [self._checked(name, *each) for name, each in given.items()]
        self.shape = broadcast_shapes(function, *(x.shape for x in self.values))
        self.is_scalar = size is None and out is None and not self.shape
        if out is not None:
            size = self._size_of(out, size)
        if size is not None:
            shape = to_shape(function, size)
            if not broadcasts_to(self.shape, shape):
                raise ValueError(
                    f"{function}: parameters of shape {self.shape} do not broadcast to size {shape}"
                )
            self.shape = shape

    @property
    def parameters(self) -> list[CLArray]:
        """The parameters on the device: counts as int64, and the rest as floats."""
        return [
            self.array(x, INT64 if record_of(x.dtype).is_signed_integer else self.real)
            for x in self.values
        ]

    def array(self, x: Any, dtype: DType) -> CLArray:
        """Return `x` on the device as `dtype`."""
        if isinstance(x, CLArray):
            return copying.cast(x, dtype)
        if np.ndim(x) == 0:
            return copying.full(self.function, CLArray, (), np.asarray(x)[()], dtype, self.device)
        return host.upload(self.function, CLArray, x, dtype, self.device)

    def refuse(self, broken: Any, complaint: str) -> None:
        """Raise a ValueError if any of `broken` is true."""
        if broken.any():
            raise ValueError(f"{self.function}: {complaint}")

    def empty(self, dtype: DType, shape: Shape | None = None) -> CLArray:
        """Return a new array, by default of the result's shape."""
        return copying.empty(CLArray, self.shape if shape is None else shape, dtype, self.device)

    def draw(self, form: Form) -> CLArray:
        """Return new standard variates."""
        values = self.empty(self.real)
        sampling.draw(values, self.stream._ticket(), form)
        return values

    def integers(self, low: int, last: int, dtype: DType, shape: Shape | None = None) -> CLArray:
        """Return new integers from `low` to `last`."""
        values = self.empty(dtype, shape)
        sampling.draw_integers(values, self.stream._ticket(), low, last)
        return values

    def sample(self, sampler: str, *parameters: CLArray, dtype: DType | None = None) -> CLArray:
        """Return new variates from a sampler; floats, unless `dtype` is given."""
        values = self.empty(self.real if dtype is None else dtype)
        sampling.sample(values, self.stream._ticket(), sampler, *parameters)
        return values

    def result(self, values: CLArray, *, plain: bool = True) -> Any:
        """Return `values`, or `out`. One value with no size is a Python or else a NumPy scalar."""
        if self.out is not None:
            copying.assign(self.function, self.out, values)
            return self.out
        if self.is_scalar and not values.ndim and not modes.current().refuser:
            value = host.download(values)
            return value.item() if plain else value[()]
        return values

    def _checked(self, name: str, value: Any, rule: Rule) -> Any:
        if host.arrays_in(value):
            value = host.as_array(self.function, CLArray, value, self.device)
        is_array = isinstance(value, CLArray)
        x = copying.dequantized(value) if is_array else np.asarray(host.to_host(value))
        # As in NumPy, a count drops the fraction of a float, unless that comes in an array.
        is_strict = rule.is_count and hasattr(value, "dtype") and x.ndim > 0
        record = record_of(x.dtype)
        if not (record.is_whole if is_strict else record.is_plain_real):
            wanted = "integers" if rule.is_count else "real numbers"
            raise TypeError(f"{self.function}: {name} must be {wanted}, not {x.dtype}")
        x = x.astype(INT64 if rule.is_count else self.real if is_array else FLOAT64, copy=False)
        if trace := current_trace():
            trace.uploaded(value)
            if is_array and rule.is_broken is not None and not rule.is_broken(np.float64(1)):
                broken, message = rule.is_broken(x), f"{self.function}: {name} must be {rule.words}"
                late_errors.raise_if(broken.any(), ValueError, message)
                # A sampler might never finish with a bad value.
                return where(broken, 1, x)
        if rule.is_broken is not None:
            if is_array:
                check_may_read(f"{self.function}, to check {name}")
            if (broken := rule.is_broken(x)).any():
                raise ValueError(
                    f"{self.function}: {name} must be {rule.words}, not {x[broken][0]}"
                )
        return x

    def _size_of(self, out: CLArray, size: Size) -> Shape:
        if not isinstance(out, CLArray) or out.dtype != self.real:
            found = out.dtype if isinstance(out, CLArray) else type(out).__name__
            raise TypeError(f"{self.function}: out must be a {self.real} CLArray, not {found}")
        if size is not None and to_shape(self.function, size) != out.shape:
            raise ValueError(f"{self.function}: size is {size}, but out has shape {out.shape}")
        check_writeable(self.function, out)
        return out.shape
