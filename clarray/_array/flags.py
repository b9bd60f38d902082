"""What `x.flags` gives."""

from clarray._ops.core import orders
from clarray._ops.core.base import Array
from clarray._pickles import pickled

_NAMES = ("c_contiguous", "f_contiguous", "owndata", "writeable", "aligned", "writebackifcopy")
_KEYS = {
    **{name.upper(): name for name in (*_NAMES, "contiguous", "fortran", "forc", "fnc")},
    "B": "behaved",
    "CA": "carray",
    "FA": "farray",
    **{name.upper(): name for name in ("behaved", "carray", "farray")},
    **dict(zip("CFOWAX", _NAMES, strict=True)),
}


@pickled
class Flags:
    """Facts about an array's memory, as attributes or by NumPy's keys. `writeable` can be set."""

    __slots__ = ("_array",)
    __hash__ = None  # type: ignore[assignment]
    aligned = True
    writebackifcopy = False

    def __init__(self, array: Array) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        """Whether the elements lie in C order with no gaps."""
        return self._array._layout.is_contiguous

    @property
    def f_contiguous(self) -> bool:
        """Whether the elements lie in Fortran order with no gaps."""
        return orders.is_fortran(self._array._layout)

    contiguous = c_contiguous
    fortran = f_contiguous

    @property
    def forc(self) -> bool:
        """Whether the array is contiguous in either order."""
        return self.f_contiguous or self.c_contiguous

    @property
    def fnc(self) -> bool:
        """Whether the array is contiguous in Fortran order alone."""
        return self.f_contiguous and not self.c_contiguous

    @property
    def behaved(self) -> bool:
        """Whether the array is aligned, as all are, and writeable."""
        return self.writeable

    @property
    def carray(self) -> bool:
        """Whether the array is writeable and contiguous in C order."""
        return self.writeable and self.c_contiguous

    @property
    def farray(self) -> bool:
        """Whether the array is writeable and contiguous in Fortran order alone."""
        return self.writeable and self.fnc

    @property
    def owndata(self) -> bool:
        """Whether the array is no view of another."""
        return self._array._base is None

    @property
    def writeable(self) -> bool:
        """Whether elements can be set."""
        return self._array._writeable

    @writeable.setter
    def writeable(self, value: bool) -> None:
        x = self._array
        # Another library's memory may be read-only, and kernels race on a repeated element.
        is_locked = not self.owndata and (
            not x._owner._writeable or x._memory.shared or x._layout.may_repeat
        )
        if value and not x._writeable and is_locked:
            raise ValueError(f"flags: this view of shape {x.shape} cannot be made writeable")
        x._writeable = bool(value)

    def __getitem__(self, key: str) -> bool:
        return getattr(self, _KEYS[key])

    def __setitem__(self, key: str, value: bool) -> None:
        setattr(self, _KEYS[key], value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Flags):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in _NAMES)

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {getattr(self, name)}\n" for name in _NAMES)
