"""A value's result must not depend on the values that share its vector."""

import numpy as np
import pytest

import clarray as xp
from clarray._kernels.codegen import scalar_ops, special_ops
from clarray._runtime.prototypes import declare_builtins
from clarray._types import dtypes
from tests import builtin_sweep, lane_sweep
from tests.device_needs import as_held, held_dtype, kept, require_float64
from tests.processes import output_of
from tests.support import assert_equal


def mixed(dtype, seed):
    """Return ordinary values among zeros, subnormals, huge and non-finite ones."""
    info = np.finfo(dtype)
    sizes = [0, 0.6, 1, 2, 7.5, 1e4, info.smallest_subnormal, info.tiny / 3, info.max, np.inf]
    values = kept(np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype))
    return np.random.default_rng(seed).choice(values, 3000)


def test_remainders_beside_zeros(device):
    assert (xp.asarray([0, 7.5] * 4) % 2).tolist() == [0, 1.5] * 4
    assert (xp.asarray([0.6, 0] * 16) % 1).tolist() == [float(as_held(np.float64(0.6))), 0] * 16


@pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide"])
def test_remainders_of_mixed_values(name):
    x, y = mixed(held_dtype(), 0), mixed(held_dtype(), 1)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x, y)
        if name == "floor_divide":
            # The standard's rule for an infinite operand, which is not NumPy's.
            expected = np.where(np.isinf(x) | np.isinf(y), np.floor(x / y), expected)
    assert_equal(getattr(xp, name)(xp.asarray(x), xp.asarray(y)), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_frexp_of_mixed_values(dtype):
    x = mixed(dtype, 0)
    for found, expected in zip(xp.frexp(xp.asarray(x)), np.frexp(x), strict=True):
        assert_equal(found, expected)


def test_exponents_beside_subnormals(device):
    require_float64()
    exponents = xp.frexp(xp.asarray([5e-324, 1, np.inf, 1e-310] * 4))[1]
    assert exponents.tolist() == [-1073, 1, 0, -1029] * 4


@pytest.mark.optimised
def test_bits_do_not_depend_on_lanes(device):
    ops = [scalar_ops.EXP, scalar_ops.SIN, scalar_ops.POW, special_ops.ERF]
    assert not any(scalar_ops.depends_on_lanes(op, dtypes.FLOAT32) for op in ops)
    with np.errstate(all="ignore"):
        assert lane_sweep.sweep(ops, dtypes.FLOAT32, widths=(1, 8)) == {}


def test_which_operations_rest_on_the_driver():
    assert scalar_ops.depends_on_lanes(scalar_ops.TANH, dtypes.FLOAT16)
    assert scalar_ops.depends_on_lanes(scalar_ops.SIN, dtypes.FLOAT64)
    assert scalar_ops.depends_on_lanes(special_ops.GAMMA, dtypes.FLOAT32)
    assert not scalar_ops.depends_on_lanes(scalar_ops.SQRT, dtypes.FLOAT64)
    assert not scalar_ops.depends_on_lanes(scalar_ops.POW, dtypes.INT32)


def test_the_drivers_builtins_on_its_widest_float():
    elements = ["double" if xp.default_device()._traits.has_float64 else "float"]
    (verdict,) = output_of(f"from tests import builtin_sweep; builtin_sweep.main({elements})")
    assert verdict.startswith("0 of ")


def test_the_sweep_finds_one_wrong_lane():
    with np.errstate(all="ignore"):
        (case,) = (c for c in builtin_sweep.function_cases("double", "4") if "fmod" in c.label)
        found = case.expected.copy()
        at = np.flatnonzero(found > 1)[0]
        found[at] = np.nextafter(found[at], 0)
        assert builtin_sweep.wrong_lanes(case, found, True).tolist() == [at]


def test_unchecked_builtins_are_not_declared():
    declared = declare_builtins("double3 double4 double8 double16 fmod pow frexp lgamma")
    assert {line.split(maxsplit=1)[1] for line in declared.splitlines()} == {
        f"{each} {name}({each}, {each});"
        for name in ("fmod", "pow")
        for each in ("double", "double4")
    }
