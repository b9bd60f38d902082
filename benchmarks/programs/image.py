"""Histogram equalisation, blurring and Sobel edges of a noisy picture."""

import numpy as np


def filter3x3(image, kernel):
    padded = np.pad(image, 1, mode="reflect")
    out = np.zeros_like(image, dtype=np.float32)
    for i in range(3):
        for j in range(3):
            out += kernel[i, j] * padded[i : i + image.shape[0], j : j + image.shape[1]]
    return out


def main(size=1_000_000):
    rng = np.random.default_rng(2)
    n = int(size**0.5) // 4 * 4
    yy, xx = np.mgrid[:n, :n]
    disc = (xx - n / 2) ** 2 + (yy - n / 2) ** 2 < (n / 4) ** 2
    rgb = np.dstack([60 + 80 * disc, 40 + 100 * xx / n, 90 + 30 * (yy // 16 % 2)])
    rgb = np.clip(rgb + rng.normal(0, 8, rgb.shape), 0, 255).astype(np.uint8)
    gray = (np.dot(rgb[..., :3], [77, 150, 29]) >> 8).astype(np.uint8)

    counts, _ = np.histogram(gray.flatten(), bins=256, range=(0, 256))
    cdf = counts.cumsum()
    lowest = cdf[cdf > 0].min()
    table = np.round((cdf - lowest).clip(0) * 255 / (cdf[-1] - lowest)).astype("uint8")
    equalised = table[gray]

    gauss = np.outer([1, 2, 1], [1, 2, 1]).astype(np.float32) / 16
    sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], dtype=np.float32)
    smooth = filter3x3(equalised.astype(np.float32), gauss)
    gx, gy = filter3x3(smooth, sobel), filter3x3(smooth, sobel.T)
    magnitude = np.sqrt(gx**2 + gy**2)
    edges = magnitude > 0.5 * magnitude.max()
    angles = np.degrees(np.arctan2(gy, gx))

    rgb[edges] = [255, 0, 0]
    rows, columns = np.nonzero(edges)
    return {
        "equalised": equalised[::8, ::8],
        "edges": np.count_nonzero(edges),
        "box": [rows.min(), rows.max(), columns.min(), columns.max()],
        "mean angle": np.abs(angles[edges]).mean(),
        "thumbnail": rgb.reshape(n // 4, 4, n // 4, 4, 3).mean(axis=(1, 3)),
    }
