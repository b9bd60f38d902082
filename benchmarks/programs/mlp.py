"""A two-layer classifier, trained by gradient descent on batches."""

import numpy as np


def softmax(z):
    e = np.exp(z - z.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def main(size=1_000_000, features=100, hidden=128, classes=10):
    rng = np.random.default_rng(1)
    n = size // features
    X = rng.normal(size=(n, features))
    y = np.argmax(X @ rng.normal(size=(features, classes)), axis=1)
    Y = np.eye(classes)[y]

    W1 = rng.normal(size=(features, hidden)) * np.sqrt(2 / features)
    b1 = np.zeros(hidden)
    W2 = rng.normal(size=(hidden, classes)) * np.sqrt(2 / hidden)
    b2 = np.zeros(classes)
    rate, batch, losses = 0.3, n // 10, []

    for _ in range(3):
        order = rng.permutation(n)
        for start in range(0, n, batch):
            rows = order[start : start + batch]
            xb, yb = X[rows], Y[rows]
            h = np.maximum(0, xb @ W1 + b1)
            p = softmax(h.dot(W2) + b2)
            losses.append(-np.mean(np.sum(yb * np.log(p + 1e-12), axis=1)))

            dz = (p - yb) / len(xb)
            dh = dz @ W2.T
            dh[h <= 0] = 0
            W2 -= rate * h.T @ dz
            b2 -= rate * dz.sum(axis=0)
            W1 -= rate * xb.T @ dh
            b1 -= rate * dh.sum(axis=0)

    predicted = (np.maximum(0, X @ W1 + b1) @ W2 + b2).argmax(axis=1)
    confusion = np.zeros((classes, classes), dtype=int)
    np.add.at(confusion, (y, predicted), 1)
    return {"losses": losses, "accuracy": (predicted == y).mean(), "confusion": confusion}
