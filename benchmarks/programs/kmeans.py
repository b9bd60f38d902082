"""Clusters of points, by k-means with a farthest-point start."""

import numpy as np


def main(size=1_000_000, k=8, dimensions=10):
    rng = np.random.default_rng(0)
    n = size // dimensions
    true_centres = rng.uniform(-3, 3, (k, dimensions))
    points = true_centres[rng.integers(0, k, n)] + rng.normal(size=(n, dimensions))
    points = (points - points.mean(axis=0)) / points.std(axis=0)

    centres = [points[0]]
    for _ in range(k - 1):
        nearest = np.min([np.sum((points - c) ** 2, axis=1) for c in centres], axis=0)
        centres.append(points[np.argmax(nearest)])
    centres = np.array(centres)

    for _ in range(10):
        distances = np.linalg.norm(points[:, np.newaxis, :] - centres[np.newaxis, :, :], axis=2)
        labels = np.argmin(distances, axis=1)
        moved = np.array([points[labels == j].mean(axis=0) for j in range(k)])
        if np.allclose(moved, centres):
            break
        centres = moved

    return {
        "centres": centres,
        "sizes": np.bincount(labels, minlength=k),
        "inertia": np.sum(distances[np.arange(n), labels] ** 2),
    }
