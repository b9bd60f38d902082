"""Random programs give the same bits however they are run, and agree with NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clarray as xp
from clarray._graph import costs, inlining, kernel, modes, schedule
from clarray._graph.sequence import Guards
from tests.graph.interpreter import check_fusion_on_the_host
from tests.graph.programs import QUANTUM, TURNS, Program, write_program
from tests.graph.support import assert_same_bits, start_afresh, unfused
from tests.support import assert_close, assert_equal

_EXAMPLES = settings().max_examples


def programs(sizes, dtypes, most_statements):
    return st.builds(
        write_program,
        st.integers(0, 2**32),
        st.sampled_from(sizes),
        st.sampled_from(dtypes),
        st.integers(2, most_statements),
        reads=st.booleans(),
    )


def can_be_traced(program):
    return ".item()" not in program.source and "elsewhere" not in program.source


def run(program, module=xp, decorate=lambda function: function, turns=TURNS):
    """Return the arrays that the program keeps from each turn, and then its arguments."""
    turn, arrays, kept = decorate(program.function(module)), program.arrays(module), []
    for i in turns:
        kept += turn(i, *arrays)
        xp.synchronize()
    return kept + arrays


def pretend_to_be_large(patch):
    patch.setattr(kernel, "_LEAST_LARGE_SIZE", 16)
    patch.setattr(inlining, "_LEAST_SPLIT_ROW", 2)
    patch.setattr(costs, "launches_worth", lambda traits, nbytes: 100)


def check_on_the_host(program, is_large):
    with pytest.MonkeyPatch.context() as patch:
        start_afresh(patch, is_hot=True)
        check_fusion_on_the_host(patch)
        if is_large:
            pretend_to_be_large(patch)
        try:
            # Hot sequences are checked as well, if they are not small.
            with modes.using(modes.ALWAYS if program.side < 50 else modes.AUTOMATIC):
                run(program)
            if can_be_traced(program):
                run(program, decorate=xp.fuse)
        finally:
            xp.synchronize()


def check_on_the_device(program, is_large):
    turns = TURNS[:2]
    expected = unfused(lambda: run(program, turns=turns))
    for ours, numpys in zip(expected, run(program, np, turns=turns), strict=True):
        if numpys.dtype.kind in "iu":
            assert_equal(ours, numpys)
        else:
            coarsest = QUANTUM * ("coded" in program.source or "float16" in program.source)
            scale = max(4, coarsest / np.finfo(program.dtype).eps / 2)
            assert_close(ours, numpys, program.dtype, ulps=8, scale=scale)
    for is_hot in (False, True):
        with pytest.MonkeyPatch.context() as patch:
            start_afresh(patch, is_hot=is_hot)
            if is_large:
                pretend_to_be_large(patch)
            assert_same_bits(run(program, turns=turns), expected)
            for decorate in (xp.fuse, xp.compile) if is_hot and can_be_traced(program) else ():
                assert_same_bits(run(program, xp, decorate, turns), expected)


@settings(max_examples=2 * _EXAMPLES)
@given(programs([4, 8, 8, 9, 48], ["int32", "int8", "float32", "complex64"], 12), st.booleans())
def test_schedules_leave_the_same_values(program, is_large):
    check_on_the_host(program, is_large)


# Its views are apart in the first turn, and overlap in the second.
_APPROACHING = Program(
    """def turn(i, a, b, c):
    a[10:14] = -a[4 + i : 8 + i]
    return []
""",
    16,
    "int32",
)


@pytest.mark.parametrize(
    "fault", [(schedule, "find_hazards", lambda *_: set()), (Guards, "hold", lambda *_: True)]
)
def test_the_host_finds_a_planted_fault(monkeypatch, fault):
    check_on_the_host(_APPROACHING, is_large=False)
    monkeypatch.setattr(*fault)
    with pytest.raises(AssertionError, match="has a race"):
        check_on_the_host(_APPROACHING, is_large=False)


def test_views_that_come_to_overlap(device):
    check_on_the_device(_APPROACHING, is_large=False)


@pytest.mark.parametrize("dtypes", [["int32", "uint8"], ["float32"], ["float16", "complex64"]])
@settings(max_examples=_EXAMPLES // 8)
@given(data=st.data())
def test_every_way_to_run_gives_the_same_bits(dtypes, data):
    check_on_the_device(data.draw(programs([48, 9, 192], dtypes, 5)), data.draw(st.booleans()))
