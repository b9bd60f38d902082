"""The Mandelbrot set and the Game of Life, both with masks."""

import numpy as np


def mandelbrot(n, limit=30):
    y, x = np.ogrid[-1.4 : 1.4 : n * 1j, -2 : 0.8 : n * 1j]
    c = x + 1j * y
    z = np.zeros_like(c)
    counts = np.zeros(c.shape, dtype=int)
    alive = np.ones(c.shape, dtype=bool)
    for i in range(limit):
        z[alive] = z[alive] ** 2 + c[alive]
        alive &= np.abs(z) <= 2
        counts[alive] = i
    return counts


def life(board, generations=20):
    population = []
    for _ in range(generations):
        neighbours = sum(
            np.roll(np.roll(board, i, axis=0), j, axis=1)
            for i in (-1, 0, 1)
            for j in (-1, 0, 1)
            if (i, j) != (0, 0)
        )
        board = ((neighbours == 3) | ((board == 1) & (neighbours == 2))).astype(np.uint8)
        population.append(int(board.sum()))
    return board, population


def main(size=1_000_000):
    n = int(size**0.5)
    counts = mandelbrot(n)
    start = np.random.default_rng(5).choice([0, 1], size=(n, n), p=[0.7, 0.3]).astype(np.uint8)
    board, population = life(start)
    return {
        "escape times": np.bincount(counts.ravel()),
        "population": population,
        "first cells": np.argwhere(board)[:10],
    }
