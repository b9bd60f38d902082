"""The functions of `emath`, which is `lib.scimath`."""

import numpy as np
import pytest

import clarray as xp
from tests.like_numpy import assert_like_numpy, assert_same

INSIDE, OUTSIDE = np.array([0.25, 0.5]), np.array([-4.0, 0.5])


@pytest.mark.parametrize("name", sorted(set(xp.emath.__all__) - {"logn", "power"}))
def test_results_are_complex_only_outside_the_real_domain(name):
    for x in (INSIDE, OUTSIDE):
        assert_like_numpy(lambda lib, x: getattr(lib.emath, name)(x), x, rtol=1e-14)


def test_functions_of_two_operands():
    def code(lib, x):
        emath = lib.lib.scimath
        return [emath.logn(2, x), emath.power(x, 0.5), emath.power([2, 4], -2)]

    assert_like_numpy(code, OUTSIDE, rtol=1e-14, atol=1e-15)


def test_small_dtypes_become_complex64():
    assert_like_numpy(lambda lib, x: lib.emath.sqrt(x), np.int8([-4, 9]), rtol=1e-6)


def test_numpys_function_calls_ours():
    assert_same(np.emath.sqrt(xp.asarray([-4.0])), np.array([2j]))


def test_quantized_arrays_give_their_values():
    assert_same(xp.emath.sqrt(xp.asarray([-4, 1], xp.qasymm8(0.5, 9))), np.complex64([2j, 1]))
