"""Blur a large random image on a Dask cluster whose workers each have their own device.

python examples/dask_cluster.py                   # two worker processes on this machine
python examples/dask_cluster.py tcp://host:8786   # a scheduler that is already running
"""

import sys

import dask
import dask.array as da
from distributed import Client

import clarray as xp
import clarray.dask


def blur(chunk: xp.CLArray) -> xp.CLArray:
    """Average over 3 x 3 pixels, on the device of the worker that runs this."""
    box = xp.full((3, 3, 1, 1), 1 / 9, chunk.dtype)
    return xp.conv2d(chunk[None, :, :, None], box, padding="same")[0, :, :, 0]


def run(client: Client, side: int = 4096) -> None:
    """Print each worker's device, and the noise that is left: a third."""
    for address, index in clarray.dask.assign_devices(client).items():
        print(f"{address} has device {index}")
    with dask.config.set({"array.backend": "clarray"}):
        image = da.random.default_rng(0).standard_normal((side, side), chunks=side // 2)
    blurred = image.map_overlap(blur, depth=1, boundary="periodic")
    print(f"standard deviation after the blur: {client.compute(blurred.std()).result():.3f}")


if __name__ == "__main__":
    local = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(sys.argv[1]) if sys.argv[1:] else Client(**local) as client:
        run(client)
