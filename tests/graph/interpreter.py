"""Checking the fuser on the host, with no builds, so that thousands of programs can be tried.

Nodes are run on memory in which each value is a hash of how it was computed. Fused nodes must leave
the same hashes in all memory that is still held, and none may read what it writes elsewhere.
"""

import zlib
from operator import call

import numpy as np

from clarray._graph import rows
from clarray._graph.fusing import Fuser
from clarray._graph.launching import Launcher
from clarray._graph.operation import TOTALS


def _mix(*values):
    mixed = np.zeros((), "uint64")
    for value in values:
        number = zlib.crc32(value) if isinstance(value, bytes) else value
        mixed = np.multiply(mixed ^ np.asarray(number, "uint64"), 0x9E3779B97F4A7C15)
        mixed = mixed ^ (mixed >> 29)
    return mixed


def _numbers(shape):
    return np.arange(np.prod(shape, dtype=int), dtype="uint64").reshape(shape)


def _digest(*arrays):
    return _mix(*(_mix(_numbers(x.shape), x).sum() for x in arrays))


def _evaluate(expression, known):
    for name, step in expression.steps:
        known[name] = _evaluate(step, known)
    if expression.name:
        return known[expression.name]
    operands = [_evaluate(each, known) for each in expression.operands]
    if not operands:
        return _mix(repr(expression.value).encode())
    if expression.op is None or expression.op.name.endswith(("rounded", "_as")):
        return operands[0]
    return _mix(expression.op.name.encode(), *operands)


class _Machine:
    """Memory with a hash for each byte. An element's value is the sum of those of its bytes."""

    def __init__(self, rows_of):
        self._rows_of = rows_of
        self.memory = {}
        # Which bytes were last written through a loan that nothing holds.
        self.is_dead = {}

    def block(self, block):
        if block not in self.memory:
            self.memory[block] = _mix(id(block), _numbers(block.size))
            self.is_dead[block] = np.zeros(block.size, bool)
        return self.memory[block]

    def run(self, node, is_live, is_fused):
        operation, loans, offsets, scalars = node
        known = {n: _mix(x.tobytes()) for n, x in zip(operation.scalars, scalars, strict=True)}
        for loan in loans[len(operation.arrays) :]:
            self.block(loan.block)[:] = 1
            self.is_dead[loan.block][:] = True
        places = {}
        for name, layout, loan, offset in zip(
            operation.arrays, operation.layouts, loans, offsets, strict=False
        ):
            size, steps = layout.dtype.itemsize, np.indices(layout.shape, sparse=True)
            first = offset + sum(map(np.multiply, steps, layout.strides))
            at = np.asarray(first)[..., None] * size + np.arange(size)
            assert at.min(initial=0) >= 0
            places[name] = loan, at
            known[name] = self.block(loan.block)[at].sum(-1)
        results = self._results(operation, known)
        for name, value in results.items():
            loan, at = places[name]
            for other, (its_loan, its) in places.items():
                if is_fused and other != name and its_loan.block is loan.block:
                    recipe = operation.recipe
                    is_factor = recipe and recipe.load is None and other in recipe.inputs
                    in_step = np.array_equal(at, its) and not is_factor and other not in results
                    assert in_step or not np.isin(at, its).any(), f"{operation.label} has a race"
            self.block(loan.block)[at] = 0
            self.memory[loan.block][at[..., 0]] = value
            self.is_dead[loan.block][at] = not is_live(loan)

    def _results(self, operation, known):
        recipe = operation.recipe
        if recipe is None and id(operation.plan) in self._rows_of:
            _, statements, outputs, line = self._rows_of[id(operation.plan)]
            for name, value, fold in statements:
                known[name] = _evaluate(value, known)
                if fold:
                    whole = np.broadcast_to(known[name], operation.layouts[0].shape)
                    known[name] = _mix(whole).sum(line, keepdims=True)
            return {name: known[value] for name, (_, value) in outputs.items()}
        if recipe is None:
            # All that the programs use of these write `out` alone.
            whole = _digest(*(known[name] for name in operation.arrays if name != "out"))
            written = {"out": known["out"].shape} if "out" in known else {}
            return {name: _mix(whole, _numbers(shape)) for name, shape in written.items()}
        if recipe.engine is None:
            return {"out": _evaluate(recipe.load, known)}
        if recipe.load is None:
            total = _mix(_digest(known["a"], known["b"]), _numbers(recipe.out.shape))
        else:
            shape = next(iter(recipe.inputs.values())).shape
            loaded = np.broadcast_to(_evaluate(recipe.load, known), shape)
            if recipe.fold is None:
                total = _mix(_digest(loaded), _numbers(shape))
            else:
                total = _mix(loaded).sum(recipe.axes, keepdims=True)
        known.update(dict.fromkeys(TOTALS, total))
        return {"out": total if recipe.store is None else _evaluate(recipe.store, known)}


def check_fusion_on_the_host(patch):
    """Check whatever is fused, and launch nothing."""
    fuse, plan_rows = Fuser.fuse, rows.plan_rows
    rows_of, failed = {}, []

    def noting_rows(traits, statements, inputs, outputs, line, *rest):
        plan = plan_rows(traits, statements, inputs, outputs, line, *rest)
        rows_of[id(plan)] = plan, statements, outputs, line
        return plan

    def checked(self, nodes, is_forced, is_live=call):
        fused = fuse(self, nodes, is_forced, is_live)
        if failed:
            # The window tries again at its next flush.
            return []
        failed.append(nodes)
        before, after = _Machine(rows_of), _Machine(rows_of)
        recorded = {node[0] for node in nodes}
        for machine, sequence in ((before, nodes), (after, fused)):
            for node in sequence:
                machine.run(node, is_live, node[0] not in recorded)
        for block in {loan.block for node in nodes for loan in node[1] if is_live(loan)}:
            agrees = before.block(block) == after.block(block)
            assert (agrees | before.is_dead[block]).all(), [node[0].label for node in fused]
        failed.clear()
        return []

    patch.setattr(rows, "plan_rows", noting_rows)
    patch.setattr(Fuser, "fuse", checked)
    patch.setattr(Fuser, "_is_paid_for", lambda *_: True)
    patch.setattr(Launcher, "commands", lambda *_: [])
    patch.setattr("clarray._graph.window.commands_of", lambda *_: [])
