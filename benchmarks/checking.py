"""Compare our result with a peer's, computed in the next wider float."""

from typing import Any

import numpy as np

from benchmarks.libraries import Library
from benchmarks.workloads import Workload

# Each element may be off by this share of its own size plus the result's root mean square.
# The float32 figure admits a sum of 65,536 products in any order, and rejects TF32.
_TOLERANCE = {"float16": 2e-3, "bfloat16": 1.6e-2, "float32": 2e-4, "float64": 1e-12, "int64": 0}
_TOLERANCE |= {"complex64": _TOLERANCE["float32"], "complex128": _TOLERANCE["float64"]}


class WrongResultError(Exception):
    """clarray's result differs from the reference."""


def check(
    result: np.ndarray,
    workload: Workload,
    inputs: list[np.ndarray],
    peers: dict[str, Library],
    step: float = 0,
) -> None:
    """Raise WrongResultError unless all of `result` is right, or if quantized, within a `step`."""
    workload = workload.exact or workload
    peer = next(p for p in workload.peers if p.library in peers.keys() & {"PyTorch", "NumPy"})
    load = peers[peer.library].load

    def widen(array: np.ndarray) -> Any:
        if array.dtype.kind == "c":
            return load(array.astype(np.complex128))
        if array.dtype.name == "bfloat16":
            return load(array).float()
        if array.dtype.kind != "f":
            return load(array)
        if peer.library == "NumPy":
            return array.astype(np.float32 if array.dtype == np.float16 else np.float64)
        return load(array).float() if array.dtype == np.float16 else load(array).double()

    operands = peer.prepare(*map(widen, inputs))
    if peers[peer.library].on_gpu:
        expected = _without_cudnn(peer.function, operands)
    else:
        expected = peer.function(*operands)

    dtype = "int64" if "int" in str(expected.dtype) else workload.dtype
    if (result.shape, result.dtype) != (tuple(expected.shape), dtype):
        raise WrongResultError(
            f"got {result.dtype} {result.shape}, expected {dtype} {tuple(expected.shape)}"
        )
    allowed = step
    if not step and (tolerance := _TOLERANCE[dtype]):
        allowed = tolerance * (abs(expected) + (abs(expected) ** 2).mean() ** 0.5)
    error = abs(widen(result) - expected)
    if wrong := result.size - int((error <= allowed).sum()):
        raise WrongResultError(
            f"{wrong} of {result.size} elements differ from {peer.library}'s, "
            f"by up to {float(error.max()):.3g}"
        )


def _without_cudnn(function: Any, operands: Any) -> Any:
    """Call `function` on PyTorch's plain CUDA kernels: autotuning a reference wastes seconds."""
    import torch

    torch.backends.cudnn.enabled = False
    try:
        return function(*operands)
    finally:
        torch.backends.cudnn.enabled = True
