"""The names that the rows use: sizes, and seeded arrays of about `n` elements."""

import functools
import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

# Rows write to these, so each row gets them afresh.
WRITTEN = ("out", "bins", "grid", "table")

_folders: list[Path] = []


def sizes(n: int) -> dict[str, int]:
    """Return the sizes for `n` elements, an even power of two."""
    side = math.isqrt(n)
    return {"n": n, "side": side, "small": max(side // 8, 4), "edge": 1 << n.bit_length() // 3}


def _recipes(n: int, side: int, small: int, edge: int) -> dict[str, Callable[..., np.ndarray]]:
    def normal(*shape: int, dtype: str = "f4") -> Callable[..., np.ndarray]:
        return lambda rng: rng.standard_normal(shape, dtype)

    def below(high: int, *shape: int, dtype: str = "i8") -> Callable[..., np.ndarray]:
        return lambda rng: rng.integers(0, high, shape, dtype)

    def complex_normal(*shape: int) -> Callable[..., np.ndarray]:
        return lambda rng: rng.standard_normal((*shape, 2), "f4").view("c8")[..., 0]

    def definite(rng: np.random.Generator) -> np.ndarray:
        noise = rng.uniform(-1, 1, (small, small))
        return (noise + noise.T) / (6 * small**0.5) + np.eye(small)

    return {
        # Vectors of float32, and one of float64.
        **dict.fromkeys(("x", "y", "out"), normal(n)),
        "wide": normal(n, dtype="f8"),
        "unit": lambda rng: rng.random(n, "f4") * 0.98 + 0.01,
        "above_one": lambda rng: rng.random(n, "f4") * 8 + 1.01,
        "near_one": lambda rng: 1 + rng.standard_normal(n) * 1e-4,
        "gappy": lambda rng: np.where(rng.random(n, "f4") < 0.1, np.nan, normal(n)(rng)),
        "levels": lambda rng: below(16, n, dtype="i1")(rng).astype("f4"),
        "z": complex_normal(n),
        "short": normal(side),
        "taps": normal(101),
        "coefficients": normal(8),
        "knots": lambda rng: np.linspace(-4, 4, 1000, dtype="f4"),
        "ordered": lambda rng: np.linspace(-4, 4, n // 4, dtype="f4"),
        "bins": normal(1000),
        # Integers with many and with few distinct values, and indices.
        "many": below(n, n),
        "others": below(n, n // 16),
        "few": below(16, n),
        "some": below(1000, n),
        "shuffled": lambda rng: (np.arange(n) * 2654435761 + 7) % n,
        **dict.fromkeys(("i", "j"), lambda rng: rng.integers(1, 1 << 15, n, "i4")),
        "shifts": below(8, n, dtype="i4"),
        "octets": below(256, n, dtype="u1"),
        "counts": below(4, n),
        "picks": below(side, side),
        "row_picks": below(n // 16, n // 16),
        "places": below(side, side, side),
        "starts": lambda rng: np.arange(0, n, 16) + rng.integers(0, 16, n // 16),
        "few_starts": lambda rng: np.arange(0, n, n // 16) + rng.integers(0, n // 16, 16),
        **dict.fromkeys(("mask", "flags"), lambda rng: below(2, n, dtype="u1")(rng).view(bool)),
        "blank": lambda rng: np.zeros(n, bool),
        # Matrices and stacks.
        **dict.fromkeys(("m", "w", "grid"), normal(side, side)),
        **dict.fromkeys(("tall", "table"), normal(n // 16, 16)),
        **dict.fromkeys(("points", "arrows"), normal(n // 4, 3)),
        "pairs": below(32, n // 256, 2),
        "frames": normal(n // 16, 3, 3),
        "cube": normal(edge, edge, edge),
        "zm": complex_normal(side, side),
        "zcube": complex_normal(edge, edge, edge),
        **dict.fromkeys(("a", "b"), normal(side // 2, side // 2)),
        "definite": definite,
        "loads": normal(small, 8, dtype="f8"),
    }


def names() -> set[str]:
    return set(_recipes(**sizes(1 << 8)))


def share_through(folder: Path) -> None:
    """Keep the arrays in `folder` from now on, so that processes need not each make them."""
    _folders[:] = [folder]


@functools.cache
def operand(name: str, n: int) -> np.ndarray:
    """Return the array called `name`. Do not write it."""
    paths = [folder / f"{name}-{n}.npy" for folder in _folders if folder.exists()]
    if not (paths and paths[0].exists()):
        rng = np.random.default_rng([*name.encode()])
        values = np.ascontiguousarray(_recipes(**sizes(n))[name](rng))
        if not paths:
            return values
        np.save(unfinished := paths[0].with_stem(str(os.getpid())), values)
        unfinished.replace(paths[0])
    return np.asarray(np.load(paths[0], "c"))
