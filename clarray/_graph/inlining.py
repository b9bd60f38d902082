"""Deciding which results are stored, and which are computed inside the kernels that read them.

Nodes are placed from the last to the first, so each knows all its readers. A kernel runs where its
last node stood, and so reads the inputs of its earlier nodes late. `find_hazards` looks afterwards
for reads that came too late; the nodes that it blames are stored in the next attempt.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from clarray._graph import costs
from clarray._graph.kernel import (
    MOST_TERMS,
    Kernel,
    Leaf,
    Side,
    Term,
    are_rows_too_short,
    is_large,
)
from clarray._graph.operation import Recipe
from clarray._graph.sequence import Steps
from clarray._graph.statements import can_reinterpret
from clarray._graph.unplanned import roughly
from clarray._graph.views import View, cuts, find_split, through
from clarray._kernels.steps.steps import is_tied_to_lanes
from clarray._types.layout import Layout
from clarray._types.records import record_of

# A value that is read at several places is computed at each, if that takes no more extra terms.
_MOST_REPEATED_TERMS = 32
_MOST_PIECES = 27
# Splitting an axis must leave rows that fill vectors.
_LEAST_SPLIT_ROW = 32
# A reduction finishes its results one at a time, so they must be few beside its elements.
_LEAST_FINISHED_LINE = 16
_FACTORS: dict[str, Side] = {"a": "a", "b": "b"}


class _Tree(NamedTuple):
    """A node, with those that serve it alone."""

    terms: int
    leaves: int
    is_brief: bool
    # Whether an engine's `store` could compute it, and so store it at no cost.
    is_finish: bool = False
    # Whether that is so of it or of a node below it.
    follows_engine: bool = False


class _Read(NamedTuple):
    kernel: Kernel
    at: int
    leaf: Leaf


def place_nodes(steps: Steps, stored: Collection[int], drops_unread: bool) -> list[Kernel | int]:
    """Return the kernels in order, in which a node that cannot be fused is its number.

    The nodes `stored` get kernels of their own. So do results that nothing reads or holds, unless
    `drops_unread`.
    """
    return _Placing(steps, stored, drops_unread).run()


class _Placing:
    def __init__(self, steps: Steps, stored: Collection[int], drops_unread: bool) -> None:
        self._steps = steps
        self._stored = stored
        self._drops_unread = drops_unread
        self._trees = _measure_trees(steps)
        # The latest first; a kernel that is cut or grows is replaced.
        self._placed: dict[int, list[Kernel]] = {}
        self._readers: dict[int, set[int]] = defaultdict(set)
        # The loans that a later node with no recipe touches, and the later writes to each loan.
        self._pinned: set[int] = set()
        self._overwritten: dict[int, list[View]] = defaultdict(list)

    def run(self) -> list[Kernel | int]:
        steps = self._steps
        opaque = []
        for node in reversed(range(len(steps.operations))):
            recipe = steps.operations[node].recipe
            if recipe is None or _stays_alone(recipe):
                opaque.append(node)
                self._pinned.update(steps.loans[each] for each in steps.operands(node))
                for each in steps.operands(node):
                    self._settle(steps.loans[each], None)
            else:
                self._place(node, recipe)
        kernels: dict[int, Sequence[Kernel | int]] = {node: [node] for node in opaque}
        kernels.update(self._placed)
        return [each for time in sorted(kernels) for each in kernels[time]]

    def _place(self, node: int, recipe: Recipe) -> None:
        steps = self._steps
        views = steps.views(node)
        out = views.pop("out")
        loan = steps.loans[out.operand]
        if (
            node in self._stored
            or not self._is_temporary(out)
            or not self._inline(node, out, views)
        ):
            self._settle(loan, out)
            kernel = Kernel(node, out, [Term(node, {})])
            kernel.engine = node if recipe.engine else None
            self._define(kernel, 0, node, views, "result", ())
            self._keep([kernel])
        self._overwritten[loan].append(out)

    def _is_temporary(self, out: View) -> bool:
        """Tell whether only the kernels placed so far can see what is written to `out`."""
        steps, loan = self._steps, self._steps.loans[out.operand]
        if loan in self._pinned:
            return False
        if loan not in steps.live:
            return True
        for later in self._overwritten[loan][-4:]:
            if through(later, out, later):
                steps.tie(later, out)
                return True
        return False

    def _reads(self, out: View, kernels: list[Kernel]) -> list[_Read]:
        """Return the leaves that may read some of `out`."""
        steps, loan = self._steps, self._steps.loans[out.operand]
        return [
            _Read(kernel, at, leaf)
            for kernel in kernels
            for at, leaf in kernel.leaves()
            if steps.loans[leaf.view.operand] == loan and not steps.are_apart(out, leaf.view)
        ]

    def _kernels_reading(self, loan: int) -> list[Kernel]:
        return [kernel for time in sorted(self._readers[loan]) for kernel in self._placed[time]]

    def _settle(self, loan: int, out: View | None) -> None:
        """Have whatever reads some of a stored write, or of a whole loan, stay in memory."""
        steps = self._steps
        for kernel in self._kernels_reading(loan):
            for at, leaf in kernel.leaves():
                if steps.loans[leaf.view.operand] == loan and not leaf.is_settled:
                    is_settled = out is None or not steps.are_apart(out, leaf.view)
                    kernel.values[at] = leaf._replace(is_settled=is_settled)

    def _keep(self, kernels: list[Kernel]) -> None:
        """Put kernels in the place of those of their time."""
        times: dict[int, list[Kernel]] = defaultdict(list)
        for kernel in kernels:
            times[kernel.time].append(kernel)
            for _, leaf in kernel.leaves():
                self._readers[self._steps.loans[leaf.view.operand]].add(kernel.time)
        self._placed.update(times)

    def _inline(self, node: int, out: View, inputs: Mapping[str, View]) -> bool:
        """Compute a node in all the kernels that read it, if that can be done and pays."""
        recipe, loan = self._steps.recipe(node), self._steps.loans[out.operand]
        reads = self._reads(out, self._kernels_reading(loan))
        if not reads:
            return self._drops_unread
        for kernel, _, leaf in reads:
            is_alike = self._steps.recipe(kernel.time).traits == recipe.traits
            if leaf.is_settled or leaf.side == "engine" or not is_alike:
                return False
        times = dict.fromkeys(read.kernel.time for read in reads)
        kernels = [kernel.copy() for time in times for kernel in self._placed[time]]
        if recipe.engine is not None:
            reads = self._reads(out, kernels)
            done = len(reads) == 1 and self._finish_with(node, out, inputs, reads[0])
        else:
            kernels = self._cut(node, out, kernels)
            for kernel, at, _ in self._reads(out, kernels):
                _split_for(kernel, at, out, inputs.values())
            reads = self._reads(out, kernels)
            done = bool(reads) and self._is_worth_repeating(node, reads)
            done = done and all(self._load_from(node, out, inputs, read) for read in reads)
        if not done or not all(kernel.fits(self._steps) for kernel, _, _ in reads):
            return False
        self._keep(kernels)
        return True

    def _cut(self, node: int, out: View, kernels: list[Kernel]) -> list[Kernel]:
        """Cut kernels into pieces, whose leaves lie wholly within `out` or wholly outside it.

        That is how the parts of a `concat`, a `pad` or a `roll` are read where they are. Return no
        kernels if it fails.
        """
        traits = self._steps.recipe(node).traits
        spare = costs.launches_worth(
            traits, 2 * roughly(self._steps.recipe(kernels[0].time).out.span)
        )
        most = min(_MOST_PIECES, len({kernel.time for kernel in kernels}) + 1 + spare)
        done: list[Kernel] = []
        waiting = kernels[::-1]
        while waiting:
            kernel = waiting.pop()
            reads = (read.leaf.view for read in self._reads(out, [kernel]))
            astride = next((view for view in reads if not through(out, view, out)), None)
            if astride is None:
                done.append(kernel)
                continue
            boxes = None if kernel.engine is not None else cuts(out, astride)
            if not boxes or len(done) + len(waiting) + len(boxes) > most:
                return []
            waiting += map(kernel.piece, boxes)
        return done

    def _is_worth_repeating(self, node: int, reads: list[_Read]) -> bool:
        """Tell whether computing a node at every read costs less than storing it once."""
        recipe, tree = self._steps.recipe(node), self._trees[node]
        if any(read.leaf.side in _FACTORS for read in reads):
            return len(reads) == 1 and self._suits_product(node, reads[0])
        size, sizes = roughly(recipe.out.size), [roughly(x.leaf.view.layout.size) for x in reads]
        times = {read.kernel.time for read in reads}
        if sum(sizes) <= size + size // 4:
            return True
        if recipe.is_move:
            return True
        if not tree.is_brief or (tree.is_finish and len(times) > 1):
            return False
        if any(is_large(read.leaf.view.layout.size) for read in reads):
            is_broadcast = max(sizes) > size + size // 4
            loads_more = len(times) * tree.leaves > tree.leaves + 1 + len(times)
            if loads_more or (is_broadcast and not all(map(_is_steady, reads))):
                return False
        counts = [sum(read.kernel is each.kernel for read in reads) for each in reads]
        longest = max(len(read.kernel.nodes()) for read in reads)
        repeats = max(*counts, len(times))
        return (repeats - 1) * tree.terms <= _MOST_REPEATED_TERMS and longest + max(
            counts
        ) * tree.terms <= MOST_TERMS

    def _suits_product(self, node: int, read: _Read) -> bool:
        """Tell whether a node is best computed by a product, each time that it loads a factor."""
        kernel, tree, recipe = read.kernel, self._trees[node], self._steps.recipe(node)
        assert kernel.engine is not None
        assert recipe.load is not None
        if tree.follows_engine or any(record_of(x).is_complex for x in recipe.load.dtypes()):
            return False
        loads = self._steps.operations[kernel.engine].plan.loads[read.leaf.side]
        repeats = roughly(loads * read.leaf.view.layout.size // recipe.out.size) - 1
        terms = len(read.leaf.path) - read.leaf.path.index(kernel.engine)
        return repeats <= 0 or (recipe.load.is_plain() and repeats * terms <= _MOST_REPEATED_TERMS)

    def _load_from(self, node: int, out: View, inputs: Mapping[str, View], read: _Read) -> bool:
        """Turn a leaf into a term of `node`."""
        kernel, at, leaf = read
        recipe, layout = self._steps.recipe(node), leaf.view.layout
        views = {}
        for name, source in inputs.items():
            if (view := through(out, leaf.view, source)) is None:
                return False
            views[name] = view
        if recipe.is_move:
            views = {name: _as(view, layout) for name, view in views.items()}
        elif not self._retype(kernel, at, recipe.out):
            return False
        if _reads_worse(kernel, leaf, views.values()):
            return False
        self._steps.tie(out, leaf.view)
        self._define(kernel, at, node, views, leaf.side, leaf.path)
        # An engine takes its loops from an array.
        return leaf.side == "result" or any(each.side == leaf.side for _, each in kernel.leaves())

    def _finish_with(self, node: int, out: View, inputs: Mapping[str, View], read: _Read) -> bool:
        """Move a kernel into the `store` of the engine of `node`, whose result it reads."""
        kernel, at, leaf = read
        recipe, layout = self._steps.recipe(node), leaf.view.layout
        if recipe.store is None or kernel.engine is not None or kernel.is_piece:
            return False
        if recipe.load is None and record_of(recipe.out.dtype).is_complex:
            # An epilogue slows a complex product by more than a pass over its result takes.
            return False
        if layout.size != out.layout.size or not through(out, leaf.view, out):
            return False
        if recipe.fold is not None and is_large(layout.size):
            elements = next(iter(recipe.inputs.values())).size
            if roughly(elements) < _LEAST_FINISHED_LINE * roughly(layout.size):
                return False
        if recipe.fold is not None and are_rows_too_short(self._steps, node, kernel.nodes()):
            return False
        if not self._retype(kernel, at, recipe.out):
            return False
        moved = {place: through(leaf.view, out, each.view) for place, each in kernel.leaves()}
        if (target := through(leaf.view, out, kernel.out)) is None:
            return False
        kernel.out = target
        for place, each in kernel.leaves():
            view = moved[place]
            if view is None or any(_crosses(x.layout, out.layout) for x in (view, target)):
                return False
            kernel.values[place] = each._replace(view=view)
        self._steps.tie(out, leaf.view)
        kernel.engine = node
        self._define(kernel, at, node, inputs, "result", leaf.path)
        return True

    def _retype(self, kernel: Kernel, at: int, written: Layout) -> bool:
        """Tell whether the leaf `at` can be had from a value of the dtype of `written`.

        A kernel that only moves the leaf's bits takes that dtype.
        """
        leaf = kernel.values[at]
        assert isinstance(leaf, Leaf)
        if all(self._steps.recipe(node).is_move for node in kernel.nodes()):
            kernel.out = _as(kernel.out, written)
            return True
        return can_reinterpret(written.dtype, leaf.view.layout.dtype)

    def _define(
        self,
        kernel: Kernel,
        at: int,
        node: int,
        views: Mapping[str, View],
        side: Side,
        path: tuple[int, ...],
    ) -> None:
        """Make the value `at` a term of `node`, whose arrays are `views`."""
        recipe = self._steps.recipe(node)
        kernel.values[at] = Term(node, {})
        arguments = {}
        for name, view in views.items():
            own = side
            if recipe.engine is not None and name in recipe.inputs:
                own = "engine" if recipe.load is None else "load"
                own = _FACTORS[name] if name in self._steps.operations[node].plan.loads else own
            arguments[name] = self._leaf(kernel, Leaf(view, own, (*path, node)))
        kernel.values[at] = Term(node, arguments)

    def _leaf(self, kernel: Kernel, new: Leaf) -> int:
        """Return the place of a leaf, which is that of an equal one if the kernel has one."""
        steps, view = self._steps, new.view
        for at, old in kernel.leaves():
            if (
                steps.loans[old.view.operand] == steps.loans[view.operand]
                and old.side == new.side != "engine"
                and not old.is_settled
                and old.view.layout.dtype == view.layout.dtype
                and old.path[-1] >= new.path[-1]
                and self._is_unchanged(old, new.path[-1])
                and steps.are_same(old.view, view)
            ):
                kernel.values[at] = new
                return at
        kernel.values.append(new)
        return len(kernel.values) - 1

    def _is_unchanged(self, leaf: Leaf, node: int) -> bool:
        """Tell whether a leaf is what it was before `node`, which is being placed."""
        steps = self._steps
        out = steps.views(node)["out"]
        is_elsewhere = steps.loans[out.operand] != steps.loans[leaf.view.operand]
        return leaf.path[-1] == node or is_elsewhere or steps.are_apart(out, leaf.view)


def _stays_alone(recipe: Recipe) -> bool:
    if any(hook.steps for hook in (recipe.load, recipe.store) if hook is not None):
        # It has been fused already, as a part of a composed operation.
        return True
    return recipe.out.may_repeat or is_tied_to_lanes(recipe.traits, recipe.load, recipe.store)


def _split_for(kernel: Kernel, at: int, written: View, sources: Iterable[View]) -> None:
    """Split a large kernel's axes, so that strides can walk the `sources` of its leaf `at`.

    That is how a `repeat`, or any copy that was then reshaped, is read where it came from.
    """
    if kernel.engine is not None or not is_large(kernel.out.layout.size):
        return
    for source in sources:
        while not through(written, read := dict(kernel.leaves())[at].view, source):
            split = find_split(written.layout, read.layout, source.layout)
            if split is None:
                return
            if split[0] == _inner_axis(kernel.out.layout) and split[1] < _LEAST_SPLIT_ROW:
                return
            kernel.split(*split)


def _as(view: View, like: Layout) -> View:
    return view._replace(layout=view.layout._replace(dtype=like.dtype))


def _inner_axis(layout: Layout) -> int | None:
    """Return the axis along which the elements lie closest."""
    moving = [axis for axis, size in enumerate(layout.shape) if size > 1 and layout.strides[axis]]
    return min(moving, key=lambda axis: abs(layout.strides[axis]), default=None)


def _crosses(layout: Layout, walked: Layout) -> bool:
    """Tell whether a large array is walked against its grain, if `walked` goes with its own."""
    axis, own = _inner_axis(walked), _inner_axis(layout)
    if axis is None or own is None or not is_large(walked.size):
        return False
    return own != axis and layout.strides[axis] != 0


def _walked(kernel: Kernel, leaf: Leaf) -> Layout:
    """Return the array whose order a kernel follows, where it reads `leaf`."""
    if leaf.side == "result":
        return kernel.out.layout
    loaded = (each.view.layout for _, each in kernel.leaves() if each.side == leaf.side)
    return max(loaded, key=lambda layout: roughly(layout.span))


def _is_steady(read: _Read) -> bool:
    """Tell whether a leaf stays put along the kernel's innermost loop."""
    axis = _inner_axis(_walked(read.kernel, read.leaf))
    return axis is not None and not read.leaf.view.layout.strides[axis]


def _reads_worse(kernel: Kernel, leaf: Leaf, views: Collection[View]) -> bool:
    """Tell whether `views` would be slower to read than the leaf that is computed from them."""
    walked, layout = _walked(kernel, leaf), leaf.view.layout
    if kernel.engine is None and len(kernel.leaves()) == 1 == len(views):
        # The transposing kernel takes it.
        return False
    axis = _inner_axis(walked)
    if axis is not None and is_large(walked.size) and layout.span < walked.span // 2:
        # It is read again and again, so being dense repays its store.
        return any(abs(view.layout.strides[axis]) > 1 for view in views)
    return sum(_crosses(view.layout, walked) for view in views) > _crosses(layout, walked)


def _measure_trees(steps: Steps) -> list[_Tree]:
    """Guess, for each node, what would be computed again with it."""
    uses: dict[int, int] = defaultdict(int)
    for loan in steps.loans:
        uses[loan] += 1
    trees: list[_Tree] = []
    latest: dict[int, _Tree] = {}
    # The sizes of the results of engines that have one reader.
    totals: dict[int, int] = {}
    for node, operation in enumerate(steps.operations):
        recipe, tree = operation.recipe, _Tree(1, 1, False)
        if recipe is not None and recipe.engine is None and recipe.load is not None:
            *inputs, out = (steps.loans[each] for each in steps.operands(node))
            below = [latest.get(loan, _Tree(0, 1, True)) for loan in inputs]
            is_brief = recipe.load.is_brief() and all(each.is_brief for each in below)
            terms = 1 + sum(each.terms for each in below)
            is_finish = any(totals[loan] == recipe.out.size for loan in inputs if loan in totals)
            follows = is_finish or any(each.follows_engine for each in below)
            tree = _Tree(terms, sum(each.leaves for each in below), is_brief, is_finish, follows)
            if uses[out] == 2 and out not in steps.live:
                latest[out] = tree
        elif recipe is not None and recipe.store is not None and not operation.is_small:
            out = steps.loans[steps.views(node)["out"].operand]
            if uses[out] == 2 and out not in steps.live:
                totals[out] = recipe.out.size
        trees.append(tree)
    return trees


def find_hazards(steps: Steps, kernels: list[Kernel | int]) -> set[int]:
    """Return nodes to store, if a kernel would read memory after something else has taken it."""
    # For each block, who writes it: when, which kernel, and which part, if that is known.
    writes: dict[int, list[tuple[int, Kernel | None, View | None]]] = defaultdict(list)
    blamed = set()
    for kernel in kernels:
        if isinstance(kernel, int):
            for each in steps.operands(kernel):
                writes[steps.blocks[each]].append((kernel, None, None))
            continue
        writes[steps.blocks[kernel.out.operand]].append((kernel.time, kernel, kernel.out))
        for each in steps.scratch(kernel.engine) if kernel.engine is not None else ():
            taken = writes[steps.blocks[each]]
            if taken and taken[-1][0] > kernel.engine:  # type: ignore[operator]
                blamed.add(kernel.engine)
            taken.append((kernel.time, None, None))
        for _, leaf in kernel.leaves():
            for time, writer, view in reversed(writes[steps.blocks[leaf.view.operand]]):
                if time < leaf.path[-1] or (time == leaf.path[-1] and not kernel.is_piece):
                    break
                in_step = writer is kernel and view is not None and leaf.side in ("load", "result")
                if view is None or not (
                    (in_step and steps.are_same(view, leaf.view))
                    or steps.are_apart(view, leaf.view)
                ):
                    earlier = [node for node in leaf.path if node < time]
                    blamed.update(earlier[:1] or [n for n in kernel.nodes() if n != kernel.time])
    return blamed  # type: ignore[return-value]
