"""Label each voxel of a 3-D volume with a U-Net, by sliding windows.

pip install ".[examples]"
python examples/unet3d.py [VOLUME.npy] [--weights FILE.safetensors] [--window 64] [--check]

The weights are the `state_dict` of the PyTorch model that `torch_unet` makes, with any widths and
any numbers of channels and classes. Without them the network has seeded ones, and its labels mean
nothing. `--check` runs that PyTorch model too, and compares the two.
"""

import argparse
import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import clarray as xp
from clarray import nn

Weights = Mapping[str, Any]
Network = Callable[[xp.CLArray], xp.CLArray]

# The largest difference of a probability from PyTorch's in float32 that `--check` allows.
TOLERANCES = {"float32": 1e-4, "float16": 2e-2, "bfloat16": 1e-1}


def unet(weights: Weights, x: xp.CLArray) -> xp.CLArray:
    """Return the probabilities of the classes. Both have the shape (N, D, H, W, channels)."""

    def pair(name: str) -> tuple[xp.CLArray, xp.CLArray]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def block(name: str, x: xp.CLArray, stride: int = 1) -> xp.CLArray:
        for layer, step in ((0, stride), (3, 1)):
            x = nn.conv3d(x, *pair(f"{name}.{layer}"), stride=step, padding=1)
            x = nn.leaky_relu(nn.group_norm(x, x.shape[-1], *pair(f"{name}.{layer + 1}")))
        return x

    skips = []
    for level in range(count_levels(weights)):
        x = block(f"down.{level}", x, stride=2 if level else 1)
        skips.append(x)
    for level in reversed(range(len(skips) - 1)):
        x = nn.conv_transpose3d(x, *pair(f"up.{level}"), stride=2)
        x = block(f"merge.{level}", xp.concat([x, skips[level]], axis=-1))
    return nn.softmax(nn.conv3d(x, *pair("head"), out_dtype=xp.float32))


def torch_unet(channels: int, widths: Sequence[int], classes: int) -> Any:
    """Return the same network as a PyTorch module, which gives logits and has channels first."""
    import torch

    def block(c_in: int, c_out: int, stride: int = 1) -> Any:
        layers = []
        for each, step in ((c_in, stride), (c_out, 1)):
            layers.append(torch.nn.Conv3d(each, c_out, 3, step, padding=1))
            layers += [torch.nn.InstanceNorm3d(c_out, affine=True), torch.nn.LeakyReLU()]
        return torch.nn.Sequential(*layers)

    class UNet(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            steps = list(itertools.pairwise(widths))
            first = block(channels, widths[0])
            self.down = torch.nn.ModuleList([first, *(block(a, b, 2) for a, b in steps)])
            self.up = torch.nn.ModuleList(torch.nn.ConvTranspose3d(b, a, 2, 2) for a, b in steps)
            self.merge = torch.nn.ModuleList(block(2 * a, a) for a, _ in steps)
            self.head = torch.nn.Conv3d(widths[0], classes, 1)

        def forward(self, x: Any) -> Any:
            skips = []
            for down in self.down:
                skips.append(x := down(x))
            for up, merge, skip in reversed(list(zip(self.up, self.merge, skips, strict=False))):
                x = merge(torch.cat([up(x), skip], dim=1))
            return self.head(x)

    return UNet()


def weight_shapes(channels: int, widths: Sequence[int], classes: int) -> dict[str, tuple[int, ...]]:
    """Return the names and the shapes in the `state_dict` of that module."""
    shapes = {}

    def add(name: str, shape: tuple[int, ...], outputs: int) -> None:
        shapes.update({f"{name}.weight": shape, f"{name}.bias": (outputs,)})

    def block(name: str, c_in: int, c_out: int) -> None:
        for layer, each in ((0, c_in), (3, c_out)):
            add(f"{name}.{layer}", (c_out, each, 3, 3, 3), c_out)
            add(f"{name}.{layer + 1}", (c_out,), c_out)

    block("down.0", channels, widths[0])
    for level, (narrow, wide) in enumerate(itertools.pairwise(widths)):
        block(f"down.{level + 1}", narrow, wide)
        add(f"up.{level}", (wide, narrow, 2, 2, 2), narrow)
        block(f"merge.{level}", 2 * narrow, narrow)
    add("head", (classes, widths[0], 1, 1, 1), classes)
    return shapes


def count_levels(weights: Weights) -> int:
    """Return how many sizes of volume the network works at."""
    return next(level for level in itertools.count() if f"down.{level}.0.weight" not in weights)


def sizes_of(weights: Weights) -> tuple[int, list[int], int]:
    """Return the channels, the widths and the classes, having checked every weight against them."""
    firsts = [f"down.{level}.0.weight" for level in range(max(count_levels(weights), 1))]
    for name in (*firsts, "head.weight"):
        if name not in weights or weights[name].ndim != 5:
            raise ValueError(f"the weights need a {name} with five axes")
    widths = [weights[name].shape[0] for name in firsts]
    sizes = weights[firsts[0]].shape[1], widths, weights["head.weight"].shape[0]
    wanted, found = weight_shapes(*sizes), {name: each.shape for name, each in weights.items()}
    for name in wanted | found:
        if wanted.get(name) != found.get(name):
            raise ValueError(
                f"the weights have {found.get(name, 'nothing')} as {name}, where the network "
                f"has {wanted.get(name, 'nothing')}"
            )
    return sizes


def seeded_weights(channels: int, widths: Sequence[int], classes: int) -> dict[str, xp.CLArray]:
    """Return random weights that keep each layer's outputs near 1 in size."""
    rng, weights = np.random.default_rng(0), {}
    for name, shape in weight_shapes(channels, widths, classes).items():
        values = rng.standard_normal(shape, np.float32)
        values /= math.sqrt(math.prod(shape[1:])) if len(shape) > 1 else 10
        is_norms_scale = len(shape) == 1 and name.endswith("weight")
        weights[name] = xp.asarray(values + is_norms_scale)
    return weights


def on_clarray(weights: Weights, dtype: str = "float32") -> Network:
    """Return the compiled network, with its filters turned for channels last."""
    turned = {}
    for name, each in weights.items():
        axes = (2, 3, 4, 0, 1) if name.startswith("up.") else (2, 3, 4, 1, 0)
        turned[name] = (each.transpose(axes) if each.ndim == 5 else each).astype(dtype, order="C")
    return xp.compile(lambda x: unet(turned, x.astype(dtype)))


def on_pytorch(weights: Weights) -> Network:
    """Return the PyTorch model, in float32 on the host, behind the same interface."""
    import torch

    model = torch_unet(*sizes_of(weights)).eval().requires_grad_(False)
    model.load_state_dict({n: torch.tensor(x.astype(xp.float32).get()) for n, x in weights.items()})

    def network(x: xp.CLArray) -> xp.CLArray:
        logits = model(torch.tensor(x.get()).movedim(-1, 1))
        return xp.asarray(logits.softmax(1).movedim(1, -1).numpy())

    return network


def slide(network: Network, volume: xp.CLArray, window: int) -> xp.CLArray:
    """Return the probabilities for a volume (D, H, W, channels), from windows that overlap by half.

    A window's middle counts the most, since it has the most context. A small volume is padded.
    """
    shape = volume.shape[:3]
    volume = xp.pad(volume, [*((0, max(window - size, 0)) for size in shape), (0, 0)])
    bell = xp.exp(-8 * xp.linspace(-1, 1, window, dtype=xp.float32) ** 2)
    trust = (bell[:, None, None] * bell[:, None] * bell)[..., None]
    rooms = [size - window for size in volume.shape[:3]]
    starts = [np.linspace(0, x, math.ceil(2 * x / window) + 1).round().astype(int) for x in rooms]
    totals = None
    for corner in itertools.product(*starts):
        box = tuple(slice(start, start + window) for start in corner)
        found = network(volume[box][None].copy())[0]
        if totals is None:
            totals = xp.zeros((*volume.shape[:3], found.shape[-1]), dtype=xp.float32)
        totals[box] += found * trust
    totals = totals[tuple(map(slice, shape))]
    return totals / totals.sum(axis=-1, keepdims=True)


def read_volume(path: Path | None) -> xp.CLArray:
    """Return a file's volume, or a noisy ball, with a mean of 0 and a deviation of 1 by channel."""
    if path is None:
        axes = xp.ix_(*[xp.linspace(-1, 1, 96, dtype=xp.float32)] * 3)
        noise = xp.random.default_rng(0).standard_normal((96,) * 3, xp.float32)
        volume = (sum(x * x for x in axes) < 0.5) + 0.3 * noise
    else:
        volume = xp.load(path)
    if not isinstance(volume, xp.CLArray) or volume.dtype.kind == "c":
        raise ValueError(f"{path} must hold one array of real numbers")
    if volume.ndim not in (3, 4) or volume.size == 0:
        raise ValueError(f"{path} must have the axes (D, H, W) or (D, H, W, C), not {volume.shape}")
    volume = volume.astype(xp.float32).reshape(1, *volume.shape[:3], -1)
    volume = nn.group_norm(volume, volume.shape[-1], eps=1e-30)[0]
    if not xp.isfinite(volume).all():
        raise ValueError(f"{path} has values that are not finite in float32")
    return volume


def read_weights(path: Path | None, channels: int) -> dict[str, xp.CLArray]:
    """Return a file's weights, or seeded ones, for a volume of so many channels."""
    weights = seeded_weights(channels, (16, 32, 64), 4) if path is None else xp.load(path)
    if not isinstance(weights, Mapping):
        raise ValueError(f"{path} must hold named arrays")
    weights = dict(weights)
    if (wanted := sizes_of(weights)[0]) != channels:
        raise ValueError(f"the weights take {wanted} channels, but the volume has {channels}")
    return weights


def main(arguments: list[str] | None = None) -> None:
    """Label the volume and save the labels."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("volume", nargs="?", type=Path, help="a .npy file; else one is made up")
    parser.add_argument("--weights", type=Path, help="a safetensors file; else they are seeded")
    parser.add_argument("--window", type=int, default=64, help="its side, in voxels")
    parser.add_argument("--dtype", choices=TOLERANCES, default="float32")
    parser.add_argument("--check", action="store_true", help="compare with PyTorch")
    parser.add_argument("--output", type=Path, default=Path("labels.npy"))
    options = parser.parse_args(arguments)
    try:
        volume = read_volume(options.volume)
        weights = read_weights(options.weights, volume.shape[-1])
        step = 2 ** (count_levels(weights) - 1)
        if options.window <= step or options.window % step:
            parser.error(f"--window must be a multiple of {step} above it, not {options.window}")
        peer = on_pytorch(weights) if options.check else None
        start = time.perf_counter()
        probabilities = slide(on_clarray(weights, options.dtype), volume, options.window)
        labels = probabilities.argmax(axis=-1).astype(xp.int32)
        counts = xp.bincount(labels.ravel(), minlength=probabilities.shape[-1]).tolist()
        seconds = time.perf_counter() - start
        with options.output.open("wb") as file:
            xp.save(file, labels)
    except (ImportError, OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
    size = " x ".join(map(str, labels.shape))
    print(f"Labelled {size} voxels on {volume.device.name} in {seconds:.1f} s, with any builds.")
    print(f"Saved {options.output}. The classes have {counts} voxels.")
    if peer is not None:
        gap = float(abs(slide(peer, volume, options.window) - probabilities).max())
        print(f"The probabilities differ from PyTorch's by at most {gap:.1e}.")
        if not gap <= TOLERANCES[options.dtype]:
            parser.exit(1, f"error: that is more than {TOLERANCES[options.dtype]}\n")


if __name__ == "__main__":
    main()
