"""Results lie in memory as NumPy's do."""

import copy

import numpy as np
import pytest

import clarray as xp
from tests.device_needs import as_held
from tests.like_numpy import assert_same

# x is column-major, and the axes of t are in neither order.
EXPRESSIONS = """
lib.pad(x, 1), lib.pad(x, (1, 2), "reflect"), lib.pad(x, 1, lambda *_: None), lib.pad(t, 1)
lib.delete(x, 1, 0), lib.delete(x, slice(0, 3, 2), 1), lib.delete(x, slice(9, None), 1)
lib.delete(x, [0, 2], 1), lib.insert(x, 1, 0, 0), lib.insert(x, [0, 2], 7, 1)
lib.concat([x, x]), lib.concat([x, x.copy()], 1), lib.concat([t, t], 1), lib.append(x, x, 1)
lib.vstack([x, x[0]]), lib.stack([x, x]), lib.stack([x, x], -1), lib.block([[x, x], [x, x]])
lib.array([x, x]), lib.asarray(x, copy=True), copy.copy(x), copy.deepcopy(t)
lib.roll(x, 1, 0), lib.roll(t, 1, 2), lib.fft.fftshift(x), lib.gradient(x, axis=0), lib.unwrap(x)
lib.sort(x, 0), lib.sort(x, 1), lib.sort(t), lib.argsort(x, 0)
lib.cumsum(x, 0), lib.cumsum(x, 1), lib.cumsum(t, 1), lib.diff(x, axis=0, append=x)
"""


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().splitlines())
def test_results_keep_the_order_of_their_operands(expression, device):
    def evaluate(lib):
        values = lib.asarray(as_held(np.arange(24.0) * 7 % 24 / 8))
        x, t = values.reshape(6, 4).T, values.reshape(2, 3, 4).transpose(1, 2, 0)
        results = eval(expression, {"lib": lib, "copy": copy, "x": x, "t": t})
        return [(y, y.strides) for y in results]

    assert_same(evaluate(xp), evaluate(np), rtol=1e-15)
