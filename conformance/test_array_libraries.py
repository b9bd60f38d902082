"""array-api-extra and einops, which are written for any array library."""

import array_api_extra as xpx
import numpy as np
import pytest
from einops import array_api as einops

from tests.like_numpy import assert_like_numpy
from tests.support import random

X = random((4, 6), "float64")
LABELS = np.array([3, 0, 1, 3, 2])

EXTRA = {
    "apply_where": lambda xp, x, n: xpx.apply_where(x > 0, x, xp.sqrt, fill_value=0.0),
    "at": lambda xp, x, n: xpx.at(x)[1:, 2].add(1.0),
    "at a mask": lambda xp, x, n: xpx.at(x, x > 0).set(0.0, copy=True),
    "atleast_nd": lambda xp, x, n: xpx.atleast_nd(x, ndim=4),
    "cov": lambda xp, x, n: xpx.cov(x),
    "create_diagonal": lambda xp, x, n: xpx.create_diagonal(x[0], offset=1),
    "isclose": lambda xp, x, n: xpx.isclose(x, x[0], atol=0.5),
    "isin": lambda xp, x, n: xpx.isin(n, n[:2]),
    "kron": lambda xp, x, n: xpx.kron(x, x[:2]),
    "lazy_apply": lambda xp, x, n: xpx.lazy_apply(np.sort, x, as_numpy=True),
    "nan_to_num": lambda xp, x, n: xpx.nan_to_num(xp.sqrt(x)),
    "nunique": lambda xp, x, n: xpx.nunique(n),
    "one_hot": lambda xp, x, n: xpx.one_hot(n, 4),
    "pad": lambda xp, x, n: xpx.pad(x, (1, 2), constant_values=3),
    "partition": lambda xp, x, n: xpx.partition(x, 2)[:, 2],
    "setdiff1d": lambda xp, x, n: xpx.setdiff1d(n, n[:2]),
    "sinc": lambda xp, x, n: xpx.sinc(x),
    "union1d": lambda xp, x, n: xpx.union1d(n, n + 2),
}
EINOPS = {
    "rearrange": lambda x: einops.rearrange(x, "a (b c) -> c (b a)", c=2),
    "rearrange a list": lambda x: einops.rearrange([x, x], "n a b -> a (n b)"),
    "reduce": lambda x: einops.reduce(x, "(a 2) (b 3) -> a b", "max"),
    "mean": lambda x: einops.reduce(x, "a b -> b", "mean"),
    "repeat": lambda x: einops.repeat(x, "a b -> a (2 b) 3"),
    "pack": lambda x: einops.pack([x, x[:, 0]], "a *")[0],
    "unpack": lambda x: einops.unpack(x, [(2, 2), (), (1,)], "a *"),
}


@pytest.mark.parametrize("name", EXTRA)
def test_array_api_extra(name):
    assert_like_numpy(EXTRA[name], X, LABELS, rtol=1e-12)


@pytest.mark.parametrize("name", EINOPS)
def test_einops(name):
    assert_like_numpy(lambda xp, x: EINOPS[name](x), X, rtol=1e-12)
