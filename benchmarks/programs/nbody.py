"""Stars under their own gravity, by leapfrog steps over all pairs."""

import numpy as np

SOFTENING = 0.1


def accelerations(position, mass):
    delta = position[None, :, :] - position[:, None, :]
    inverse_cube = (np.sum(delta**2, axis=-1) + SOFTENING**2) ** -1.5
    np.fill_diagonal(inverse_cube, 0)
    return np.einsum("ij,ijk,j->ik", inverse_cube, delta, mass)


def energy(position, velocity, mass):
    kinetic = 0.5 * np.sum(mass[:, None] * velocity**2)
    i, j = np.triu_indices(len(mass), k=1)
    r = np.sqrt(((position[i] - position[j]) ** 2).sum(axis=1) + SOFTENING**2)
    return kinetic - np.sum(mass[i] * mass[j] / r)


def main(size=1_000_000, steps=10, dt=0.01):
    np.random.seed(17)
    n = int(np.sqrt(size / 3))
    mass = np.random.uniform(0.5, 1.5, n) / n
    position = np.random.randn(n, 3)
    velocity = 0.3 * np.random.randn(n, 3)
    velocity -= np.average(velocity, axis=0, weights=mass)

    before = energy(position, velocity, mass)
    track = np.empty((steps, 3))
    a = accelerations(position, mass)
    for step in range(steps):
        velocity += a * dt / 2
        position += velocity * dt
        a = accelerations(position, mass)
        velocity += a * dt / 2
        track[step] = position[0]

    return {
        "energy": [before, energy(position, velocity, mass)],
        "angular momentum": (mass[:, None] * np.cross(position, velocity)).sum(axis=0),
        "track": track,
    }
