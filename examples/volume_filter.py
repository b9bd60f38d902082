"""Smooth a 3-D volume and find its surfaces with conv3d, and save slices of each as a picture.

pip install ".[examples]"
python examples/volume_filter.py [VOLUME.npy] [--sigma 1.5] [--output volume.png]
"""

import argparse
import math
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

import clarray as xp

# Centre, radii and added density of each ellipsoid, in a cube that runs from -1 to 1.
ELLIPSOIDS = [
    ((0, 0, 0), (0.9, 0.8, 0.7), 1.0),
    ((0, 0, 0), (0.8, 0.7, 0.6), -0.7),
    ((0.15, -0.15, 0.1), (0.4, 0.25, 0.3), 0.5),
    ((-0.1, 0.38, -0.08), (0.22, 0.22, 0.22), 0.7),
]
PANEL, GAP, CAPTION = 256, 8, 24


def phantom(size: int = 128, noise: float = 0.3) -> xp.CLArray:
    """Return a noisy scan of a shell with two bodies in it."""
    axes = xp.ix_(*[xp.linspace(-1, 1, size, dtype=xp.float32)] * 3)
    volume = noise * xp.random.default_rng(0).standard_normal((size,) * 3, xp.float32)
    for centre, radii, density in ELLIPSOIDS:
        distance = sum(((x - c) / r) ** 2 for x, c, r in zip(axes, centre, radii, strict=True))
        volume += density * (distance < 1).astype(xp.float32)
    return volume


def correlate(volume: xp.CLArray, filters: xp.CLArray) -> xp.CLArray:
    """Slide filters (depth, height, width, count) over a volume whose faces are repeated."""
    padded = xp.pad(volume, [(taps // 2, taps // 2) for taps in filters.shape[:3]], mode="edge")
    # conv3d wants a batch of volumes with channels, and a filter for each input channel.
    return xp.conv3d(padded[None, ..., None], filters[..., None, :])[0]


def smooth(volume: xp.CLArray, sigma: float) -> xp.CLArray:
    """Blur with a Gaussian that is cut off at four deviations, along one axis at a time."""
    radius = int(4 * sigma + 0.5)
    bell = xp.exp(-0.5 * (xp.arange(-radius, radius + 1, dtype=xp.float32) / sigma) ** 2)
    bell /= bell.sum()
    for shape in (-1, 1, 1, 1), (1, -1, 1, 1), (1, 1, -1, 1):
        volume = correlate(volume, bell.reshape(shape))[..., 0]
    return volume


def edges(volume: xp.CLArray) -> xp.CLArray:
    """Return the length of the gradient, from Sobel's three filters in one convolution."""
    slope, blur = xp.array([[-1, 0, 1], [1, 2, 1]], xp.float32)
    first = slope[:, None, None] * blur[:, None] * blur
    filters = xp.stack([xp.moveaxis(first, 0, axis) for axis in range(3)], axis=-1)
    return xp.linalg.norm(correlate(volume, filters), axis=-1)


def picture(volumes: dict[str, xp.CLArray]) -> Image.Image:
    """Draw a column for each volume, with its middle slice across each axis."""
    pitch = PANEL + GAP
    sheet = Image.new("L", (GAP + len(volumes) * pitch, CAPTION + 3 * pitch), "white")
    for column, (title, volume) in enumerate(volumes.items()):
        left = GAP + column * pitch
        ImageDraw.Draw(sheet).text((left, 3), title, "black", font_size=15)
        low, high = xp.percentile(volume, [0.5, 99.5]).tolist()
        for axis in range(3):
            middle = xp.take(volume, volume.shape[axis] // 2, axis=axis)
            grey = xp.clip((middle - low) * (255 / (high - low or 1)), 0, 255).astype(xp.uint8)
            panel = ImageOps.contain(Image.fromarray(grey.get()), (PANEL, PANEL))
            sheet.paste(panel, (left, CAPTION + axis * pitch))
    return sheet


def read(path: Path) -> xp.CLArray:
    """Return the volume in a `.npy` file, as float32."""
    volume = xp.load(path)
    if not isinstance(volume, xp.CLArray) or volume.dtype.kind == "c":
        raise ValueError(f"{path} must hold one array of real numbers")
    if volume.ndim != 3 or volume.size == 0:
        raise ValueError(f"{path} must have three axes and some voxels, not shape {volume.shape}")
    volume = volume.astype(xp.float32)
    if not xp.isfinite(volume).all():
        raise ValueError(f"{path} has values that are not finite in float32")
    return volume


def main(arguments: list[str] | None = None) -> None:
    """Filter the volume and save the picture."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("volume", nargs="?", type=Path, help="a .npy file; else one is made up")
    parser.add_argument("--sigma", type=float, default=1.5, help="of the blur, in voxels")
    parser.add_argument("--output", type=Path, default=Path("volume.png"))
    options = parser.parse_args(arguments)
    if not 0 < options.sigma < math.inf:
        parser.error(f"--sigma must be positive and finite, not {options.sigma}")
    try:
        volume = read(options.volume) if options.volume else phantom()
        smoothed = smooth(volume, options.sigma)
        columns = {"input": volume, "smoothed": smoothed, "edges": edges(smoothed)}
        picture(columns).save(options.output)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
    size = " x ".join(map(str, volume.shape))
    print(f"Filtered {size} voxels on {volume.device.name}, and saved {options.output}.")


if __name__ == "__main__":
    main()
