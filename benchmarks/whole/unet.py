"""A 3-D U-Net of three levels with seeded weights: instance norms, strides down, repeats up."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.whole.sides import Side, Work

_EPSILON, _SLOPE, _CLASSES = 1e-5, 0.01, 4


def segment(side: Side, dtype: str, small: bool) -> Work:
    size, c = (8, 4) if small else (64, 32)
    rng = np.random.default_rng(0)
    with_torch = side.library == "PyTorch"

    def draw(*shape: int, deviation: float = 1, torch_axes: tuple[int, ...] = (0,)) -> Any:
        array = (rng.standard_normal(shape) * deviation).astype(dtype)
        if not with_torch:
            return side.load(array)
        if array.ndim == 1:  # cuDNN's norm takes its parameters in float32.
            return side.load(array).float()
        order = side.module.channels_last_3d if side.variant else side.module.contiguous_format
        return side.load(array).permute(torch_axes).clone(memory_format=order)

    def filters(k: int, c_in: int, c_out: int) -> Any:
        deviation = (k**3 * c_in) ** -0.5
        return draw(k, k, k, c_in, c_out, deviation=deviation, torch_axes=(4, 3, 0, 1, 2))

    stages = ((1, c), (c, 2 * c), (2 * c, 4 * c), (6 * c, 2 * c), (3 * c, c))
    blocks = [
        [
            (filters(3, each, c_out), 1 + draw(c_out, deviation=0.1), draw(c_out, deviation=0.1))
            for each in (c_in, c_out)
        ]
        for c_in, c_out in stages
    ]
    head = filters(1, c, _CLASSES)
    volume = draw(1, size, size, size, 1, torch_axes=(0, 4, 1, 2, 3))
    layers = (_TorchLayers if with_torch else _Layers)(side.module)
    call = side.bind(partial(_forward, layers, blocks, head), volume)
    return Work(call, (lambda: call().permute(0, 2, 3, 4, 1)) if with_torch else call)


def _forward(layers: Any, blocks: list[Any], head: Any, x: Any) -> Any:
    def block(x: Any, index: int, stride: int = 1) -> Any:
        for (filters, gain, shift), step in zip(blocks[index], (stride, 1), strict=True):
            x = layers.activate(layers.conv3d(x, filters, stride=step, padding=1), gain, shift)
        return x

    top = block(x, 0)
    middle = block(top, 1, stride=2)
    bottom = block(middle, 2, stride=2)
    middle = block(layers.join(bottom, middle), 3)
    return layers.conv3d(block(layers.join(middle, top), 4), head, stride=1, padding=0)


class _Layers:
    """Plain array code, channels last. Only the convolution is not NumPy's."""

    def __init__(self, xp: Any) -> None:
        self._xp = xp
        self.conv3d = _numpy_conv3d if xp is np else xp.conv3d

    def activate(self, x: Any, gain: Any, shift: Any) -> Any:
        xp, space = self._xp, (1, 2, 3)
        centred = x - x.mean(axis=space, keepdims=True)
        variance = (centred * centred).mean(axis=space, keepdims=True)
        y = centred / xp.sqrt(variance + _EPSILON) * gain + shift
        return xp.where(y > 0, y, _SLOPE * y)

    def join(self, coarse: Any, fine: Any) -> Any:
        for axis in (1, 2, 3):
            coarse = self._xp.repeat(coarse, 2, axis=axis)
        return self._xp.concatenate([coarse, fine], axis=-1)


class _TorchLayers:
    """PyTorch's own layers."""

    def __init__(self, torch: Any) -> None:
        self._torch, self._nn, self.conv3d = torch, torch.nn.functional, torch.conv3d

    def activate(self, x: Any, gain: Any, shift: Any) -> Any:
        # For one volume a batch norm in training is an instance norm, and keeps the memory format.
        y = self._nn.batch_norm(x, None, None, gain, shift, training=True, eps=_EPSILON)
        return self._nn.leaky_relu_(y, _SLOPE)

    def join(self, coarse: Any, fine: Any) -> Any:
        return self._torch.cat([self._nn.interpolate(coarse, scale_factor=2), fine], 1)


def _numpy_conv3d(x: np.ndarray, filters: np.ndarray, stride: int, padding: int) -> np.ndarray:
    """For cubes that are padded by half the filter."""
    n = x.shape[1]
    padded = np.pad(x, [(0, 0), *[(padding, padding)] * 3, (0, 0)])
    return sum(
        padded[:, i : i + n : stride, j : j + n : stride, k : k + n : stride] @ filters[i, j, k]
        for i, j, k in np.ndindex(filters.shape[:3])
    )
