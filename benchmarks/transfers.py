"""Time copies of NumPy arrays to and from a device, beside PyTorch's where it has the same GPU."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import clarray as xp
from benchmarks.cli import format_table, make_parser, resolve_device
from benchmarks.libraries import open_clarray, open_peers
from benchmarks.timing import Contestant, race

MEGABYTES = (2, 32, 256)


def main(arguments: list[str] | None = None) -> int:
    parser = make_parser("python -m benchmarks.transfers", __doc__, repeats=7)
    options = parser.parse_args(arguments)
    device = resolve_device(parser, options.device)
    libraries = {"clarray": (open_clarray(), np.asarray)}
    if (torch := open_peers(device).get("PyTorch")) and torch.on_gpu:
        libraries["PyTorch"] = (torch, lambda tensor: tensor.cpu().numpy())
        libraries["PyTorch pinned"] = (replace(torch, load=_upload_pinned), _download_pinned)
    table = []
    with xp.use_device(device):
        for megabytes in MEGABYTES:
            host = np.random.default_rng(0).random(megabytes << 18, np.float32)
            contestants = {}
            for name, (library, fetch) in libraries.items():
                loaded = library.load(host)
                np.testing.assert_array_equal(fetch(loaded), host)
                calls = {"up": partial(library.load, host), "down": partial(fetch, loaded)}
                for way, call in calls.items():
                    contestants[f"{name} {way}"] = Contestant(call, library.wait, False, False)
            seconds = race(contestants, options.repeats)
            table.append(
                [str(megabytes), *(f"{host.nbytes / each / 1e9:.1f}" for each in seconds.values())]
            )
    print(format_table(("MB", *(f"{name}, GB/s" for name in seconds)), table, options.markdown))
    return 0


def _upload_pinned(array: np.ndarray) -> Any:
    import torch

    return torch.from_numpy(array).pin_memory().cuda()


def _download_pinned(tensor: Any) -> np.ndarray:
    import torch

    return torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor).numpy()


if __name__ == "__main__":
    sys.exit(main())
