"""Random numbers. They come from clarray's generator, so they are not another runtime's."""

from typing import Any

import numpy as np

import clarray as xp
from clarray.onnx._operators.table import Number, Tensor, Value, operator
from clarray.onnx._values import note_wait

_FLOAT32 = np.dtype(np.float32)


def _draw(method: str, shape: Any, dtype: Any, seed: float | None, state: dict[str, Any]) -> Any:
    """Draw from the node's own generator, in float32 unless float64 is wanted."""
    note_wait()
    if not state:
        bits = None if seed is None else int(np.float32(seed).view(np.uint32))
        state["generator"] = xp.random.default_rng(bits)
    drawn = dtype if dtype == np.float64 else _FLOAT32
    return getattr(state["generator"], method)(tuple(shape), dtype=drawn)


def _layout(like: Any, shape: Any, dtype: Any) -> tuple[Any, Any]:
    if like is None:
        return shape, _FLOAT32 if dtype is None else dtype
    return like.shape, like.dtype if dtype is None else dtype


@operator("RandomNormal", "RandomNormalLike")
def normal(
    like: Value = None,
    *,
    shape: Any = None,
    dtype: Any = None,
    mean: float,
    scale: float,
    seed: float | None = None,
    state: dict[str, Any],
) -> Any:
    shape, dtype = _layout(like, shape, dtype)
    return (_draw("standard_normal", shape, dtype, seed, state) * scale + mean).astype(dtype)


@operator("RandomUniform", "RandomUniformLike")
def uniform(
    like: Value = None,
    *,
    shape: Any = None,
    dtype: Any = None,
    low: float,
    high: float,
    seed: float | None = None,
    state: dict[str, Any],
) -> Any:
    shape, dtype = _layout(like, shape, dtype)
    return (_draw("random", shape, dtype, seed, state) * (high - low) + low).astype(dtype)


@operator("Bernoulli")
def bernoulli(
    p: Tensor, *, dtype: Any = None, seed: float | None = None, state: dict[str, Any]
) -> Any:
    shape, dtype = _layout(p, None, dtype)
    return (_draw("random", shape, p.dtype, seed, state) < p).astype(dtype)


@operator("Dropout")
def dropout(
    x: Tensor, ratio: Number = None, training_mode: Number = None, *, seed: int = 0, outputs: int
) -> Any:
    if training_mode and ratio != 0:
        raise NotImplementedError("Dropout in training mode is not supported")
    return (x, xp.ones(x.shape, dtype=bool)) if outputs > 1 else x
