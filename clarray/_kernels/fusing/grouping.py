"""Deciding which steps of a trace share a kernel.

Steps are placed from the last to the first, so each knows all its readers. A step joins the kernel
of its first reader if it can; its result is stored only if another kernel or the caller needs it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from clarray._kernels.fusing.recipes import Recipe
from clarray._kernels.reduce.order import longest_row
from clarray._kernels.rows.rows import MOST_FOLDS
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, memory_order, round_up

# Longer chains are cut, which bounds the time of a build and the values that a kernel holds.
_MOST_STEPS = 64
# Every device takes 1024 bytes of arguments. The rest of them are for a kernel's own parameters
# and for the partial results of a reduction.
_ARGUMENT_BYTES = 768


class Step(NamedTuple):
    """A recorded plan, less the values that it runs on."""

    # Only if the step is the first to touch its target, and fills it.
    recipe: Recipe | None
    # The name, buffer and offset of each array. Buffers that the trace cannot write are negative,
    # and have a number for each offset.
    arrays: tuple[tuple[str, int, int], ...]


class Place(NamedTuple):
    """An array as a kernel walks it: each of the kernel's axes that it moves on, and its stride."""

    buffer: int
    offset: int
    dtype: DType
    strides: frozenset[tuple[int, int]]
    alignment: int

    def layout(self, shape: Sequence[int]) -> Layout:
        """Return the layout, broadcast to the kernel's `shape`."""
        strides = dict(self.strides)
        steps = tuple(strides.get(axis, 0) for axis in range(len(shape)))
        return Layout(tuple(shape), steps, self.dtype, self.alignment)


class Member(NamedTuple):
    """A step in the axes of its kernel."""

    number: int
    recipe: Recipe
    inputs: Mapping[str, Place]
    out: Place
    folded: tuple[int, ...]
    stored: bool


class Group(NamedTuple):
    """The steps of one kernel, in order. A step that has no recipe is a group with no members."""

    last: int
    members: tuple[Member, ...] = ()
    # The axes that are longer than 1.
    shape: tuple[int, ...] = ()
    # The axis of the rows, if there are values that a whole row shares.
    line: int | None = None
    # Whether the last member is a reduction that only the reduction engine can do.
    reduces: bool = False


def group_steps(steps: Sequence[Step], live: Collection[int]) -> list[Group]:
    """Return the kernels, in order, that leave the right values in the buffers `live`."""
    # The last to run comes first, so a higher index runs sooner.
    groups: list[Group] = []
    users: dict[int, set[int]] = {}
    overwritten: dict[int, int] = {}
    for number in reversed(range(len(steps))):
        step = steps[number]
        buffers = [buffer for _, buffer, _ in step.arrays if buffer >= 0]
        chosen = len(groups)
        if step.recipe is None:
            groups.append(Group(number))
            overwritten.update(dict.fromkeys(buffers, chosen))
        else:
            target = next(buffer for name, buffer, _ in step.arrays if name == step.recipe.target)
            readers = users.get(target, set())
            if not readers and target not in live:
                continue
            limit = max([0, *readers, *(overwritten.get(buffer, 0) for buffer in buffers)])
            for index in (limit, chosen - 1) if groups else ():
                stored = target in live or readers != {index}
                if joined := _join(groups[index], number, step, stored):
                    chosen, groups[index] = index, joined
                    break
            else:
                groups.append(_start(number, step))
        for buffer in buffers:
            users.setdefault(buffer, set()).add(chosen)
    return groups[::-1]


def _long_axes(shape: Sequence[int]) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size > 1]


def _member(number: int, step: Step, axes: Mapping[int, int], stored: bool) -> Member:
    """Move a step to a kernel's axes, given where each of its own long axes goes."""
    recipe = step.recipe
    assert recipe is not None
    where = {name: (buffer, offset) for name, buffer, offset in step.arrays}

    def place(operand: str, layout: Layout) -> Place:
        moving = (axis for axis in _long_axes(layout.shape) if layout.strides[axis])
        strides = frozenset((axes[axis], layout.strides[axis]) for axis in moving)
        return Place(*where[operand], layout.dtype, strides, layout.alignment)

    inputs = {name: place(recipe.operands[name], each) for name, each in recipe.inputs.items()}
    folded = tuple(axes[axis] for axis in recipe.axes if axis in axes)
    return Member(number, recipe, inputs, place(recipe.target, recipe.out), folded, stored)


def _start(number: int, step: Step) -> Group:
    recipe = step.recipe
    assert recipe is not None
    axes = _long_axes(recipe.shape)
    member = _member(number, step, {axis: index for index, axis in enumerate(axes)}, stored=True)
    group = Group(number, (member,), tuple(recipe.shape[axis] for axis in axes))
    if recipe.fold is None:
        return group
    if _folds_rows(recipe):
        return group._replace(line=member.folded[0])
    return group._replace(reduces=True)


def _folds_rows(recipe: Recipe) -> bool:
    """Tell whether a reduction runs along memory, over lines that a kernel can hold."""
    folded = [axis for axis in _long_axes(recipe.shape) if axis in recipe.axes]
    if recipe.fold is None or recipe.fold.op is None or len(folded) != 1:
        return False
    fits = recipe.shape[folded[0]] <= longest_row(recipe.traits)
    return fits and all(_is_innermost(each, folded[0]) for each in recipe.inputs.values())


def _is_innermost(layout: Layout, axis: int) -> bool:
    moving = [each for each in memory_order(layout) if layout.shape[each] > 1]
    return not layout.strides[axis] or moving[-1] == axis


def _join(group: Group, number: int, step: Step, stored: bool) -> Group | None:
    """Return `group` with `step` as its first member, if one kernel can do both."""
    recipe = step.recipe
    assert recipe is not None
    if not group.members or group.members[0].recipe.traits is not recipe.traits:
        return None
    if group.reduces and (stored or recipe.fold):
        return None
    axes = _match_axes(group, step)
    if axes is None:
        return None
    shape, line = group.shape, group.line
    spare = [axis for axis in range(len(shape)) if axis not in axes.values()]
    if recipe.fold:
        if not _folds_rows(recipe):
            return None
        (folded,) = (axis for axis in _long_axes(recipe.shape) if axis not in axes)
        if not spare and line is None:
            # So far the kernel only works on the totals.
            line, shape = len(shape), (*shape, recipe.shape[folded])
        elif (
            len(spare) == 1 and shape[spare[0]] == recipe.shape[folded] and _is_line(group, *spare)
        ):
            line = spare[0]
        else:
            return None
        axes[folded] = line
    elif stored and spare:
        if len(spare) > 1 or not _is_line(group, *spare):
            return None
        line = spare[0]
    members = (_member(number, step, axes, stored), *group.members)
    joined = group._replace(members=members, shape=shape, line=line)
    return joined if _fits(joined) else None


def _is_line(group: Group, axis: int) -> bool:
    """Tell whether the rows of `group` run along `axis`, or could."""
    if group.line is not None:
        return axis == group.line
    last = group.members[-1]
    fits = group.shape[axis] <= longest_row(last.recipe.traits)
    return fits and _is_innermost(last.out.layout(group.shape), axis)


def _match_axes(group: Group, step: Step) -> dict[int, int] | None:
    """Return the kernel's axis for each long axis of the step's result.

    The kernel must read that result whole and in one way only, or not at all.
    """
    recipe = step.recipe
    assert recipe is not None
    out, own = recipe.out, _long_axes(recipe.out.shape)
    target = next(buffer for name, buffer, _ in step.arrays if name == recipe.target)
    reads = {place for place in _inputs(group) if place.buffer == target}
    if not reads:
        every = _long_axes(recipe.shape)
        if tuple(recipe.shape[axis] for axis in every) != group.shape:
            return None
        axes = {axis: index for index, axis in enumerate(every) if axis in own}
        first = group.members[-1].out.layout(group.shape)
        return axes if recipe.fold or _same_order(out.select(own), first) else None
    read = reads.pop()
    if reads or read.offset or not (read.dtype == out.dtype or is_plain(read.dtype, out.dtype)):
        return None
    walked = {(group.shape[axis], stride): axis for axis, stride in read.strides}
    written = {(out.shape[axis], out.strides[axis]): axis for axis in own}
    if walked.keys() != written.keys() or len(read.strides) != len(own):
        return None
    return {axis: walked[move] for move, axis in written.items()}


def _same_order(a: Layout, b: Layout) -> bool:
    return memory_order(a) == memory_order(b)


def is_plain(a: DType, b: DType) -> bool:
    """Tell whether kernels hold both dtypes just as they are stored, in as many bits."""
    return a.itemsize == b.itemsize and all(x.kind in "iu" or x.char in "fd" for x in (a, b))


def _inputs(group: Group) -> Iterator[Place]:
    for member in group.members:
        yield from member.inputs.values()


def _fits(group: Group) -> bool:
    members = group.members
    made = {member.out.buffer for member in members}
    loaded = {place for place in _inputs(group) if place.buffer not in made}
    arrays = len(loaded) + sum(member.stored for member in members)
    # Each array has a pointer, an offset and strides; the shape takes as much as one more.
    size = (arrays + 1) * (16 + 8 * round_up(len(group.shape) + group.reduces or 1, 4))
    for member in members:
        recipe = member.recipe
        scalars = recipe.load.variables() | (recipe.finish.variables() if recipe.finish else {})
        size += sum(max(8, scalars[x].itemsize) for x in recipe.operands if x not in recipe.inputs)
    folds = sum(member.recipe.fold is not None for member in members)
    within = size <= _ARGUMENT_BYTES and len(members) <= _MOST_STEPS and folds <= MOST_FOLDS
    # The reduction engine takes its loops from an array.
    return within and bool(loaded or not folds)
