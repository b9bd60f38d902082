"""Grow spots from two reacting, diffusing chemicals: the Gray-Scott model, on a grid that wraps.

python examples/stencil.py [--size 512] [--steps 2000] [--fuse]

This is NumPy code. With `import numpy as np` it gives the same answers, but has no `--fuse`.
"""

import argparse
import time
from collections.abc import Callable

import clarray as np

FOOD_DIFFUSION, EATER_DIFFUSION = 0.16, 0.08
FEED, KILL = 0.035, 0.065

State = tuple[np.ndarray, np.ndarray]


def start(size: int) -> State:
    """Return food everywhere, but for a lattice of patches in which the eater lives."""
    rows, columns = np.ogrid[:size, :size]
    patches = (rows % 64 < 10) & ((columns + rows // 2) % 64 < 10)
    return np.where(patches, 0.5, 1.0), np.where(patches, 0.25, 0.0)


def laplacian(field: np.ndarray) -> np.ndarray:
    """Apply the five-point stencil."""
    ring = np.pad(field, 1, mode="wrap")
    return ring[:-2, 1:-1] + ring[2:, 1:-1] + ring[1:-1, :-2] + ring[1:-1, 2:] - 4 * field


def step(food: np.ndarray, eater: np.ndarray) -> State:
    """Return both fields one unit of time later."""
    eaten = food * eater * eater
    return (
        food + FOOD_DIFFUSION * laplacian(food) - eaten + FEED * (1 - food),
        eater + EATER_DIFFUSION * laplacian(eater) + eaten - (FEED + KILL) * eater,
    )


def simulate(size: int, steps: int, advance: Callable[..., State] = step) -> State:
    """Return the fields after `steps` calls of `advance`."""
    state = start(size)
    for _ in range(steps):
        state = advance(*state)
    return state


def main(arguments: list[str] | None = None) -> None:
    """Run the model and report on it."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=512, help="cells along each side")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--fuse", action="store_true", help="let a step's arithmetic share kernels")
    options = parser.parse_args(arguments)
    if options.size < 1 or options.steps < 1:
        parser.error("--size and --steps must be at least 1")
    advance = np.fuse(step) if options.fuse else step

    # One step builds the kernels, and reading a value waits for them: neither is timed.
    simulate(options.size, 1, advance)[1].mean().item()
    began = time.perf_counter()
    _, eater = simulate(options.size, options.steps, advance)
    mean = eater.mean().item()
    milliseconds = (time.perf_counter() - began) * 1e3 / options.steps
    print(f"The eater's mean is {mean:.6f}, and its spots cover {(eater > 0.2).mean():.1%}.")
    print(f"A step took {milliseconds:.2f} ms.")


if __name__ == "__main__":
    main()
