"""Views with strides of the caller's choice. Those in which elements overlap are read-only.

An array has no subclasses, so `subok` makes no difference.
"""

from typing import Any

from clarray import _lazy
from clarray._array import CLArray
from clarray._ops.core.host import as_array
from clarray._types.layout import Axes, dense_strides, to_axis, to_integers, to_shape

__all__ = ["as_strided", "sliding_window_view"]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)


def as_strided(
    x: Any, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True
) -> CLArray:
    """Return a view with the given shape and strides, in bytes.

    It must stay between the lowest and the highest address of an element of `x`.

    Unlike in NumPy, strides are whole elements, and a view whose elements may overlap is read-only.
    """
    x = as_array("as_strided", CLArray, x)
    sizes = x.shape if shape is None else to_shape("as_strided", shape)
    if strides is None:
        steps = dense_strides(sizes) if x._layout.is_contiguous else x._layout.strides
    else:
        given = to_integers("as_strided", "strides", strides)
        if any(stride % x.itemsize for stride in given):
            raise ValueError(f"as_strided: strides {given} are not whole {x.itemsize}-byte items")
        steps = tuple(stride // x.itemsize for stride in given)
    if len(steps) != len(sizes):
        raise ValueError(f"as_strided: shape {sizes} needs {len(sizes)} strides, not {len(steps)}")
    layout = x._layout._replace(shape=sizes, strides=steps)
    (low, high), (lowest, highest) = layout.extent, x._layout.extent
    if layout.size and (low < lowest or high > highest or not x.size):
        raise ValueError(
            f"as_strided: shape {sizes} with strides {strides} reaches outside the array of "
            f"shape {x.shape} with strides {x.strides}"
        )
    return x._view(sizes, steps, writeable=writeable and not layout.may_repeat)


def sliding_window_view(
    x: Any, window_shape: Any, axis: Axes = None, *, subok: bool = False, writeable: bool = False
) -> CLArray:
    """Return a view of every window along `axis`, with the window's own axes last.

    Unlike NumPy's, it refuses `writeable=True` for windows that overlap.
    """
    function = "sliding_window_view"
    x = as_array(function, CLArray, x)
    window = to_shape(function, window_shape)
    named = range(x.ndim) if axis is None else to_integers(function, "axis", axis)
    axes = [to_axis(function, each, x.ndim) for each in named]
    if len(window) != len(axes):
        raise ValueError(f"{function}: window {window} needs a size for each of axes {axes}")
    counts, steps = list(x.shape), x._layout.strides
    for each, size in zip(axes, window, strict=True):
        if size > counts[each]:
            raise ValueError(f"{function}: window {window} does not fit in shape {x.shape}")
        counts[each] -= size - 1
    shape = to_shape(function, (*counts, *window))
    view = x._view(shape, (*steps, *(steps[each] for each in axes)), writeable=writeable)
    if writeable and view._layout.may_repeat:
        raise ValueError(f"{function}: windows {window} overlap, so they cannot be writeable")
    return view
