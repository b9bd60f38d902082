"""Classify a photograph with a pretrained ResNet-18, with clarray doing all the arithmetic.

pip install ".[examples]"
python examples/resnet18.py [PHOTOGRAPH] [--weights FOLDER] [--check]
python examples/resnet18.py --int8 [--calibrate PHOTOGRAPH ...] [--agreement [PHOTOGRAPH ...]]
"""

import argparse
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from safetensors import SafetensorError
from safetensors.numpy import load_file

import clarray as xp

MODEL = "timm/resnet18.a1_in1k"
# That repository has no class names. This one's configuration lists the same 1000 in order.
CLASS_NAMES = "microsoft/resnet-50"
BATCH_NORM_EPSILON = 1e-5
TOLERANCE = 1e-3
LEAST_WEIGHT_SCALE = 1e-20
RANGE_SHARES = (1, 0.85, 0.7, 0.6, 0.5, 0.4, 0.3)
# Each residual block with its stride. One that halves the image also projects its shortcut.
BLOCKS = tuple(
    (f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1)
    for stage in (1, 2, 3, 4)
    for block in (0, 1)
)
# Samples that come with scikit-image. None is in both lists.
CAT = "chelsea.png"
CALIBRATION = ("astronaut.png", "coffee.png", "motorcycle_left.png", "ihc.png")
HELD_OUT = (
    *(CAT, "rocket.jpg", "camera.png", "coins.png", "hubble_deep_field.jpg"),
    *("retina.jpg", "brick.png", "grass.png", "clock_motion.png", "moon.png"),
)
AGREEMENT_CROPS = 100

Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class Convolution:
    """A convolution with its batch norm folded in, on channels-last images."""

    filters: xp.CLArray
    bias: xp.CLArray
    stride: int
    activation: str | None
    # For 8-bit filters: the scale of each, and the dtype of the result.
    channel_scales: xp.CLArray | None = None
    out_dtype: Any = None

    def __call__(self, x: xp.CLArray) -> xp.CLArray:
        return xp.conv2d(
            x,
            self.filters,
            self.bias,
            stride=self.stride,
            padding=self.filters.shape[0] // 2,
            activation=self.activation,
            channel_scales=self.channel_scales,
            out_dtype=self.out_dtype,
        )


def fold_batch_norm(
    weights: Weights, conv: str, norm: str, stride: int = 1, activation: str | None = None
) -> Convolution:
    """Merge a batch norm, which only scales and shifts each channel, into the filters before it."""
    gain, shift, mean, variance = (
        xp.asarray(weights[f"{norm}.{part}"])
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain / xp.sqrt(variance + BATCH_NORM_EPSILON)
    filters = xp.permute_dims(xp.asarray(weights[f"{conv}.weight"]), (2, 3, 1, 0)) * scale
    return Convolution(filters.copy(), shift - mean * scale, stride, activation)


class ResNet18:
    """The network in float32."""

    def __init__(self, weights: Weights) -> None:
        layer = partial(fold_batch_norm, weights)
        self.stem = layer("conv1", "bn1", 2, "relu")
        self.blocks = [
            (
                layer(f"{name}.conv1", f"{name}.bn1", stride, "relu"),
                layer(f"{name}.conv2", f"{name}.bn2"),
                layer(f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride == 2 else None,
            )
            for name, stride in BLOCKS
        ]
        self.classifier = xp.asarray(weights["fc.weight"]).T
        self.classifier_bias = xp.asarray(weights["fc.bias"])

    def __call__(self, images: xp.CLArray) -> xp.CLArray:
        """Return the logits for normalised images of shape (N, H, W, 3)."""
        x = xp.max_pool(self.stem(images), 3, stride=2, padding=1)
        for first, second, project in self.blocks:
            x = xp.maximum(second(first(x)) + (project(x) if project else x), 0.0)
        return xp.addmm(self.classifier_bias, xp.mean(x, axis=(1, 2)), self.classifier)


def quantize_weights(weights: xp.CLArray, least_scale: Any) -> tuple[xp.CLArray, xp.CLArray]:
    """Return whole numbers of 8 bits, and a scale for each index of the last axis."""
    largest = xp.max(xp.abs(weights), axis=tuple(range(weights.ndim - 1)))
    scales = xp.maximum(largest / 127, least_scale)
    # Each tap passes its rounding error to the next, so that the errors cancel on smooth images.
    taps = xp.reshape(weights / scales, (-1, *weights.shape[-2:]))
    rounded = xp.diff(xp.round(xp.cumulative_sum(taps, axis=0, include_initial=True)), axis=0)
    return xp.reshape(rounded, weights.shape).astype(xp.qasymm8_signed(1, 0)), scales


def dtype_for(values: xp.CLArray) -> Any:
    """Return the 8-bit dtype that loses least of `values`; it may clip a few to refine the rest."""
    whole = xp.quantize(values, xp.qasymm8).dtype
    candidates = (xp.qasymm8(whole.scale * share, whole.zero_point) for share in RANGE_SHARES)
    return min(candidates, key=lambda dtype: float(xp.mean((values.astype(dtype) - values) ** 2)))


def quantize_layer(layer: Convolution, x: xp.CLArray, y: xp.CLArray) -> Convolution:
    """Return `layer` in 8 bits, for inputs like `x` and results like `y`."""
    # A filter that training has switched off still needs its bias to fit an int32 of its steps.
    least_scale = xp.abs(layer.bias) / (dtype_for(x).scale * 2**30) + LEAST_WEIGHT_SCALE
    filters, scales = quantize_weights(layer.filters, least_scale)
    # The bias makes up for what rounding the filters loses on average.
    lost = replace(layer, filters=layer.filters - filters * scales, activation=None)
    bias = xp.mean(lost(x), axis=(0, 1, 2))
    return Convolution(filters, bias, layer.stride, layer.activation, scales, dtype_for(y))


class Int8ResNet18:
    """The network with 8-bit weights and activations, whose ranges are those that `images` give."""

    def __init__(self, network: ResNet18, images: xp.CLArray) -> None:
        self.input_dtype = dtype_for(images)
        x = network.stem(images)
        self.stem = quantize_layer(network.stem, images, x)
        x = xp.max_pool(x, 3, stride=2, padding=1)
        self.blocks = []
        for first, second, project in network.blocks:
            middle = first(x)
            branch, shortcut = second(middle), project(x) if project else x
            y = xp.maximum(branch + shortcut, 0.0)
            # Neither term needs a range below what cancels the other: the ReLU hides the rest.
            layers = (
                quantize_layer(first, x, middle),
                quantize_layer(second, middle, xp.maximum(branch, -shortcut)),
                project and quantize_layer(project, x, xp.maximum(shortcut, -branch)),
            )
            self.blocks.append((*layers, dtype_for(y)))
            x = y
        self.feature_dtype = dtype_for(xp.mean(x, axis=(1, 2)))
        self.classifier, self.class_scales = quantize_weights(
            network.classifier, LEAST_WEIGHT_SCALE
        )
        self.classifier_bias = network.classifier_bias

    def __call__(self, images: xp.CLArray) -> xp.CLArray:
        """Return float32 logits, as `ResNet18` does."""
        x = xp.max_pool(self.stem(images.astype(self.input_dtype)), 3, stride=2, padding=1)
        for first, second, project, dtype in self.blocks:
            # This dtype has no negative values, so saturation is the ReLU.
            x = xp.add(second(first(x)), project(x) if project else x, out_dtype=dtype)
        features = xp.avg_pool(x, x.shape[1:3], out_dtype=self.feature_dtype)[:, 0, 0]
        logits = xp.matmul(features, self.classifier, channel_scales=self.class_scales)
        return logits + self.classifier_bias


def weight_bytes(network: ResNet18 | Int8ResNet18) -> int:
    """Count the bytes of the filters and the classifier."""
    layers = [network.stem, *(layer for block in network.blocks for layer in block[:3] if layer)]
    arrays = [network.classifier, *(layer.filters for layer in layers)]
    return sum(array.size * array.dtype.itemsize for array in arrays)


def torch_network(weights: Weights, pixels: np.ndarray, config: dict[str, Any]) -> dict[str, Any]:
    """Return the same network in PyTorch, batch norms folded, as a call for each way to run it."""
    import torch
    from torch.nn import functional
    from torch.nn.utils import fuse_conv_bn_weights

    same_gpu = (
        torch.cuda.is_available() and torch.cuda.get_device_name() in xp.default_device().name
    )
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True

    device = "cuda" if same_gpu else "cpu"
    tensors = {name: torch.tensor(array, device=device) for name, array in weights.items()}
    scaled = ((pixels / 255 - config["mean"]) / config["std"]).astype(np.float32)

    def network(memory_format: Any) -> Callable[[], Any]:
        images = torch.tensor(scaled, device=device).permute(0, 3, 1, 2)
        images = images.contiguous(memory_format=memory_format)

        @cache
        def folded(conv: str, norm: str) -> tuple[Any, Any]:
            parts = ("running_mean", "running_var", "weight", "bias")
            mean, variance, gain, shift = (tensors[f"{norm}.{part}"] for part in parts)
            filters, bias = fuse_conv_bn_weights(
                tensors[f"{conv}.weight"], None, mean, variance, BATCH_NORM_EPSILON, gain, shift
            )
            return filters.contiguous(memory_format=memory_format), bias

        def layer(x: Any, conv: str, norm: str, stride: int = 1) -> Any:
            filters, bias = folded(conv, norm)
            return functional.conv2d(x, filters, bias, stride, filters.shape[-1] // 2)

        @torch.inference_mode()
        def forward() -> Any:
            x = functional.max_pool2d(layer(images, "conv1", "bn1", 2).relu_(), 3, 2, 1)
            for name, stride in BLOCKS:
                y = layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu_()
                if stride == 2:
                    x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
                x = layer(y, f"{name}.conv2", f"{name}.bn2").add_(x).relu_()
            return functional.linear(x.mean((2, 3)), tensors["fc.weight"], tensors["fc.bias"])

        return forward

    def captured(forward: Callable[[], Any]) -> Callable[[], Any]:
        forward()  # cuDNN cannot choose its algorithms during a capture.
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            logits = forward()
        return lambda: (graph.replay(), logits)[1]

    formats = {"channels first": torch.contiguous_format, "channels last": torch.channels_last}
    runs = {label: network(memory_format) for label, memory_format in formats.items()}
    if same_gpu:
        runs |= {f"{label}, CUDA graph": captured(run) for label, run in runs.items()}
    return {
        f"PyTorch on the {'GPU' if same_gpu else 'CPU'}, {label}": (
            lambda run=run: run().cpu().numpy()
        )
        for label, run in runs.items()
    }


def download(repository: str, filename: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, filename))


def class_names(count: int) -> list[str]:
    """Return ImageNet's class names, or numbers where they cannot be downloaded."""
    try:
        labels = json.loads(download(CLASS_NAMES, "config.json").read_text())["id2label"]
    except (ImportError, OSError):
        print(f"{CLASS_NAMES} is out of reach, so classes are shown by number.", file=sys.stderr)
        return [f"class {index}" for index in range(count)]
    return [labels[str(index)] for index in range(len(labels))]


def load_model(folder: Path | None) -> tuple[Weights, dict[str, Any], list[str]]:
    """Return the weights, the preprocessing settings and the class names of a timm checkpoint."""
    locate = folder.joinpath if folder else partial(download, MODEL)
    config = json.loads(locate("config.json").read_text())
    stored = load_file(locate("model.safetensors"))
    weights = {name: array.astype(np.float32) for name, array in stored.items()}
    if config["architecture"] != "resnet18":
        raise ValueError(f"{folder} holds a {config['architecture']}, not a resnet18")
    names = config.get("label_names") or class_names(len(weights["fc.bias"]))
    if len(names) != len(weights["fc.bias"]):
        raise ValueError(
            f"the model has {len(weights['fc.bias'])} classes but there are {len(names)} names; "
            'list them as "label_names" in config.json'
        )
    return weights, config["pretrained_cfg"], names


def samples(*names: str) -> list[Path]:
    from skimage import data_dir

    return [Path(data_dir, name) for name in names]


def open_photograph(path: Path) -> Image.Image:
    with Image.open(path) as stored:
        return ImageOps.exif_transpose(stored).convert("RGB")


def load_photograph(path: Path, config: dict[str, Any]) -> np.ndarray:
    """Return the middle of the photograph at the model's size, as (1, H, W, 3) bytes."""
    photograph = open_photograph(path)
    side = config["input_size"][-1]
    scale = math.floor(side / config["crop_pct"]) / min(photograph.size)
    width, height = (round(length * scale) for length in photograph.size)
    left, top = (width - side) // 2, (height - side) // 2
    resized = photograph.resize((width, height), Image.Resampling.BICUBIC)
    return np.array(resized.crop((left, top, left + side, top + side)))[None]


def load_crops(paths: list[Path], config: dict[str, Any]) -> list[np.ndarray]:
    """Return at least AGREEMENT_CROPS seeded random squares, shaped as `load_photograph`'s."""
    random, side = np.random.default_rng(0), config["input_size"][-1]
    crops = []
    for photograph in map(open_photograph, paths):
        for _ in range(math.ceil(AGREEMENT_CROPS / len(paths))):
            length = random.uniform(0.5, 1) * min(photograph.size)
            left, top = (random.uniform(0, whole - length) for whole in photograph.size)
            box = (left, top, left + length, top + length)
            crops.append(np.array(photograph.resize((side, side), Image.Resampling.BICUBIC, box)))
    return [crop[None] for crop in crops]


def normalise(pixels: np.ndarray, config: dict[str, Any]) -> xp.CLArray:
    mean, deviation = (xp.asarray(config[key], dtype=xp.float32) for key in ("mean", "std"))
    return (xp.asarray(pixels).astype(xp.float32) / 255 - mean) / deviation


def median_seconds(runs: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Time the runs in turns."""
    samples: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            if len(runs) > 1:  # Let the last one's worker threads stop spinning, and wake these.
                time.sleep(0.1)
                run()
            start = time.perf_counter()
            run()
            samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Classify a photograph with ResNet-18.")
    parser.add_argument("photograph", nargs="?", type=Path, help="default: scikit-image's cat")
    parser.add_argument(
        "--weights",
        type=Path,
        metavar="FOLDER",
        help=f"a folder with timm's model.safetensors and config.json (default: download {MODEL})",
    )
    parser.add_argument("--check", action="store_true", help="compare logits and time with PyTorch")
    parser.add_argument("--int8", action="store_true", help="use 8-bit weights and activations")
    photographs = {"type": Path, "metavar": "PHOTOGRAPH"}
    parser.add_argument(
        "--calibrate",
        nargs="+",
        help="with --int8: take the activations' ranges from these (default: four samples)",
        **photographs,
    )
    parser.add_argument(
        "--agreement",
        nargs="*",
        help="with --int8: count how often it picks float32's class, on crops of these "
        "(default: ten other samples)",
        **photographs,
    )
    return parser


def main(arguments: list[str] | None = None) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    if not options.int8 and (options.calibrate or options.agreement is not None):
        parser.error("--calibrate and --agreement need --int8")
    try:
        weights, config, names = load_model(options.weights)
        pixels = load_photograph(options.photograph or samples(CAT)[0], config)
        network = chosen = ResNet18(weights)
        crops = []
        if options.int8:
            seen = options.calibrate or samples(*CALIBRATION)
            calibration = np.concatenate([load_photograph(path, config) for path in seen])
            chosen = Int8ResNet18(network, normalise(calibration, config))
            if options.agreement is not None:
                unseen = options.agreement or samples(*HELD_OUT)
                if any(path.samefile(other) for path in unseen for other in seen):
                    parser.error("--agreement needs photographs that calibration did not use")
                crops = load_crops(unseen, config)
        rivals = torch_network(weights, pixels, config) if options.check else {}
    except KeyError as error:
        parser.error(f"the checkpoint in {options.weights or MODEL} has no entry {error}")
    except (ImportError, OSError, RuntimeError, SafetensorError, ValueError) as error:
        parser.error(str(error))

    images = normalise(pixels, config)
    logits = network(images)
    probabilities = np.asarray(xp.softmax(chosen(images)))[0]
    for index in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[index]:6.1%}  {names[index]}")

    print()
    runs = {f"clarray on {images.device.name}": lambda: np.asarray(network(images)), **rivals}
    if options.int8:
        runs[f"clarray on {images.device.name}, 8-bit"] = lambda: np.asarray(chosen(images))
    for name, seconds in median_seconds(runs, repeats=11).items():
        print(f"{seconds * 1e3:8.2f} ms  {name}")
    if options.int8:
        small, large = (weight_bytes(each) / 1e6 for each in (chosen, network))
        print(f"\nThe 8-bit weights take {small:.3g} MB, and the float32 ones {large:.3g} MB.")
    if crops:
        batches = (normalise(crop, config) for crop in crops)
        same = sum(bool(xp.argmax(chosen(x)) == xp.argmax(network(x))) for x in batches)
        print(
            f"Both pick the same class on {same} of {len(crops)} crops ({same / len(crops):.0%})."
        )
    if rivals:
        difference = np.max([np.abs(np.asarray(logits) - run()) for run in rivals.values()])
        print(f"\nThe float32 logits differ from PyTorch's by at most {difference:.2g}.")
        if not difference <= TOLERANCE:
            print(f"error: that is more than {TOLERANCE}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
