"""The methods that hand over to the function of the same name, and take its arguments."""

import sys
from types import ModuleType
from typing import Any, Self

import numpy as np

from clarray._ops.core import copying
from clarray._ops.core.base import Array, check_writeable
from clarray._types.layout import broadcasts_to, to_integer
from clarray._types.records import record_of

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class Forwarding(Array):
    """The functions lie in a higher layer, so these methods reach them as any consumer does."""

    __slots__ = ()

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in _API_VERSIONS:
            raise ValueError(
                f"__array_namespace__: api_version {api_version!r} is not one of {_API_VERSIONS}"
            )
        return sys.modules["clarray"]

    def argpartition(self, kth: Any, *args: Any, **kwargs: Any) -> Self:
        """Return the indices that would partition the array about position `kth`."""
        return self.__array_namespace__().argpartition(self, kth, *args, **kwargs)

    def argsort(self, *args: Any, **kwargs: Any) -> Self:
        """Return the indices that sort the array."""
        return self.__array_namespace__().argsort(self, *args, **kwargs)

    def choose(self, choices: Any, *more: Any, **kwargs: Any) -> Self:
        """Take each element from the choice that this array names: in a sequence, or one by one.

        A sequence may be followed by `out` and `mode`.
        """
        given = (choices, *more)
        arguments = given if not more or _are_out_and_mode(choices, more) else (given,)
        return self.__array_namespace__().choose(self, *arguments, **kwargs)

    def clip(self, *args: Any, **kwargs: Any) -> Self:
        """Limit each element to the range from `min` to `max`."""
        return self.__array_namespace__().clip(self, *args, **kwargs)

    def compress(self, condition: Any, *args: Any, **kwargs: Any) -> Self:
        """Return the slices along an axis for which `condition` holds."""
        return self.__array_namespace__().compress(condition, self, *args, **kwargs)

    def conj(self, out: Self | None = None, /) -> Self:
        """Return the complex conjugate, in `out` if that is given; a real array is its own."""
        if out is not None:
            return self.__array_namespace__().conj(self, out)
        return self.__array_namespace__().conj(self) if record_of(self.dtype).is_complex else self

    conjugate = conj

    def diagonal(self, *args: Any, **kwargs: Any) -> Self:
        """Return a view of a diagonal."""
        return self.__array_namespace__().diagonal(self, *args, **kwargs)

    def dot(self, b: Any, *args: Any, **kwargs: Any) -> Self:
        """Return the dot product with `b`."""
        return self.__array_namespace__().dot(self, b, *args, **kwargs)

    def nonzero(self) -> tuple[Self, ...]:
        """Return, for each axis, the indices of the elements that are not zero."""
        return self.__array_namespace__().nonzero(self)

    def partition(self, kth: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """Partition the array in place about position `kth` of `axis`."""
        self._rearrange("partition", kth, to_integer("partition", "axis", axis), *args, **kwargs)

    def put(self, indices: Any, values: Any, mode: str = "raise") -> None:
        """Set the elements at `indices` of the flattened array."""
        self.__array_namespace__().put(self, indices, values, mode)

    def repeat(self, repeats: Any, axis: int | None = None) -> Self:
        """Repeat each slice along `axis`, or each element of the flattened array."""
        return self.__array_namespace__().repeat(self, repeats, axis)

    def round(self, *args: Any, **kwargs: Any) -> Self:
        """Round each element to `decimals` places, with ties to even."""
        return self.__array_namespace__().round(self, *args, **kwargs)

    def searchsorted(self, v: Any, side: str = "left", sorter: Any = None) -> Self:
        """Return the index at which each of `v` would go into this sorted vector."""
        return self.__array_namespace__().searchsorted(self, v, side, sorter)

    def sort(self, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """Sort the array in place along `axis`."""
        self._rearrange("sort", to_integer("sort", "axis", axis), *args, **kwargs)

    def take(self, indices: Any, *args: Any, **kwargs: Any) -> Self:
        """Return the slices at `indices` along an axis, or those elements of the flat array."""
        return self.__array_namespace__().take(self, indices, *args, **kwargs)

    def trace(self, *args: Any, **kwargs: Any) -> Self:
        """Return the sum along a diagonal."""
        return self.__array_namespace__().trace(self, *args, **kwargs)

    def _rearrange(self, function: str, /, *args: Any, **kwargs: Any) -> None:
        check_writeable(function, self)
        rearranged = getattr(self.__array_namespace__(), function)(self, *args, **kwargs)
        copying.assign(function, self, rearranged)


def _are_out_and_mode(first: Any, more: tuple[Any, ...]) -> bool:
    """Tell whether the arguments of `choose` after the first cannot be further choices."""
    if more[0] is None or isinstance(more[-1], str):
        return True
    shape = (
        (len(first), *np.shape(first[0])) if isinstance(first, list | tuple) else np.shape(first)
    )
    is_out = len(more) == 1 and isinstance(more[0], Array) and more[0].ndim > 0
    return is_out and not broadcasts_to(shape, more[0].shape) and shape[1:] in ((), more[0].shape)
