"""What calling the class does: `ndarray(shape, dtype)`."""

from clarray._ops.core import orders
from clarray._ops.core.base import Array
from clarray._ops.core.promotion import requested_dtype
from clarray._runtime.selection import default_device
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Layout, Shape, dense, to_integer, to_integers, to_shape


class Constructing(Array):
    """Operations make their results without this."""

    __slots__ = ()

    def __init__(
        self,
        shape: int | Shape,
        dtype: DTypeLike = float,
        buffer: Array | None = None,
        offset: int = 0,
        strides: Shape | None = None,
        order: str | None = None,
    ) -> None:
        """Make an uninitialised array, or a view of the bytes of the contiguous array `buffer`.

        `offset` and `strides` count bytes, and must be whole elements.
        """
        if buffer is not None and not isinstance(buffer, Array):
            raise TypeError(
                f"ndarray: buffer must be a CLArray, not a {type(buffer).__name__}; "
                "frombuffer copies host memory to the device"
            )
        device = default_device() if buffer is None else buffer._device
        try:
            sizes = to_shape("ndarray", shape)
        except TypeError as error:
            raise TypeError(f"{error}; asarray makes an array from values") from None
        is_fortran = orders.to_order("ndarray", order, "CF") == "F"
        layout = dense(
            sizes,
            requested_dtype("ndarray", float if dtype is None else dtype, device),
            range(len(sizes))[::-1] if is_fortran else None,
        )
        made = self._allocate(device, layout) if buffer is None else buffer
        if buffer is not None or strides is not None:
            made = _view_of_bytes(made, layout, to_integer("ndarray", "offset", offset), strides)
        for name in Array.__slots__:
            if name != "__weakref__" and hasattr(made, name):
                setattr(self, name, getattr(made, name))
        self._as_container()


def _view_of_bytes(x: Array, layout: Layout, offset: int, strides: Shape | None) -> Array:
    if not (x._layout.is_contiguous or orders.is_fortran(x._layout)):
        raise ValueError(f"ndarray: the buffer of shape {x.shape} is not contiguous")
    itemsize = layout.dtype.itemsize
    steps = (
        tuple(step * itemsize for step in layout.strides)
        if strides is None
        else to_integers("ndarray", "strides", strides)
    )
    first = x._offset * x.dtype.itemsize + offset
    if len(steps) != len(layout.shape) or any(count % itemsize for count in (first, *steps)):
        raise ValueError(
            f"ndarray: shape {layout.shape} needs a stride for each axis and an offset that are "
            f"whole, aligned {itemsize}-byte elements, not {steps} and {offset}"
        )
    layout = layout._replace(strides=tuple(step // itemsize for step in steps))
    low, high = layout.extent if layout.size else (0, -1)
    nbytes = x.size * x.dtype.itemsize
    if offset + low * itemsize < 0 or offset + (high + 1) * itemsize > nbytes:
        raise (TypeError if strides is None else ValueError)(
            f"ndarray: shape {layout.shape} with strides {steps} and offset {offset} reaches "
            f"outside the {nbytes} bytes of the buffer"
        )
    return x._view(
        layout.shape, layout.strides, first // itemsize, layout.dtype, not layout.may_repeat
    )
