"""Tile sizes for the product kernels, looked up in tuning.json by device, vendor, then default."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

from clarray._runtime.traits import Traits


class Tiling(NamedTuple):
    """One way to cut up a product."""

    # The widest accumulator that it is meant for.
    bytes: int
    rows: int
    columns: int
    depth: int
    # The block that a work-item, or on tensor cores a warp, keeps in registers. On a CPU, its
    # columns count vectors.
    item_rows: int
    item_columns: int
    # Its rate on a large product, relative to the other tilings of the device.
    speed: float = 1.0
    # A cap for NVIDIA's compiler, so that several work-groups fit on a multiprocessor.
    registers: int = 0
    # For tensor cores: the slabs in flight, and the compute capability that has room for them.
    stages: int = 0
    capability: int = 0

    @property
    def warpgroups(self) -> bool:
        """Whether four warps multiply as one: each then has 16 whole rows of the tile."""
        whole_rows = (self.item_rows, self.item_columns) == (16, self.columns)
        return self.capability == 90 and whole_rows and self.rows % 64 == 0

    @property
    def group_size(self) -> int:
        """The work-items of a GPU work-group."""
        blocks = self.rows * self.columns // (self.item_rows * self.item_columns)
        return blocks * 32 if self.stages else blocks


def tilings(traits: Traits, kind: str, itemsize: int) -> list[Tiling]:
    """Return the tilings of a `kind` of kernel that fit the device and `itemsize`-byte sums."""
    for key in (traits.name, traits.vendor, "default"):
        listed = (Tiling(**entry) for entry in _table().get(key, {}).get(kind, ()))
        usable = [each for each in listed if _fits(traits, each, itemsize)]
        if usable:
            return usable
    raise RuntimeError(
        f"{traits.name} is too small for matrix products: its work-groups have "
        f"{traits.max_group_size} items and {traits.local_memory} bytes of local memory"
    )


def _fits(traits: Traits, tiling: Tiling, itemsize: int) -> bool:
    if tiling.stages:
        # NVIDIA reports 48 KB of local memory, but gives a kernel as much as the chip has.
        return tiling.capability in (0, traits.ptx_capability)
    # Two stages of both operands, each with a margin of one vector.
    local_memory = 2 * tiling.depth * (tiling.rows + tiling.columns + 8) * itemsize
    runs = tiling.group_size <= traits.max_group_size and local_memory <= traits.local_memory
    return itemsize <= tiling.bytes and (traits.is_cpu or runs)


@functools.cache
def _table() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("tuning.json").read_text(encoding="utf-8"))
