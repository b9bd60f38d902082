"""The PyTorch modules that ONNX models are exported from, and PyTorch as their peer."""

import copy
import importlib
import itertools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from benchmarks.timing import Contestant

# For each model: its repository, its class in transformers, and the part that is used.
_PRETRAINED = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", "BertModel", ""),
    "resnet50": ("microsoft/resnet-50", "ResNetForImageClassification", ""),
    "vit": ("google/vit-base-patch16-224", "ViTForImageClassification", ""),
    "whisper": ("openai/whisper-tiny", "WhisperModel", "encoder"),
}
# Where the published sizes are not the class's defaults.
_SIZES = {
    "minilm": {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536},
    "resnet50": {"num_labels": 1000},
    "vit": {"num_labels": 1000},
}


class _FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(*inputs)[0]


def _block(given: int, made: int) -> nn.Module:
    pairs = [(nn.Conv3d(n, made, 3, padding=1), nn.InstanceNorm3d(made)) for n in (given, made)]
    return nn.Sequential(*pairs[0], nn.LeakyReLU(), *pairs[1], nn.LeakyReLU())


class _Level(nn.Module):
    """A level of a 3-D U-Net, with those below it."""

    def __init__(self, given: int, width: int) -> None:
        super().__init__()
        inner = _Level(width, 2 * width) if width < 32 else _block(width, 2 * width)
        self.down, self.up = _block(given, width), _block(2 * width, width)
        self.below = nn.Sequential(
            nn.MaxPool3d(2), inner, nn.ConvTranspose3d(2 * width, width, 2, 2)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.down(x)
        return self.up(torch.cat((x, self.below(x)), 1))


def module_of(name: str, is_seeded: bool) -> nn.Module:
    """Return a model with its published weights, or with seeded ones of the same shapes."""
    torch.manual_seed(0)
    if name == "unet3d":
        return nn.Sequential(_Level(1, 16), nn.Conv3d(16, 3, 1)).eval()
    repository, class_name, part = _PRETRAINED[name]
    kind = getattr(importlib.import_module("transformers"), class_name)
    if is_seeded:
        whole = kind(kind.config_class(**_SIZES.get(name, {})))
        # Equal biases would be exported as one constant.
        for vector in (each for each in whole.parameters() if each.ndim == 1):
            vector.data += 0.02 * torch.randn_like(vector)
    else:
        whole = kind.from_pretrained(repository, use_kernels=False)
    if name == "minilm":
        whole.pooler = None
    return _FirstOutput(whole.get_submodule(part)).eval()


def export(module: nn.Module, feeds: dict[str, Any], path: Path) -> None:
    """Write a module's ONNX file, in which the batch and the length of a text are free."""
    axes = {
        key: {0: "batch", 1: "length"} if x.ndim == 2 else {0: "batch"} for key, x in feeds.items()
    }
    inputs = tuple(map(torch.from_numpy, feeds.values()))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            inputs,
            path,
            dynamo=False,
            opset_version=17,
            input_names=[*feeds],
            dynamic_axes=axes,
        )


def peers(module: nn.Module, feeds: dict[str, Any], device: str) -> dict[str, Contestant]:
    """Return PyTorch in each memory format, and on a GPU under CUDA graphs too.

    Batch norms are folded, cuDNN picks its quickest algorithms, and TF32 is off.
    """
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    _fold_batch_norms(module)
    inputs = [torch.from_numpy(x).to(device) for x in feeds.values()]
    calls = {"": _bound(module.to(device), inputs)}
    if last := {4: torch.channels_last, 5: torch.channels_last_3d}.get(inputs[0].ndim):
        images = [x.contiguous(memory_format=last) for x in inputs]
        calls[", channels last"] = _bound(copy.deepcopy(module).to(memory_format=last), images)
    if device == "cpu":
        return {
            f"PyTorch{x}": Contestant(call, lambda: None, False, True) for x, call in calls.items()
        }
    calls |= {f" under CUDA graphs{x}": _captured(call) for x, call in calls.items()}
    wait = torch.cuda.synchronize
    return {f"PyTorch{x}": Contestant(call, wait, True, False) for x, call in calls.items()}


def _bound(module: nn.Module, inputs: list[torch.Tensor]) -> Callable[[], object]:
    return torch.inference_mode()(lambda: module(*inputs))


def _captured(call: Callable[[], object]) -> Callable[[], object]:
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        call()
    with torch.cuda.graph(graph):
        call()
    # The graph reads the weights and the inputs, which `call` keeps alive.
    return lambda kept=call: graph.replay()


def _fold_batch_norms(module: nn.Module) -> None:
    for parent in [*module.modules()]:
        for (first, conv), (second, norm) in itertools.pairwise([*parent.named_children()]):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, first, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, nn.Identity())
