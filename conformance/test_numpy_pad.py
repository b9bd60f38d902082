"""pad, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import widest
from tests.like_numpy import assert_like_numpy
from tests.quantized_support import assert_codes, from_codes
from tests.support import assert_equal, pairs, shapes

COVERS = ["pad"]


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


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        *((mode, {"reflect_type": "odd"}) for mode in ("reflect", "symmetric")),
        *(("linear_ramp", options) for options in ({}, {"end_values": ((1, -7), (20, 3))})),
        *(
            (mode, {"stat_length": length})
            for mode in ("maximum", "mean", "median", "minimum")
            for length in (None, (2, 9))
        ),
    ],
)
@pytest.mark.parametrize("dtype", ["int64", widest(float)])
def test_computed_borders_match_numpy(mode, options, dtype):
    def code(np, x):
        return [np.pad(y, ((2, 7), (11, 0)), mode, **options) for y in (x, x[:1], x.T)]

    x = np.array([[3, -8, 1, 20], [0, 5, 7, -2], [9, 9, -4, 6]], dtype)
    assert_like_numpy(code, x, rtol=1e-14, atol=1e-14)


def test_functions_empty_borders_and_widths_by_axis():
    def mark(vector, widths, axis, options):
        vector[: widths[0]] = options["value"] + axis

    def code(np, x):
        return [
            np.pad(x, (1, 2), mark, value=7),
            np.pad(x, 2, "empty")[2:-2, 2:-2],
            np.pad(x, {-1: (1, 2)}),
            np.pad(x[:0], {1: 2}, "mean"),
        ]

    assert_like_numpy(code, np.arange(6.0).reshape(2, 3))


def test_the_constant_of_a_quantized_array_is_a_value():
    dtype = xp.qasymm8(0.5, 10)
    assert_codes(xp.pad(from_codes([1], dtype), 1), [10, 1, 10], dtype)
    assert_codes(xp.pad(from_codes([1], dtype), 1, constant_values=(2, -99)), [14, 1, 0], dtype)
    x = from_codes([200, 220], dtype)
    assert_codes(xp.pad(x, 1, "reflect", reflect_type="odd"), [180, 200, 220, 240], dtype)
    assert_codes(xp.pad(x, (1, 0), "mean"), [210, 200, 220], dtype)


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
        ((1, "average"), {}, ValueError, "is not one of"),
        ((1, "edge"), {}, ValueError, "cannot extend axis 0"),
        ((1, "edge"), {"constant_values": 1}, ValueError, "no use"),
    ],
)
def test_bad_arguments_are_refused(arguments, options, error, message):
    with pytest.raises(error, match=f"pad: .*{message}"):
        xp.pad(xp.empty((0, 2), xp.float32), *arguments, **options)
