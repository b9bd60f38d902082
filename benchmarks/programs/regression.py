"""Least squares, ridge and logistic regression, principal components and a polynomial fit."""

import numpy as np


def main(size=1_000_000, features=20):
    rng = np.random.default_rng(6)
    n = size // features
    X = rng.normal(size=(n, features)) @ (np.eye(features) + 0.2 * np.tri(features))
    y = X @ np.linspace(-1, 1, features) + 3 + rng.normal(scale=0.5, size=n)

    A = np.c_[np.ones(n), X]
    beta, _, rank, _ = np.linalg.lstsq(A, y, rcond=None)
    residuals = y - A @ beta
    errors = np.sqrt(np.diag(np.linalg.inv(A.T @ A)) * residuals.var(ddof=A.shape[1]))
    ridge = np.linalg.solve(A.T @ A + 10 * np.identity(A.shape[1]), A.T @ y)

    labels = (y > np.median(y)).astype(float)
    w = np.zeros(A.shape[1])
    for _ in range(30):
        p = 1 / (1 + np.exp(-A.dot(w)))
        w -= 0.5 * A.T.dot(p - labels) / n

    centred = X - X.mean(axis=0)
    values, vectors = np.linalg.eigh(np.cov(centred.T))
    order = np.argsort(values)[::-1]
    projected = centred @ vectors[:, order[:2]]
    singular = np.linalg.svd(centred, full_matrices=False)[1]

    t = np.linspace(-2, 2, size // 4)
    noisy = 0.5 * t**3 - t + 2 + rng.normal(0, 0.3, t.shape)
    cubic = np.polyfit(t, noisy, 3)
    return {
        "coefficients": [beta, errors, ridge, w],
        "rank": rank,
        "r squared": 1 - np.sum(residuals**2) / np.sum((y - y.mean()) ** 2),
        "explained": np.cumsum(singular**2) / np.sum(singular**2),
        "spread": projected.std(axis=0),
        "cubic": cubic,
        "misfit": np.abs(np.polyval(cubic, t) - noisy).mean(),
    }
