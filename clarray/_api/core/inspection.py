"""What the namespace and its devices can do."""

from typing import Any

from clarray._api.core.data_types import isdtype
from clarray._ops.core.promotion import on_device
from clarray._pickles import pickled
from clarray._runtime import selection
from clarray._runtime.device import Device
from clarray._runtime.selection import DeviceLike, to_device
from clarray._types import dtypes as _dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import MAX_RANK
from clarray._types.records import record_of


@pickled
class Info:
    """The inspection API of the Array API standard."""

    def capabilities(self) -> dict[str, Any]:
        """Return which of the standard's optional features there are."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": MAX_RANK,
        }

    def default_device(self) -> Device:
        """Return the device for new arrays."""
        return selection.default_device()

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        """Return the dtypes that Python numbers and indices get on `device`."""
        chosen = to_device("default_dtypes", device)
        return {
            "real floating": on_device(_dtypes.FLOAT64, chosen),
            "complex floating": on_device(_dtypes.COMPLEX128, chosen),
            "integral": _dtypes.INT64,
            "indexing": _dtypes.INT64,
        }

    def devices(self) -> tuple[Device, ...]:
        """Return the usable devices, best first."""
        return tuple(selection.devices())

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Return the standard's dtypes that `device` can hold, by name. float16 is not one."""
        chosen = to_device("dtypes", device)
        return {
            dtype.name: dtype
            for dtype in _dtypes.ALL
            if not record_of(dtype).is_narrow_float
            and on_device(dtype, chosen) == dtype
            and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> Info:  # noqa: N807
    """Return the object that describes the namespace's capabilities, devices and dtypes."""
    return Info()
