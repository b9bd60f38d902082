"""Plans of many launches, each on blocks of the same few stacks of matrices."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from clarray._kernels.codegen import scalar_ops, templates
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.codegen.planning import Params, cached, cpu_shares
from clarray._kernels.codegen.source import Source
from clarray._kernels.codegen.team_join import can_shuffle, declare_join
from clarray._kernels.gemm.gemm import plan_matmul, product_of
from clarray._runtime.launch import Launch, Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, Shape, ceil_div, dense
from clarray._types.records import record_of


class Block(NamedTuple):
    """The same part of each matrix of a stack. Vectors are matrices of one column."""

    array: str
    layout: Layout
    # In elements, from the array's first.
    distance: int = 0

    @classmethod
    def flag(cls, array: str) -> "Block":
        """Return the block of one int32 that all the matrices share."""
        return cls(array, dense((1, 1), dtypes.INT32))

    @classmethod
    def vectors(cls, array: str, shape: Shape, dtype: DType) -> "Block":
        """Return the block of vectors in C order."""
        return cls(array, dense((*shape, 1), dtype))

    @property
    def stack(self) -> Shape:
        """The shape of the axes before the matrices."""
        return self.layout.shape[:-2]

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self.layout.shape[-2]

    @property
    def columns(self) -> int:
        """The number of columns."""
        return self.layout.shape[-1]

    def part(self, rows: slice, columns: slice = slice(None)) -> "Block":
        """Return what slicing each matrix would."""
        *outer, down, across = self.layout.strides
        i, j = range(self.rows)[rows], range(self.columns)[columns]
        moved = i.start * down + j.start * across
        shape, strides = (*self.stack, len(i), len(j)), (*outer, i.step * down, j.step * across)
        return Block(self.array, self.layout.moved(moved, shape, strides), self.distance + moved)

    def transposed(self) -> "Block":
        """Return the block with rows for columns."""
        rank = len(self.stack)
        return self._replace(layout=self.layout.select((*range(rank), rank + 1, rank)))

    def repeated(self, count: int, down: int, across: int) -> "Block":
        """Return `count` blocks like this one, each so far from the last, on a new axis."""
        *outer, row, column = self.layout.strides
        step = down * row + across * column
        shape, strides = (*self.stack, count, self.rows, self.columns), (*outer, step, row, column)
        return self._replace(layout=self.layout.moved(0, shape, strides))

    def stacked(self, stack: Shape) -> Layout:
        """Return the layout broadcast to `stack`."""
        return self.layout.broadcast(stack + self.layout.shape[-2:])


class Steps:
    """A plan under construction. Its arrays are its `blocks`, by the names given there."""

    def __init__(self, traits: Traits, dtype: DType, stack: Shape, label: str) -> None:
        self.traits, self.dtype, self.stack, self.label = traits, dtype, stack, label
        self.count = math.prod(stack)
        self.blocks: dict[Block, str] = {}
        # The bytes of the arrays that the caller does not give. Each is used whole.
        self.scratch: dict[str, int] = {}
        self._launches: list[Launch] = []

    def plan(self) -> Plan:
        """Return the launches so far."""
        return Plan(tuple(self._launches), dict(self.scratch))

    def launch(
        self,
        kernel: str,
        blocks: Mapping[str, Block],
        grid: tuple[int, int],
        params: Params,
        *,
        files: tuple[str, ...] = (),
        **macros: int,
    ) -> None:
        """Add a launch of `kernel`; `grid` is groups and their size.

        The program is `files`, or else the file of the kernel's name.
        Its cursor walks the stack, and `p` has `<block>_down` and `<block>_across` for ENTRY.
        """
        layouts = {name: block.stacked(self.stack) for name, block in blocks.items()}
        nest = Nest.merged(layouts, range(len(self.stack)))
        operands = nest.operands(self.traits, 1, outputs=tuple(blocks))
        strides = {
            f"{name}_{way}": stride
            for name, layout in layouts.items()
            for way, stride in zip(("down", "across"), layout.strides[-2:], strict=True)
        }
        files = files or (f"{kernel}.cl",)
        if "sums.h" in files:
            macros["SHUFFLES"] = can_shuffle(self.traits)
        plan = nest.launch(
            self.traits,
            operands,
            source_of(files, self.dtype, operands, CPU=self.traits.is_cpu, **macros),
            kernel,
            groups=grid[0],
            group_size=grid[1],
            params={**strides, **params},
            reach=max(math.prod(grid), *(layout.reach for layout in layouts.values())),
            label=f"{self.label} ({kernel.replace('_', ' ')})",
        )
        self._add(plan, blocks)

    def repeat(self, launches: int, times: int) -> None:
        """Have the last few `launches` run so many `times` in all."""
        self._launches += self._launches[-launches:] * (times - 1)

    def multiply(self, out: Block, a: Block, b: Block, subtracts: bool = False) -> None:
        """Add `out = a @ b` or, if it `subtracts`, `out -= a @ b`."""
        down, across = map(abs, out.layout.strides[-2:])
        if down < across:
            out, a, b = out.transposed(), b.transposed(), a.transposed()
        blocks, epilogue = {"a": a, "b": b, "out": out}, cast(product_of(self.dtype), self.dtype)
        if subtracts:
            blocks["c"] = out
            epilogue = apply(scalar_ops.SUBTRACT, variable("c", self.dtype), epilogue)
        layouts = {name: block.stacked(out.stack) for name, block in blocks.items()}
        self._add(plan_matmul(self.traits, epilogue, layouts, f"{self.label} (product)"), blocks)

    def _add(self, plan: Plan, blocks: Mapping[str, Block]) -> None:
        for name, nbytes in plan.scratch.items():
            self.scratch[name] = max(nbytes, self.scratch.get(name, 0))
        for launch in plan.launches:
            names = (self._name(blocks[name]) if name in blocks else name for name in launch.arrays)
            self._launches.append(replace(launch, arrays=tuple(names)))

    def _name(self, block: Block) -> str:
        if block.array in self.scratch:
            return block.array
        return self.blocks.setdefault(block, f"block {len(self.blocks)}")


def share_out(traits: Traits, tasks: int, cost: int) -> tuple[tuple[int, int], int]:
    """Return the number of groups with their size, and the tasks of each work-item."""
    if not traits.is_cpu:
        return (ceil_div(tasks, traits.group_size), traits.group_size), 1
    groups, share = cpu_shares(traits, tasks, cost)
    return (groups, 1), share


@cached
def source_of(
    files: tuple[str, ...], dtype: DType, operands: Operands | None = None, **macros: int
) -> str:
    """Return the program in `files`, which may use matrix_entry.h."""
    source = Source()
    source.define(COMPLEX=record_of(dtype).is_complex, **macros)
    a, b, c = (variable(name, dtype) for name in "abc")
    source.function("product", apply(scalar_ops.MULTIPLY, a, b), 1, a, b)
    source.function("quotient", apply(scalar_ops.DIVIDE, a, b), 1, a, b)
    source.function("accumulated", apply(scalar_ops.ACCUMULATE, a, b, c), 1, a, b, c)
    if operands is not None:
        operands.declare(source)
    for name in ("matrix_entry.h", *files):
        source.add(templates.specialise(templates.read(name), dtype, 1))
        if name == "sums.h":
            shuffles, real = bool(macros["SHUFFLES"]), templates.type_words(dtype, 1)["PART"]
            declare_join(source, "join_sums", "Sums", "added(a, b)", shuffles=shuffles)
            declare_join(source, "join_reals", real, "a + b", shuffles=shuffles)
    return source.text()
