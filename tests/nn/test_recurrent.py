"""rnn, gru and lstm, against their formulas in float64, one sequence at a time."""

import numpy as np
import pytest
from scipy.special import expit

import clarray as xp
from tests.onnx.support import normal
from tests.support import assert_close

X, H, C = normal(4, 3, 2), normal(3, 5), normal(3, 5, seed=1)
WAYS = [(None, False), (None, True), ([9, 2, 0], False), ([4, 2, 0], True)]


def weights(gates):
    return normal(5 * gates, 2), normal(5 * gates, 5) / 2, normal(5 * gates)


def check(actual, cell, states, lengths, reverse, dtype="float32"):
    """`actual` has the outputs and then the last states."""
    outputs, states = np.zeros((4, 3, 5)), np.array(states, float)
    for row, length in enumerate(lengths or [4] * 3):
        for time in range(min(length, 4))[:: -1 if reverse else 1]:
            states[:, row] = cell(X[time, row].astype(float), *states[:, row])
            outputs[time, row] = states[0, row]
    for found, wanted in zip(actual, (outputs, *states), strict=True):
        assert_close(found, wanted, dtype, ulps=8, scale=2)


@pytest.mark.parametrize(("lengths", "reverse"), WAYS)
def test_rnn(lengths, reverse):
    w, r, bias = weights(1)
    actual = xp.nn.rnn(X, w, r, bias, state=H, lengths=lengths, reverse=reverse)
    check(actual, lambda x, h: np.tanh(w @ x + r @ h + bias), [H], lengths, reverse)


@pytest.mark.parametrize(("gates", "reset_first"), [("rzn", False), ("zrn", True)])
def test_gru(gates, reset_first):
    (w, r, bias), own = weights(3), normal(15, seed=1)

    def cell(x, h):
        a, b = (dict(zip(gates, np.split(v, 3), strict=True)) for v in (w @ x + bias, r @ h + own))
        reset, keep = expit(a["r"] + b["r"]), expit(a["z"] + b["z"])
        old = r[10:] @ (reset * h) + own[10:] if reset_first else reset * b["n"]
        return keep * h + (1 - keep) * np.tanh(a["n"] + old)

    actual = xp.nn.gru(X, w, r, bias, own, gates=gates, reset_first=reset_first)
    check(actual, cell, [0 * H], None, False)


@pytest.mark.parametrize(("gates", "coupled"), [("ifgo", False), ("iofg", False), ("ifgo", True)])
def test_lstm(gates, coupled):
    (w, r, bias), peepholes = weights(4), normal(15)
    p = dict(zip(gates.replace("g", ""), np.split(peepholes, 3), strict=True))

    def cell(x, h, c):
        a = dict(zip(gates, np.split(w @ x + r @ h + bias, 4), strict=True))
        admit = expit(a["i"] + p["i"] * c)
        c = (1 - admit if coupled else expit(a["f"] + p["f"] * c)) * c + admit * np.tanh(a["g"])
        return expit(a["o"] + p["o"] * c) * np.tanh(c), c

    options = {"gates": gates, "coupled": coupled, "peepholes": peepholes, "reverse": True}
    outputs, last = xp.nn.lstm(X, w, r, bias, state=(H, C), lengths=[4, 1, 3], **options)
    check((outputs, *last), cell, [H, C], [4, 1, 3], True)


def test_no_steps_give_a_copy_of_the_state():
    state = xp.asarray(H.astype("float16"))
    outputs, last = xp.nn.rnn(*(x.astype("float16") for x in (X[:0], *weights(1))), state=state)
    assert (outputs.shape, outputs.dtype, last.tolist()) == ((0, 3, 5), "float16", state.tolist())


def test_a_trace_serves_other_lengths():
    w, r, bias = map(xp.asarray, weights(3))
    layer = xp.compile(lambda x, n: xp.nn.gru(x, w, r, bias, lengths=n, reverse=True)[0])
    for lengths in ([4, 2, 1], [1, 3, 4]):
        wanted = xp.nn.gru(X, w, r, bias, lengths=lengths, reverse=True)[0]
        assert layer(xp.asarray(X), xp.asarray(lengths)).tolist() == wanted.tolist()
    assert layer.traces == 1


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: xp.nn.rnn(X, None, H), TypeError, "rnn: w must be an array"),
        (lambda: xp.nn.rnn(X[0], *weights(1)), ValueError, r"x must be \(steps, batch, inputs\)"),
        (lambda: xp.nn.lstm(X, *weights(3)), ValueError, r"r must have shape \(20, 5\), not \(15"),
        (lambda: xp.nn.gru(X, *weights(3), state=H[0]), ValueError, "state must have shape"),
        (lambda: xp.nn.gru(X, *weights(3), gates="nrz"), ValueError, "gates must be one of"),
        (lambda: xp.nn.gru(X, *weights(3), lengths=[1]), ValueError, "lengths must have shape"),
        (lambda: xp.nn.rnn(X, *weights(1), activation="relu"), TypeError, "activation functions"),
        (lambda: xp.nn.lstm(X, *weights(4), state=H), TypeError, r"a pair \(h, c\)"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()
