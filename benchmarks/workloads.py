"""What is measured: each operation as clarray and as its peers spell it, for any size."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import clarray as xp

Shape = tuple[int, ...]
Function = Callable[..., Any]

# The factors of addmm.
ALPHA, BETA = 1.5, 0.5


@dataclass(frozen=True)
class Peer:
    """One way to do a workload in another library; `prepare` lays out its inputs, untimed."""

    library: str
    function: Function
    variant: str = ""
    prepare: Function = lambda *inputs: inputs

    @property
    def name(self) -> str:
        return f"{self.library} {self.variant}".strip()


@dataclass(frozen=True)
class Workload:
    """An operation on random inputs of the given shapes."""

    name: str
    shapes: tuple[Shape, ...]
    dtype: str
    ours: Function
    peers: tuple[Peer, ...]
    flops: int = 0
    # True when the cost of the call is the subject: there is no ceiling, and calls are batched.
    is_tiny: bool = False
    # The dtype that our inputs are converted to, untimed, and the workload that checks the result.
    quantized: Any = None
    exact: "Workload | None" = None


def softmax(shape: Shape, axis: int, dtype: str = "float32", beta: float = 1.0) -> Workload:
    def scaled(x: Any) -> Any:
        return x if beta == 1 else beta * x

    def with_numpy(x: np.ndarray) -> np.ndarray:
        x = scaled(x)
        result = x - x.max(axis, keepdims=True)
        np.exp(result, out=result)
        result /= result.sum(axis, keepdims=True)
        return result

    def written_out(x: Any) -> Any:
        x = scaled(x)
        result = (x - x.amax(axis, keepdim=True)).exp_()
        return result.div_(result.sum(axis, keepdim=True))

    peers = [Peer("PyTorch", lambda x: scaled(x).softmax(axis)), Peer("NumPy", with_numpy)]
    if axis != len(shape) - 1 or shape[axis] > 100_000:  # Where its own kernel is at its worst.
        peers.append(Peer("PyTorch", written_out, "written out"))
    return Workload(
        f"softmax {_size(shape)} {dtype} axis {axis}",
        (shape,),
        dtype,
        lambda x: xp.softmax(x, axis, beta=beta),
        tuple(peers),
    )


def reduction(function: str, shape: Shape, axis: int | None) -> Workload:
    """`function` is a name that clarray, NumPy and PyTorch share, such as "argmax" or "sum"."""
    peers = _all(operator.methodcaller(function, axis))
    if function.startswith("arg") and axis is not None:  # On a CPU this can be much the quicker.
        peers += (Peer("PyTorch", lambda x: getattr(x, function[3:])(axis).indices, function[3:]),)
    return Workload(
        f"{function} {_size(shape)} float32 " + ("all axes" if axis is None else f"axis {axis}"),
        (shape,),
        "float32",
        lambda x: getattr(xp, function)(x, axis=axis),
        peers,
    )


def cumulative_sum(size: int) -> Workload:
    peers = _all(operator.methodcaller("cumsum", 0))
    return Workload(
        f"cumulative sum {size} float32", ((size,),), "float32", xp.cumulative_sum, peers
    )


def sort(size: int) -> Workload:
    """PyTorch's sort finds the indices as well, so the target is CuPy's, which does not."""
    with_torch = Peer("PyTorch", lambda x: x.sort().values, "with indices")
    peers = (Peer("CuPy", np.sort), with_torch, Peer("NumPy", np.sort))
    return Workload(f"sort {size} float32", ((size,),), "float32", xp.sort, peers)


def fft(rows: int, length: int) -> Workload:
    """Complex numbers go in and come out as views of pairs of reals."""

    def ours(x: Any) -> Any:
        return xp.fft.fft(x.view(xp.complex64)).view(xp.float32)

    def with_torch(x: Any) -> Any:
        import torch

        return torch.fft.fft(x.view(x.dtype.to_complex())).view(x.dtype)

    def with_numpy(x: np.ndarray) -> np.ndarray:
        return np.fft.fft(x.view(np.result_type(x, 1j))).view(x.dtype)

    peers = (Peer("PyTorch", with_torch), Peer("NumPy", with_numpy))
    return Workload(f"fft {rows}x{length} complex64", ((rows, 2 * length),), "float32", ours, peers)


def addmm(m: int, k: int, n: int, dtype: str = "float32", beta: float = BETA) -> Workload:
    alpha = ALPHA

    def with_numpy(c: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        result = _numpy_matmul(a, b)
        result *= alpha
        result += beta * c
        return result

    return Workload(
        f"addmm {_size((m, k, n))} {dtype}",
        ((m, n), (m, k), (k, n)),
        dtype,
        lambda c, a, b: xp.addmm(c, a, b, beta=beta, alpha=alpha),
        (
            Peer("PyTorch", lambda c, a, b: c.addmm(a, b, beta=beta, alpha=alpha)),
            Peer("NumPy", with_numpy),
        ),
        flops=2 * m * k * n,
    )


def matmul(m: int, k: int, n: int, dtype: str = "float32", batch: Shape = ()) -> Workload:
    batches = f"{_size(batch)} batches of " if batch else ""
    return Workload(
        f"matmul {batches}{_size((m, k, n))} {dtype}",
        ((*batch, m, k), (*batch, k, n)),
        dtype,
        operator.matmul,
        (Peer("PyTorch", operator.matmul), Peer("NumPy", _numpy_matmul)),
        flops=2 * math.prod(batch) * m * k * n,
    )


def linear(rows: int, depth: int, columns: int, dtype: str = "float16") -> Workload:
    """`x @ w.T`, as a network's dense layer keeps its weights."""

    def layer(x: Any, w: Any) -> Any:
        return x @ w.T

    return Workload(
        f"x @ w.T {_size((rows, depth, columns))} {dtype}",
        ((rows, depth), (columns, depth)),
        dtype,
        layer,
        (Peer("PyTorch", layer), Peer("NumPy", lambda x, w: _numpy_matmul(x, w.T))),
        flops=2 * rows * depth * columns,
    )


def col2im(
    batch: int, channels: int, height: int, width: int, kernel: int = 3, stride: int = 1
) -> Workload:
    """Overlap-add of square windows, padded so that an odd one is centred on its pixel."""
    pad = (kernel - 1) // 2
    down, across = ((size + 2 * pad - kernel) // stride + 1 for size in (height, width))

    def with_torch(columns: Any) -> Any:
        from torch.nn.functional import fold

        return fold(columns, (height, width), kernel, padding=pad, stride=stride)

    def with_numpy(columns: np.ndarray) -> np.ndarray:
        taps = columns.reshape(batch, channels, kernel, kernel, down, across)
        padded = np.zeros((batch, channels, height + 2 * pad, width + 2 * pad), columns.dtype)
        for i, j in np.ndindex(kernel, kernel):
            padded[..., i::stride, j::stride][..., :down, :across] += taps[:, :, i, j]
        return padded[..., pad : pad + height, pad : pad + width]

    shape = (batch, channels * kernel**2, down * across)
    return Workload(
        f"col2im {_size(shape)} float32{_window(kernel, stride)}",
        (shape,),
        "float32",
        lambda columns: xp.col2im(columns, (height, width), kernel, padding=pad, stride=stride),
        (Peer("PyTorch", with_torch), Peer("NumPy", with_numpy)),
    )


def conv3d(
    volume: Shape,
    c_in: int,
    c_out: int,
    dtype: str = "float32",
    kernel: int = 3,
    stride: int = 1,
    groups: int = 1,
) -> Workload:
    """A convolution with an odd cube, padded by half of it; `volume` is (N, D, H, W)."""
    pad = kernel // 2
    options = {"stride": stride, "padding": pad, "groups": groups}
    windows = (volume[0], *((size - 1) // stride + 1 for size in volume[1:]))
    weights = (kernel, kernel, kernel, c_in // groups, c_out)

    def to_torch_order(memory_format: str, x: Any, w: Any) -> list[Any]:
        import torch

        tensors = x.permute(0, 4, 1, 2, 3), w.permute(4, 3, 0, 1, 2)
        return [t.contiguous(memory_format=getattr(torch, memory_format)) for t in tensors]

    def with_torch(x: Any, w: Any) -> Any:
        import torch

        return torch.conv3d(x, w, **options).permute(0, 2, 3, 4, 1)  # A view: nothing moves.

    def one_group(x: np.ndarray, w: np.ndarray) -> np.ndarray:
        padded = np.pad(x, [(0, 0), *[(pad, pad)] * 3, (0, 0)])
        taps = sliding_window_view(padded, weights[:3], (1, 2, 3))[:, ::stride, ::stride, ::stride]
        rows = np.moveaxis(taps, 4, -1).reshape(math.prod(windows), -1)
        return _numpy_matmul(rows, w.reshape(-1, w.shape[-1])).reshape(*windows, -1)

    def with_numpy(x: np.ndarray, w: np.ndarray) -> np.ndarray:
        parts = [*map(one_group, np.split(x, groups, -1), np.split(w, groups, -1))]
        return np.concatenate(parts, -1) if groups > 1 else parts[0]

    details = _window(kernel, stride) + (f", {groups} groups" if groups > 1 else "")
    return Workload(
        f"conv3d {_size(volume)}, {c_in} to {c_out} channels, {dtype}{details}",
        ((*volume, c_in), weights),
        dtype,
        lambda x, w: xp.conv3d(x, w, **options),
        (
            Peer("PyTorch", with_torch, "NCDHW", partial(to_torch_order, "contiguous_format")),
            Peer("PyTorch", with_torch, "NDHWC", partial(to_torch_order, "channels_last_3d")),
            Peer("NumPy", with_numpy),
        ),
        flops=2 * math.prod(windows) * math.prod(weights),
    )


def add(shape: Shape, row: Shape | None = None) -> Workload:
    """Add two arrays of `shape`, or broadcast one of shape `row` over the first."""
    name = f"{'broadcast ' if row else ''}add {_size(shape)} float32"
    return Workload(name, (shape, row or shape), "float32", operator.add, _all(operator.add))


def tiny_add() -> Workload:
    peers = _all(operator.add)
    return Workload("add 64 float32", ((64,), (64,)), "float32", operator.add, peers, is_tiny=True)


def exp(shape: Shape) -> Workload:
    peers = (Peer("PyTorch", lambda x: x.exp()), Peer("NumPy", np.exp))
    return Workload(f"exp {_size(shape)} float32", (shape,), "float32", xp.exp, peers)


def gelu(shape: Shape, torch_compile: bool = False) -> Workload:
    """The formula under `fuse`, against PyTorch's own operation."""

    def native(torch: Any, x: Any) -> Any:
        return torch.nn.functional.gelu(x, approximate="tanh")

    return _fused("GELU", written_out_gelu, native, (shape,), torch_compile)


def written_out_gelu(module: Any, x: Any) -> Any:
    return 0.5 * x * (1 + module.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def layer_norm(shape: Shape, torch_compile: bool = False) -> Workload:
    """The formula under `fuse`, against PyTorch's own operation."""

    def written_out(module: Any, x: Any, gain: Any, bias: Any) -> Any:
        centred = x - x.mean(-1)[..., None]
        variance = (centred * centred).mean(-1)[..., None]
        return centred / module.sqrt(variance + 1e-5) * gain + bias

    def native(torch: Any, x: Any, gain: Any, bias: Any) -> Any:
        return torch.nn.functional.layer_norm(x, gain.shape, gain, bias)

    return _fused("layer norm", written_out, native, (shape, shape[-1:], shape[-1:]), torch_compile)


def transposed_copy(shape: Shape) -> Workload:
    return Workload(
        f"transposed copy {_size(shape)} float32",
        (shape,),
        "float32",
        lambda x: x.T.copy(),
        (Peer("PyTorch", lambda x: x.T.contiguous()), Peer("NumPy", lambda x: x.T.copy())),
    )


def copy_in_place(count: int) -> Workload:
    """Overwrite one array with another: a copy without the cost of fresh memory."""

    def assign(target: Any, source: Any) -> None:
        target[...] = source

    return Workload(f"copy {count} float32", ((count,), (count,)), "float32", assign, _both(assign))


def _fused(
    name: str, code: Function, native: Function, shapes: tuple[Shape, ...], torch_compile: bool
) -> Workload:
    """`code` and `native` take a library's module, and then its arrays."""

    @cache
    def bind_torch(function: Function) -> Function:
        import torch

        bound = partial(function, torch)
        return torch.compile(bound, dynamic=False) if function is code else bound

    def with_torch(function: Function, *inputs: Any) -> Any:
        return bind_torch(function)(*inputs)

    peers = [Peer("PyTorch", partial(with_torch, native)), Peer("NumPy", partial(code, np))]
    if torch_compile:
        peers.append(Peer("PyTorch", partial(with_torch, code), "compiled"))
    name = f"fused {name} {_size(shapes[0])} float32"
    return Workload(name, shapes, "float32", xp.fuse(partial(code, xp)), tuple(peers))


def _all(function: Function) -> tuple[Peer, ...]:
    return (*_both(function), Peer("CuPy", function))


def _both(function: Function) -> tuple[Peer, Peer]:
    return Peer("PyTorch", function), Peer("NumPy", function)


def _numpy_matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.dtype == np.float16:  # BLAS has no float16, and NumPy's own loop would take minutes.
        return (a.astype(np.float32) @ b.astype(np.float32)).astype(np.float16)
    return a @ b


def _window(kernel: int, stride: int) -> str:
    return "" if (kernel, stride) == (3, 1) else f", window {kernel}, stride {stride}"


def _size(shape: Shape) -> str:
    return "x".join(map(str, shape))
