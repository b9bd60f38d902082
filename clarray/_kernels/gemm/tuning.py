"""Tile sizes for the product kernels.

Those that the user's tuner saved come first; then tuning.json, by device, vendor and default.
"""

import functools
import json
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from clarray._kernels.gemm import tuning_file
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
    # Whether four warps multiply as one, each with 16 whole rows of the tile: capability 9.0 only.
    warpgroups: bool = False
    # For float64 tensor cores: the depth of one instruction, which is 8 for complex numbers.
    item_depth: int = 0
    # For patches: how many work-groups stay on each compute unit with all the weights, if any do.
    residents: int = 0

    @property
    def group_size(self) -> int:
        """The work-items of a GPU work-group."""
        blocks = self.rows * self.columns // (self.item_rows * self.item_columns)
        return blocks * 32 if self.stages else blocks

    @property
    def design(self) -> "Tiling":
        """The tiling without what is known of it on particular devices."""
        return self._replace(speed=1.0, capability=0)


def tilings(traits: Traits, kind: str, itemsize: int) -> list[Tiling]:
    """Return the tilings of a `kind` of kernel that fit the device and `itemsize`-byte sums."""
    if traits.trial and traits.trial[0] == kind:
        return [Tiling(*traits.trial[1])]
    saved = _saved(traits.name, traits.driver).get(kind, ())
    usable = [each for each in saved if _fits(traits, each, itemsize)]
    usable = usable or shipped(traits, kind, itemsize)
    if not usable:
        raise RuntimeError(
            f"{traits.name} is too small for matrix products: its work-groups have "
            f"{traits.max_group_size} items and {traits.local_memory} bytes of local memory"
        )
    return usable


def is_wanted(traits: Traits, kind: str, pays: bool = True) -> bool:
    """Tell whether to use a `kind` of kernel that could be used. A trial must reach its own."""
    return traits.trial[0] == kind if traits.trial else pays


def shipped(traits: Traits, kind: str, itemsize: int) -> list[Tiling]:
    """Return the tilings of a device that has not been tuned."""
    registers = "avx512" if traits.has_wide_registers else ""
    for key in (traits.name, traits.vendor, registers, "default"):
        listed = (Tiling(**entry) for entry in _table("tuning").get(key, {}).get(kind, ()))
        if usable := [each for each in listed if _fits(traits, each, itemsize)]:
            return usable
    return []


def alternatives(traits: Traits, kind: str) -> list[Tiling]:
    """Return what the tuner may try besides the shipped tilings, the most promising first."""
    taken = {each.design for each in shipped(traits, kind, 4)}
    listed = (Tiling(**entry) for entry in _table("tuning_candidates").get(kind, ()))
    if traits.vendor != "nvidia":
        listed = (each._replace(registers=0) for each in listed)
    return [each for each in listed if each.design not in taken and _fits(traits, each, each.bytes)]


def save(traits: Traits, winners: dict[str, list[Tiling]]) -> Path:
    """Keep the tilings of each kind for later runs, and return where."""
    entries = {kind: [each._asdict() for each in listed] for kind, listed in winners.items()}
    path = tuning_file.write(traits.name, traits.driver, entries)
    _saved.cache_clear()
    return path


def forget(traits: Traits) -> bool:
    """Delete the device's saved tilings, and tell whether it had any."""
    _saved.cache_clear()
    return tuning_file.remove(traits.name, traits.driver)


def _fits(traits: Traits, tiling: Tiling, itemsize: int) -> bool:
    if tiling.stages:
        # NVIDIA reports 48 KB of local memory, but gives a kernel as much as the chip has.
        return tiling.capability in (0, traits.ptx_capability)
    # Two stages of both operands, each with a margin of one vector.
    local_memory = 2 * tiling.depth * (tiling.rows + tiling.columns + 8) * itemsize
    runs = tiling.group_size <= traits.max_group_size and local_memory <= traits.local_memory
    return itemsize <= tiling.bytes and (traits.is_cpu or runs)


@functools.cache
def _saved(name: str, driver: str) -> dict[str, list[Tiling]]:
    try:
        entries = tuning_file.read(name, driver)
        return {kind: [_recognise(kind, each) for each in entries[kind]] for kind in entries}
    except (OSError, ValueError, TypeError, RecursionError) as error:
        warnings.warn(
            f"clarray ignores {tuning_file.path_of(name, driver)} and uses its shipped tile sizes: "
            f"{error}. Run `python -m clarray tune` again, or `python -m clarray tune --reset`.",
            RuntimeWarning,
            stacklevel=1,
        )
        return {}


def _recognise(kind: str, entry: Any) -> Tiling:
    """Return our own copy of a saved tiling, so that nothing from the file reaches a kernel."""
    claimed = Tiling(**entry)
    if not 0.001 <= claimed.speed <= 1000:
        raise ValueError(f"a tiling has the speed {claimed.speed}")
    for table in (*_table("tuning").values(), _table("tuning_candidates")):
        for known in (Tiling(**each).design for each in table.get(kind, ())):
            for variant in (known, known._replace(registers=0)):
                if variant == claimed.design:
                    return variant._replace(speed=float(claimed.speed))
    raise ValueError(f"it has a tiling for {kind!r} that this version of clarray does not know")


@functools.cache
def _table(name: str) -> dict[str, Any]:
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text(encoding="utf-8"))
