"""Fused functions, against the same code run eagerly or through `torch.compile`."""

import functools
import importlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

import clarray as xp
from benchmarks.workloads import Function, Peer, Shape, Workload


def gelu(shape: Shape, against_torch: bool = True) -> Workload:
    def written_out(module: Any, x: Any) -> Any:
        return 0.5 * x * (1 + module.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))

    return _fused("GELU", written_out, (shape,), against_torch)


def layer_norm(shape: Shape) -> Workload:
    def written_out(module: Any, x: Any, gain: Any, bias: Any) -> Any:
        centred = x - x.mean(-1)[..., None]
        variance = (centred * centred).mean(-1)[..., None]
        return centred / module.sqrt(variance + 1e-5) * gain + bias

    return _fused("layer norm", written_out, (shape, shape[-1:], shape[-1:]), True)


def against_torch_compile(workload: Workload) -> Workload:
    """Return a fused workload with the compiled function in place of the eager one."""

    @functools.cache
    def compiled() -> Function:
        import torch

        return torch.compile(
            functools.partial(workload.ours.__wrapped__.func, torch), dynamic=False
        )

    def with_torch(*inputs: Any) -> Any:
        return compiled()(*inputs)

    peers = (Peer("PyTorch", with_torch, "compiled"), workload.peers[-1])
    return replace(workload, name=f"{workload.name}, torch.compile", peers=peers, exact=workload)


def _fused(name: str, code: Function, shapes: tuple[Shape, ...], against_torch: bool) -> Workload:
    """`code` takes a library's module, and then its arrays."""
    eager = Peer("PyTorch", lambda *x: code(importlib.import_module("torch"), *x), "eager")
    with_numpy = Peer("NumPy", functools.partial(code, np))
    return Workload(
        f"fused {name} {'x'.join(map(str, shapes[0]))} float32",
        shapes,
        "float32",
        xp.fuse(functools.partial(code, xp)),
        (eager, with_numpy) if against_torch else (with_numpy,),
    )
