"""A compiled function draws the numbers that the same calls draw without it."""

import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clarray as xp


def _draws(rng):
    return xp.concat([rng.random(3), rng.normal(1, 2, 2), rng.choice(9, 2), rng.permutation(4)])


def _global(_):
    return lambda _: _draws(xp.random)


def _closed_over(rng):
    return lambda _: _draws(rng)


def _passed_and_closed_over(rng):
    return lambda given: _draws(given) - 2 * _draws(rng)


def _seeded_inside(_):
    def function(_):
        xp.random.seed(5)
        return _draws(xp.random.default_rng(3)) + _draws(xp.random)

    return function


def _rewound(rng):
    state = rng.get_state()

    def function(_):
        first = _draws(rng)
        rng.set_state(state)
        return first - 2 * _draws(rng)

    return function


def _spawning(rng):
    return lambda _: _draws(xp.random.default_rng(rng).spawn(2)[1])


@pytest.mark.parametrize(
    "make", [_global, _closed_over, _passed_and_closed_over, _seeded_inside, _rewound, _spawning]
)
def test_each_call_draws_as_eager_code_does(make):
    def run(wrap):
        xp.random.seed(1)
        rng = xp.random.RandomState(2)
        function = wrap(make(rng))
        results = [function(rng), _draws(rng), function(xp.random.RandomState(7))]
        rng.seed(8)
        xp.random.seed(9)
        results += [function(rng), function(rng), _draws(rng), _draws(xp.random)]
        return function, xp.stack(results).get()

    compiled, results = run(xp.compile)
    assert_array_equal(results, run(lambda f: f)[1])
    assert compiled.traces == 1


def test_tracing_twice_or_explaining_draws_nothing():
    rng, twin = xp.random.default_rng(0), xp.random.default_rng(0)
    f = xp.compile(lambda rng, scale: (rng.random(3) * xp.asarray([scale]), rng))
    f.explain(rng, 1.0)
    values, returned = f(rng, 2.0)
    assert returned is rng
    assert_array_equal(values.get(), twin.random(3).get() * 2)
    assert rng.bit_generator.state == twin.bit_generator.state


def test_parameters_on_the_device_are_checked_by_the_next_wait():
    def draw(rng, scale):
        return rng.normal(0, scale) + rng.choice(3, 2, p=[0.5, 0, 0.5])

    f, scale = xp.compile(draw), xp.asarray([0.0, 2.0])
    results = [each(xp.random.default_rng(0), scale).get() for each in (f, draw)]
    assert_array_equal(*results)
    result = f(xp.random.default_rng(0), -scale)
    with pytest.raises(ValueError, match="normal: scale must be 0 or more"):
        result.get()


def test_a_generator_with_no_seed_has_fresh_entropy_at_each_call():
    f = xp.compile(lambda: xp.random.default_rng().random(3))
    assert not np.isin(f().get(), f().get()).any()


def test_a_generator_that_is_made_once_and_kept_goes_on():
    model, twin = types.SimpleNamespace(rng=None), xp.random.default_rng(4)

    @xp.compile
    def draw():
        model.rng = model.rng or xp.random.default_rng(4)
        return model.rng.random(3)

    for _ in range(3):
        assert_array_equal(draw().get(), twin.random(3).get())


@pytest.mark.parametrize(
    "use",
    [
        lambda rng: rng.bit_generator.state,
        lambda rng: rng.bit_generator.seed_seq,
        lambda rng: 1 if rng.random() < 0.5 else 0,
        lambda rng: rng.shuffle([1, 2, 3]),
        lambda rng: rng.bytes(4),
    ],
)
def test_what_would_steer_python_is_refused_and_draws_nothing(use):
    rng = xp.random.default_rng(0)
    state = rng.bit_generator.state
    with pytest.raises(RuntimeError, match=r"(?s)compiled function cannot.*lambda rng"):
        xp.compile(use)(rng)
    assert rng.bit_generator.state == state
