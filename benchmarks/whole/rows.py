"""The rows, and who runs each. A row's work comes from `make(side, dtype, small)`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.whole.decoder import decode
from benchmarks.whole.sides import Side, Work
from benchmarks.whole.unet import segment
from benchmarks.workloads import written_out_gelu


@dataclass(frozen=True)
class Row:
    name: str
    make: Callable[[Side, str, bool], Work]
    dtype: str = "float32"
    array_peers: bool = True  # Whether NumPy or CuPy runs it.
    is_tiny: bool = False  # One small call, which there is no point in compiling.
    torch_compiles: bool = True
    torch_variants: tuple[str, ...] = ("",)

    def sides(self, on_gpu: bool) -> list[Side]:
        side = partial(Side, on_gpu=on_gpu)
        sides = (
            [side("clarray")] if self.is_tiny else [side("clarray"), side("clarray", "compiled")]
        )
        if self.array_peers and on_gpu:
            sides.append(side("CuPy"))
        if self.is_tiny or (self.array_peers and not on_gpu):
            sides.append(Side("NumPy"))
        modes = [""]
        if not self.is_tiny:
            modes += ["graph"] * on_gpu + ["compiled"] * self.torch_compiles
        return sides + [
            side("PyTorch", mode, each) for mode in modes for each in self.torch_variants
        ]


def rows(on_gpu: bool) -> list[Row]:
    narrow = "float16" if on_gpu else "float32"
    formats = ("", "channels last")
    return [
        Row(f"decoder {narrow}, a token", decode, narrow, array_peers=not on_gpu),
        *(
            Row(f"U-Net {dtype}", segment, dtype, array_peers=False, torch_variants=formats)
            for dtype in dict.fromkeys((narrow, "float32"))
        ),
        Row("stencil", _stencil),
        Row("GELU", _gelu),
        Row("chain on 1024, a step", _chain, torch_compiles=False),
        Row("2-D slice", _slice, is_tiny=True),
        Row("add 64", _add, is_tiny=True),
        Row("add 64, read", partial(_add, read=True), is_tiny=True),
    ]


def _stencil(side: Side, dtype: str, small: bool) -> Work:
    def smooth(u: Any) -> Any:
        return 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])

    call = side.bind(smooth, _draw(side, dtype, (64, 64) if small else (4096, 4096)))
    return Work(call, call)


def _gelu(side: Side, dtype: str, small: bool) -> Work:
    function = partial(written_out_gelu, side.module)
    if side.library == "PyTorch":
        function = partial(side.module.nn.functional.gelu, approximate="tanh")
    call = side.bind(function, _draw(side, dtype, (64, 64) if small else (4096, 4096)))
    return Work(call, call)


def _chain(side: Side, dtype: str, small: bool) -> Work:
    """Each step reads its neighbours' last results, so none can merge. It is a graph's node."""
    steps, module = 10 if small else 1000, side.module

    def average(source: Any, target: Any) -> None:
        target[1:-1] = 0.5 * (source[:-2] + source[2:])

    def in_one_kernel(source: Any, target: Any) -> None:
        module.lerp(source[:-2], source[2:], 0.5, out=target[1:-1])

    step = in_one_kernel if side.library == "PyTorch" else average

    def run(start: Any, a: Any, b: Any) -> Any:
        a[...] = start
        for _ in range(steps // 2):
            step(a, b)
            step(b, a)
        return a

    call = side.bind(run, *(_draw(side, dtype, (1024,), seed) for seed in range(3)))
    return Work(call, call, steps)


def _slice(side: Side, dtype: str, small: bool) -> Work:
    x = _draw(side, dtype, (64, 64))

    def call() -> Any:
        return x[1:-1, 2:]

    return Work(call, call)


def _add(side: Side, dtype: str, small: bool, read: bool = False) -> Work:
    x, y = (_draw(side, dtype, (64,), seed) for seed in range(2))
    to_host = side.reader()

    def add() -> Any:
        return x + y

    return Work((lambda: to_host(x + y)) if read else add, add)


def _draw(side: Side, dtype: str, shape: tuple[int, ...], seed: int = 0) -> Any:
    return side.load(np.random.default_rng(seed).standard_normal(shape, np.float32).astype(dtype))
