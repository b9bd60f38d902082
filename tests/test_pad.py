"""pad, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.quantized_support import assert_codes, from_codes
from tests.support import assert_equal, pairs, shapes


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@given(data=st.data())
def test_pad_matches_numpy(mode, data):
    shape = data.draw(shapes(1, 3, min_side=int(mode != "constant"), max_size=500))
    host, x = data.draw(pairs(shape))

    def forms(numbers):
        pair = st.tuples(numbers, numbers)
        return numbers | pair | st.lists(pair, min_size=len(shape), max_size=len(shape))

    widths = data.draw(forms(st.integers(0, 5)))
    values = data.draw(st.none() | forms(st.floats(-9, 9))) if mode == "constant" else None
    options = {} if values is None else {"constant_values": values}
    assert_equal(xp.pad(x, widths, mode, **options), np.pad(host, widths, mode, **options))


def test_the_constant_of_a_quantized_array_is_a_value():
    dtype = xp.qasymm8(0.5, 10)
    assert_codes(xp.pad(from_codes([1], dtype), 1), [10, 1, 10], dtype)
    assert_codes(xp.pad(from_codes([1], dtype), 1, constant_values=(2, -99)), [14, 1, 0], dtype)


def test_no_border_still_copies():
    for x in (xp.ones((), xp.float32), xp.ones(2, xp.float32)):
        for mode in ("constant", "edge"):
            padded = xp.pad(x, 0, mode)
            assert_equal(padded, np.asarray(x))
            padded[...] = 0
            assert bool(x.all())


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((-1,), {}, ValueError, "negative width"),
        ((1.5,), {}, TypeError, "must be integers"),
        (([1, 2, 3],), {}, ValueError, "each of the 2 axes"),
        ((1, "mean"), {}, ValueError, "is not one of"),
        ((1, "edge"), {}, ValueError, "cannot extend axis 0"),
        ((1, "edge"), {"constant_values": 1}, ValueError, "no use"),
    ],
)
def test_bad_arguments_are_refused(arguments, options, error, message):
    with pytest.raises(error, match=f"pad: .*{message}"):
        xp.pad(xp.empty((0, 2), xp.float32), *arguments, **options)
