"""Hypothesis strategies. They import Hypothesis when they are called."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from clarray._array import CLArray
from clarray._ops.core import host
from clarray._ops.core.promotion import requested_dtype
from clarray._ops.shape import views
from clarray._runtime.selection import DeviceLike, to_device
from clarray._types import quantized
from clarray._types.layout import to_shape
from clarray._types.quantized import QuantizedDType

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def quantized_dtypes(
    *families: Any, min_scale: float = 2.0**-12, max_scale: float = 16.0
) -> "SearchStrategy[Any]":
    """Return a Hypothesis strategy that draws quantized dtypes.

    - `families`: any of `qasymm8`, `qasymm8_signed`, `qs8` and `qs16`; by default, all four.
    - `min_scale`, `max_scale`: the bounds on the scales of the first two.

    Raises TypeError for anything but a family, and ValueError for bounds that are bad or cross.

    >>> from hypothesis import given
    >>> @given(xp.testing.quantized_dtypes(xp.qasymm8, max_scale=1))
    ... def test_step(dtype):
    ...     assert xp.finfo(dtype).eps <= 1
    >>> test_step()
    """
    from hypothesis import strategies as st

    if not all(map(quantized.is_family, families)):
        names = ", ".join(quantized.FAMILIES)
        raise TypeError(f"quantized_dtypes: each family must be one of {names}, not {families}")
    low, high = (quantized.qasymm8(bound, 0).scale for bound in (min_scale, max_scale))
    if low > high:
        raise ValueError(f"quantized_dtypes: min_scale {min_scale} is above max_scale {max_scale}")
    # Scales of every size are as likely as each other, and powers of two make many ties.
    exponents = st.integers(int(np.floor(np.log2(low))), int(np.floor(np.log2(high))))
    scales = st.builds(
        lambda exponent, fraction: min(max(fraction * 2.0**exponent, low), high),
        exponents,
        st.just(1.0) | st.floats(1, 2, width=32),
    )
    each_family = (
        st.builds(family, st.integers(1, 8 * family.itemsize - 1))
        if issubclass(family, quantized.FixedPoint)
        else st.builds(family, scales, st.integers(family.min_code, family.max_code))
        for family in families or quantized.FAMILIES.values()
    )
    return st.one_of(*each_family)


def arrays(
    dtype: Any,
    shape: Any,
    *,
    elements: Any = None,
    writeable: bool = False,
    device: DeviceLike = None,
) -> "SearchStrategy[CLArray]":
    """Return a Hypothesis strategy that draws arrays in many memory layouts.

    They are plain, or offset, stepped, reversed, transposed or broadcast views.

    - `dtype`, `shape`: values, or strategies for them. The dtype may be quantized.
    - `elements`: as in `hypothesis.extra.numpy.arrays`. For a quantized dtype it gives the codes.
    - `writeable`: whether to leave out broadcast views, which are read-only.
    - `device`: as for `use_device`, or None for the default device at each draw.

    A draw raises TypeError for a dtype that the device lacks.

    >>> from hypothesis import given, settings
    >>> @given(xp.testing.arrays(xp.float32, (3, 4)))
    ... @settings(deadline=None, max_examples=5)  # A first call builds kernels, which takes time.
    ... def test_copy(x):
    ...     xp.testing.assert_array_equal(x.copy(), x)
    >>> test_copy()
    """
    from hypothesis import strategies as st
    from hypothesis.extra import numpy as numpy_strategies

    @st.composite
    def viewed(draw: st.DrawFn) -> CLArray:
        given, sizes = (draw(x) if isinstance(x, st.SearchStrategy) else x for x in (dtype, shape))
        target = to_device("arrays", device)
        held, sizes = requested_dtype("arrays", given, target), to_shape("arrays", sizes)
        moves = st.sampled_from([1, -1, 2, -2, 3] + ([] if writeable else [0]))
        steps = [draw(moves) for _ in sizes]
        margins = [draw(st.integers(0, 3)) for _ in sizes]
        order = draw(st.permutations(range(len(sizes))))
        distinct = tuple(n if step else min(n, 1) for n, step in zip(sizes, steps, strict=True))
        stored = held.storage if isinstance(held, QuantizedDType) else held
        values = draw(numpy_strategies.arrays(stored, distinct, elements=elements))
        x = _scattered(values, steps, margins, order, target)._as(held)
        return x if distinct == sizes else views.broadcast_to("arrays", x, sizes)

    return viewed()


def _scattered(
    values: npt.NDArray[Any],
    steps: Sequence[int],
    margins: Sequence[int],
    order: Sequence[int],
    device: Any,
) -> CLArray:
    """Return `values` as a view into a larger array, whose axes lie in memory in `order`."""
    steps = [step or 1 for step in steps]
    spans = [n * abs(step) + gap for n, step, gap in zip(values.shape, steps, margins, strict=True)]
    crop: Any = (*(slice(gap, None) for gap in margins), ...)
    walk: Any = (*(slice(None, None, step) for step in steps), ...)
    # The elements between those of the view are not zeros, so that reading one by mistake shows.
    whole = np.full(spans, 77).astype(values.dtype)
    whole[crop][walk] = values
    uploaded = host.upload("arrays", CLArray, whole.transpose(order), None, device)
    return uploaded.transpose(np.argsort(order).tolist())[crop][walk]
