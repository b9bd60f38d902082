"""Heat spreading over a square plate, by explicit finite differences."""

import numpy as np


def main(size=1_000_000, steps=50):
    n = int(np.sqrt(size))
    x = np.linspace(0, 1, n)
    y = np.linspace(0, 1, n)
    dx = x[1] - x[0]
    alpha = 0.01
    dt = 0.2 * dx**2 / alpha
    X, Y = np.meshgrid(x, y)

    u = np.exp(-((X - 0.5) ** 2 + (Y - 0.5) ** 2) / 0.02)
    u[(X - 0.2) ** 2 + (Y - 0.7) ** 2 < 0.01] = 2.0
    changes = []
    for step in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = old[1:-1, 1:-1] + alpha * dt / dx**2 * (
            old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2] - 4 * old[1:-1, 1:-1]
        )
        u[0, :] = u[-1, :] = 0
        u[:, 0] = u[:, 1]
        u[:, -1] = u[:, -2]
        if step % 10 == 0:
            changes.append(np.abs(u - old).max())
            if changes[-1] < 1e-9:
                break

    dudy, dudx = np.gradient(u, dx)
    return {
        "energy": np.trapezoid(np.trapezoid(u, x, axis=1), y),
        "changes": np.array(changes),
        "largest flux": np.hypot(dudx, dudy).max(),
        "middle row": u[n // 2],
    }
