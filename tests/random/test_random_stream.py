"""The stream of random numbers is a promise: a function of the seed and the calls alone."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special

import clarray as xp
from clarray.random import RandomState, default_rng
from tests.device_needs import held_dtype, lacks_float64, tolerance
from tests.support import assert_equal

WORD = 2**32 - 1


def philox(counter, key):
    """Philox 4x32-10 in Python's integers, after the paper of Salmon and others."""
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(10):
        left, right = 0xD2511F53 * a, 0xCD9E8D57 * c
        a, b, c, d = (right >> 32) ^ b ^ k0, right & WORD, (left >> 32) ^ d ^ k1, left & WORD
        k0, k1 = (k0 + 0x9E3779B9) & WORD, (k1 + 0xBB67AE85) & WORD
    return a, b, c, d


def word(seed, call, position, turn=0):
    key, counter = np.random.SeedSequence(seed).generate_state(2, np.uint64).tolist()
    counter += call
    block = philox(
        (position // 2, turn << 16, counter & WORD, counter >> 32), (key & WORD, key >> 32)
    )
    return block[position % 2 * 2] | block[position % 2 * 2 + 1] << 32


def uniform(seed, call, position):
    """Return the number below 1 that has as many of a word's bits as the default float holds."""
    bits = np.finfo(held_dtype()).nmant + 1
    return (word(seed, call, position) >> 64 - bits) / 2**bits


def integer(seed, call, position, span):
    products = (word(seed, call, position, turn) * span for turn in range(100))
    return next(each >> 64 for each in products if each % 2**64 >= 2**64 % span)


def test_the_model_gives_the_published_answers():
    assert philox((0,) * 4, (0, 0)) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    assert philox((WORD,) * 4, (WORD,) * 2) == (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)
    pi = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
    assert philox(*pi) == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


def test_every_loop_shape_follows_the_model(device):
    rng, count = default_rng(7), 70_001
    places = [*range(40), *range(40, count, 997), count - 1]

    def picked(values):
        return np.asarray(values)[places].tolist()

    assert picked(rng.random(count)) == [uniform(7, 0, i) for i in places]
    assert picked(rng.random(count, "float32")) == [(word(7, 1, i) >> 40) / 2**24 for i in places]
    # Nearly half of the words are drawn again.
    span = 2**63 + 5
    for call, low in ((2, -(2**62)), (3, np.full(count, -(2**62)))):
        found = picked(rng.integers(low, span - 2**62, count))
        assert found == [integer(7, call, i, span) - 2**62 for i in places]
    assert picked(rng.integers(2**64, size=count, dtype="uint64")) == [
        word(7, 4, i) for i in places
    ]
    words = np.array([word(7, 5, i) for i in places], np.uint64)
    size = -scipy.special.ndtri(((words >> 12) + 0.5) / 2**53)
    expected = np.where(words & 1, -size, size)
    # Near 0, float32 has too few bits of the word for a relative error.
    close = {"rtol": tolerance(1e-14), "atol": 2**-22 * lacks_float64()}
    np.testing.assert_allclose(picked(rng.standard_normal(count)), expected, **close)


def test_rejection_does_not_depend_on_the_loop_shape(device):
    """Parameters with more axes take other loops."""
    for name, value in (("gamma", 0.7), ("poisson", 30.0)):
        flat = getattr(default_rng(7), name)(value, size=(301, 3))
        nested = getattr(default_rng(7), name)(np.full(3, value), size=(301, 3))
        np.testing.assert_allclose(np.asarray(flat), np.asarray(nested), rtol=tolerance(1e-12))


@pytest.mark.parametrize(("name", "values"), [("poisson", (3.0,)), ("binomial", (10, 0.7))])
def test_small_counts_are_the_same_with_parameters_on_the_device(device, name, values):
    expected = getattr(default_rng(7), name)(*map(xp.asarray, values), size=1001)
    assert_equal(getattr(default_rng(7), name)(*values, size=1001), np.asarray(expected))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("random", ()),
        ("uniform", (-1, 2.5)),
        ("normal", (0, 2)),
        ("exponential", (3,)),
        ("integers", (-(2**62), 2**62 + 5)),
        ("integers", (6,)),
    ],
)
def test_a_single_draw_needs_no_launch_and_equals_the_devices(name, values):
    single, whole = (getattr(default_rng(7), name) for _ in range(2))
    with xp.profile() as profile:
        found = [single(*values) for _ in range(50)]
    # The host works in float64 alone.
    assert not profile.kernels or lacks_float64()
    expected = [whole(*values, size=1).item() for _ in range(50)]
    assert found == pytest.approx(expected, rel=0 if name == "integers" else 1e-14, abs=0)


def test_without_float64_the_numbers_are_cut_short(small_gpu):
    rng = default_rng(7)
    assert_equal(rng.random(5), np.float32([(word(7, 0, i) >> 40) / 2**24 for i in range(5)]))
    assert rng.integers(10, size=5).tolist() == [integer(7, 1, i, 10) for i in range(5)]
    with pytest.raises(TypeError, match="no float64"):
        rng.random(5, np.float64)


@pytest.mark.parametrize("seed", [0, 2**200, [1, 2], np.arange(3)])
def test_seeds(seed):
    expected = uniform(seed, 0, 0)
    xp.random.seed(seed)
    sequence = xp.random.SeedSequence(seed)
    for rng in (default_rng(seed), default_rng(sequence), RandomState(seed), xp.random):
        assert rng.random() == expected


def test_fresh_and_spawned_streams_differ():
    parent = default_rng(1)
    streams = [default_rng(), default_rng(), parent, *parent.spawn(2), *parent.spawn(2)]
    assert len({rng.random() for rng in streams}) == 7
    assert default_rng(1).spawn(1)[0].random() == default_rng(1).spawn(1)[0].random()
    assert default_rng(parent) is parent
    with pytest.raises(ValueError, match="non-negative"):
        default_rng(-1)


@pytest.mark.parametrize("make", [default_rng, RandomState])
def test_pickles_and_copies_go_on_from_the_same_place(make):
    rng = make(3)
    rng.random()
    twins = [pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng), rng]
    assert [type(twin) for twin in twins] == [type(rng)] * 3
    assert {twin.random() for twin in twins} == {uniform(3, 1, 0)}


def test_states():
    state = xp.random.get_state()
    first = xp.random.rand()
    xp.random.set_state(state)
    assert xp.random.rand() == first
    with pytest.raises(ValueError, match="version 1"):
        xp.random.set_state(state | {"version": 2})
    with pytest.raises(ValueError, match="PCG64"):
        default_rng().bit_generator.state = np.random.default_rng().bit_generator.state


def test_threads_share_out_the_draws():
    rng = default_rng(5)
    with ThreadPoolExecutor(4) as pool:
        found = sorted(pool.map(lambda _: rng.random(), range(200)))
    assert found == sorted(uniform(5, call, 0) for call in range(200))


def test_a_fused_function_draws_afresh():
    def noisy(rng, x):
        return x + rng.normal(1, 2, 3) * rng.random() + rng.integers(9, size=3) + rng.poisson(3, 3)

    eager, fused, x = default_rng(2), default_rng(2), xp.zeros(3)
    for _ in range(3):
        assert_equal(xp.fuse(noisy)(fused, x), noisy(eager, x))


@pytest.mark.parametrize("urn", [(30, 20, 10), (3_000_000, 20_000_000, 1_000_000), (4, 0, 2)])
def test_one_urn_gives_what_an_urn_for_each_draw_does(device, urn):
    shared = xp.random.default_rng(1).hypergeometric(*urn, 3001)
    apart = xp.random.default_rng(1).hypergeometric(*(np.full(3001, each) for each in urn))
    np.testing.assert_array_equal(np.asarray(shared), np.asarray(apart))
