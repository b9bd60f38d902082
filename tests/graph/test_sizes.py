"""Arithmetic on sizes gives Python's results for all the numbers that pass its guards."""

import itertools
import operator
import random

import pytest

from clarray._types.sizes import Size, Tape, sliced

OPERATORS = (
    operator.add,
    operator.sub,
    operator.mul,
    operator.mul,
    operator.floordiv,
    operator.mod,
)


def written(function, *samples):
    tape = Tape()
    names = [f"given{at}" for at in range(len(samples))]
    results = function(*(Size(tape, *pair) for pair in zip(names, samples, strict=True)))
    return tape.to_function(names, f"[{', '.join(map(tape.name, results))}]")


def random_formula(seed):
    def formula(*values):
        generator, values = random.Random(seed), [*values, *values, 0, 1, 2, -1, -2, 4, 12]
        for _ in range(12):
            apply, left, right = generator.choice(OPERATORS), *generator.choices(values, k=2)
            values.append(apply(left, right) if right or apply in OPERATORS[:4] else left)
        return values

    return formula


def test_simplified_arithmetic_is_pythons():
    served = 0
    for seed in range(400):
        function = written(formula := random_formula(seed), 6, 35)
        for numbers in itertools.product((-7, 0, 1, 6, 10), (-4, 0, 3, 35)):
            if (results := function(*numbers)) is not None:
                served += 1
                assert results == formula(*numbers), (seed, numbers)
    assert served > 3000


def test_a_size_that_comes_back_by_another_way_is_the_same():
    tape = Tape()
    batch, length = Size(tape, "batch", 3), Size(tape, "length", 50)
    assert (length + 2 * 3 - 7) // 1 + 1 is length
    assert batch * length * 384 // (32 * batch * 12) is length
    heads = length * 384 * batch // (batch * length * 32)
    assert (type(heads), heads) == (int, 12)


@pytest.mark.parametrize("step", [None, 1, 3, -1, -2])
def test_slices_pick_what_pythons_do(step):
    ends = (-9, -5, -2, 0, 3, 5, 9)
    for start, stop in itertools.product((None, *ends), ends):
        function = written(
            lambda size, stop, start=start: sliced(size, slice(start, stop, step)), 5, stop
        )
        assert function(5, stop) is not None
        for size, other in itertools.product(range(8), ends):
            if (found := function(size, other)) is not None:
                first, count, skip = found
                assert range(first, first + count * skip, skip) == range(size)[start:other:step]
