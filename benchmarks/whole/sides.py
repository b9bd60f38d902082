"""A side is a library and a way to run it. A row sets up its work on any of them."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import clarray as xp

_MODULES = {"clarray": "clarray", "NumPy": "numpy", "CuPy": "cupy", "PyTorch": "torch"}


class Work(NamedTuple):
    call: Callable[[], Any]  # What is timed.
    answer: Callable[[], Any]  # Runs it from its first state, and returns an array to check.
    steps: int = 1  # A call's time is divided by this.


@dataclass(frozen=True)
class Side:
    library: str
    mode: str = ""  # Eager; "compiled"; or for PyTorch, "graph". On a GPU it captures both.
    variant: str = ""
    on_gpu: bool = False

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.library, self.mode, self.variant)))

    @property
    def module_name(self) -> str:
        return _MODULES[self.library]

    @property
    def module(self) -> Any:
        return importlib.import_module(self.module_name)

    def load(self, array: np.ndarray) -> Any:
        """Return a copy of `array` in this library."""
        if self.library == "PyTorch":
            return self.module.tensor(array, device="cuda" if self.on_gpu else "cpu")
        return self.module.array(array)

    def reader(self) -> Callable[[Any], np.ndarray]:
        if self.library == "PyTorch":
            return lambda tensor: tensor.cpu().numpy()
        return self.module.asnumpy if self.library == "CuPy" else np.asarray

    def waiter(self) -> Callable[[], object]:
        if self.library == "clarray":
            return xp.synchronize
        if self.library == "CuPy":
            return self.module.cuda.runtime.deviceSynchronize
        return self.module.cuda.synchronize if self.on_gpu else lambda: None

    def bind(self, function: Callable[..., Any], *arrays: Any) -> Callable[[], Any]:
        """Return `function` of `arrays`, in this side's mode. Capturing it calls it a few times."""
        if self.mode == "compiled":
            function = self.module.compile(function)
        call = partial(function, *arrays)
        return _capture(call) if self.library == "PyTorch" and self.mode and self.on_gpu else call


def _capture(call: Callable[[], Any]) -> Callable[[], Any]:
    import torch

    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        for _ in range(2):  # Building and autotuning cannot be captured.
            call()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        result = call()

    def replay(operands: object = call) -> Any:  # A graph does not keep its operands alive.
        graph.replay()
        return result

    return replay
