"""Random inputs, cut from one stock of numbers so that large ones cost little to make."""

import math

import numpy as np

import clarray as xp
from benchmarks.workloads import Workload


class Inputs:
    """A stock of standard normal numbers on the host, drawn on the CUDA device if there is one."""

    def __init__(self, use_cuda: bool = False) -> None:
        self._use_cuda = use_cuda
        self._stock = np.empty(0, np.float32)

    def reserve(self, workloads: list[Workload]) -> None:
        """Draw enough numbers for the largest of `workloads`."""
        count = max(sum(map(math.prod, workload.shapes)) for workload in workloads)
        if count <= self._stock.size:
            return
        if self._use_cuda:
            import torch

            generator = torch.Generator("cuda").manual_seed(0)
            self._stock = torch.randn(count, device="cuda", generator=generator).cpu().numpy()
        else:
            self._stock = np.random.default_rng(0).standard_normal(count, np.float32)

    def of(self, workload: Workload) -> list[np.ndarray]:
        """Return the operands of `workload`. They may be views of the stock: do not write them."""
        self.reserve([workload])
        ends = np.cumsum([math.prod(shape) for shape in workload.shapes])
        arrays = [
            numbers.reshape(shape).astype(getattr(xp, workload.dtype), copy=False)
            for numbers, shape in zip(np.split(self._stock, ends), workload.shapes, strict=False)
        ]
        for array in arrays:
            if array.dtype.kind == "c":
                array.imag = np.flip(array.real)
        if dtype := workload.quantized:
            return [np.asarray(xp.asarray(array, dtype=dtype)) for array in arrays]
        return arrays
