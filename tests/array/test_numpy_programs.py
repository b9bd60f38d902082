"""Ordinary NumPy programs give NumPy's answers when only their import is changed."""

import pytest

import clarray as xp
from benchmarks.programs._swapping import NAMES, differences, load


@pytest.mark.parametrize("name", NAMES)
def test_the_answers_are_numpys(name):
    assert differences(name, 10_000) == []


def test_the_import_is_changed():
    with xp.profile() as profile:
        load("heat", "numpy")(100)
    assert not profile.kernels
    with xp.profile() as profile:
        load("heat", "clarray")(10_000)
    assert profile.kernels
