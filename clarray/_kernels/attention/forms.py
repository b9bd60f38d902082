"""What attention's planners tell each other."""

from typing import NamedTuple

from clarray._types.dtypes import DType

_FEW_HEADS = 128


class Problem(NamedTuple):
    """The sizes of a call. Each of the `heads` of keys serves `rows` queries."""

    heads: int
    rows: int
    keys: int
    width: int
    value_width: int
    held: DType

    def has_few_rows(self, most: int) -> bool:
        """Tell whether a form for at most so many rows is worth its program.

        A few short sequences that attend to themselves take no time in any form. So they get that
        of long ones, and a model needs no build for a new length.
        """
        return self.rows <= most and not (1 < self.rows == self.keys and self.heads <= _FEW_HEADS)


class TensorTiling(NamedTuple):
    """One way to give attention to tensor cores."""

    # The rows of a work-group, 16 for each warp, and the keys of a block.
    rows: int
    keys: int
    # The blocks that local memory holds.
    stages: int
    # The work-groups that keep a multiprocessor busy, and a cap for the compiler so that they fit.
    residents: int = 1
    registers: int = 0


class TensorSpec(NamedTuple):
    """What decides the source of attention_tensor.cl."""

    tiling: TensorTiling
    # Whether four warps multiply as one: capability 9.0 only.
    warpgroups: bool
    # PTX's name for the 16-bit floats, and how many of them make an element and a weight.
    part_type: str
    parts: int
    weight_parts: int
    # The places of a key and of a value that a task has room for.
    depth: int
    columns: int
    # Whether a warp has rows for the lower half of its blocks.
    has_lower_rows: bool
    # Whether queries, keys and values can be copied as they lie.
    copies: bool


class Form(NamedTuple):
    """A kernel, and what one of its tasks takes."""

    files: tuple[str, ...]
    lanes: int
    tile_rows: int
    tile_columns: int
    block_keys: int
    group_size: int = 1
    macros: tuple[tuple[str, int], ...] = ()
    # The vectors of `work` that a CPU's work-item needs.
    room: int = 0
    # The tasks that keep one of a GPU's compute units busy.
    tasks_per_unit: int = 4
    # Fewer keys are over before a second launch could join their parts.
    least_cut_keys: int = 0
    tensor: TensorSpec | None = None
