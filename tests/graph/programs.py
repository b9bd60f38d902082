"""Random programs, as source that runs on NumPy's arrays and on ours.

A program is a function `turn(i, a, b, c)` of three square arrays, which it may write to. Some of
its views move with `i`. Floats start within the unit circle and stay there, so errors stay small.
"""

import math
import random
import types
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

import clarray as xp

# By how much the arrays are wider than the views of them, and the values of `i`.
MARGIN = 8
TURNS = (0, 4, 1, 4, 8, 2)
QUANTUM = 2**-7


class Program(NamedTuple):
    """The source of `turn`, and its arrays."""

    source: str
    side: int
    dtype: str

    def __repr__(self):
        return f"Program('''\n{self.source}''', {self.side}, {self.dtype!r})"

    def function(self, module):
        """Return `turn` for `xp` or `np`."""
        names = {"xp": module, "elsewhere": _elsewhere, **vars(_OURS if module is xp else _NUMPYS)}
        exec(self.source, names)
        return names["turn"]

    def arrays(self, module):
        """Return fresh arguments."""
        rng, shape = np.random.default_rng(0), (3, self.side, self.side)
        values = rng.integers(-99, 99, shape)
        if np.dtype(self.dtype).kind in "fc":
            values = rng.uniform(-0.7, 0.7, shape)
        if np.dtype(self.dtype).kind == "c":
            values = values + 1j * rng.uniform(-0.7, 0.7, shape)
        return [module.asarray(each.astype(self.dtype)) for each in values]


def _elsewhere(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


def _numpy_conv(x, w):
    padded = np.pad(x, ((1, 1), (0, 0)))
    return sum(padded[tap : tap + len(x)] @ w[tap] for tap in range(3))


_OURS = types.SimpleNamespace(
    softmax=lambda x, axis: xp.softmax(x, axis=axis),
    conv=lambda x, w: xp.conv1d(x[None], w, padding=1)[0],
    coded=lambda x: (-x.astype(xp.qasymm8(QUANTUM, 128))).astype(x.dtype),
)
_NUMPYS = types.SimpleNamespace(
    softmax=lambda x, axis: np.exp(x) / np.exp(x).sum(axis, keepdims=True),
    conv=_numpy_conv,
    coded=lambda x: -x,
)


def write_program(seed, size, dtype, statements, *, reads=True):
    """Return a program on views of about `size` by `size`. Unless `reads`, it can be compiled."""
    writer = _Writer(random.Random(seed), size, dtype, reads)
    for _ in range(statements):
        writer.statement()
    kept = [name for name in writer.shapes if name not in "abc" and writer.chance(0.4)]
    lines = [*writer.lines, f"return [{', '.join(kept)}]"]
    body = "".join(f"    {line}\n" for line in lines)
    return Program(f"def turn(i, a, b, c):\n{body}", size + MARGIN, dtype)


class _Writer:
    def __init__(self, rng, size, dtype, reads):
        self.rng, self.size, self.dtype, self.reads = rng, size, dtype, reads
        self.kind = np.dtype(dtype).kind
        self.is_exact = self.kind in "iu"
        self.lines = []
        self.shapes = dict.fromkeys("abc", (size + MARGIN,) * 2)

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def length(self):
        return self.pick(*(self.size,) * 6, self.size - 1, self.size - 2, self.size // 2, 1)

    def shape(self):
        return self.length(), self.length()

    def statement(self):
        temporaries = [name for name in self.shapes if name not in "abc"]
        kind = self.pick(*"nnnnnaaauuuodeevxrt")
        shape = self.shape()
        if kind == "n":
            name = self.pick(*"pqrs")
            self.lines.append(f"{name} = {self.computed(shape, 2)}")
            self.shapes[name] = shape
        elif kind == "a":
            self.lines.append(f"{self.view(shape)}[...] = {self.operand(shape, 2)}")
        elif kind == "u":
            self.lines += [f"w = {self.view(shape)}", f"w -= {self.operand(shape, 1)}"]
            self.lines += [] if self.is_exact else ["w *= 0.5"]
            self.lines.append("del w")
        elif kind == "o":
            operands = f"{self.value(shape, 1)}, {self.operand(shape, 1)}"
            self.lines.append(f"xp.multiply({operands}, out={self.view(shape)})")
        elif kind == "d" and temporaries:
            name = self.pick(*temporaries)
            self.lines.append(f"del {name}")
            del self.shapes[name]
        elif kind == "e":
            value = self.pick(self.scalar(), f"{self.element()} * {self.element()}")
            self.lines.append(f"{self.element()} = {value}")
        elif kind == "v":
            name, source = self.pick(*"pqrs"), self.view(shape)
            self.lines.append(f"{name} = {source}")
            self.shapes[name] = shape
        elif kind == "x":
            wrong = f"{self.computed((3, 3), 1)} + {self.view((2, 2))}"
            self.lines += ["try:", f"    {wrong}", "except ValueError:", "    pass"]
        elif kind == "r" and self.reads:
            self.lines.append(f"{self.element()} = {self.element()}.item()")
        elif kind == "t" and self.reads:
            target, value = self.view(shape), self.computed(shape, 1)
            self.lines.append(f"elsewhere({target}.__setitem__, ..., {value})")

    def scalar(self):
        return self.pick("3", "7") if self.is_exact else self.pick("0.3", "-0.9")

    def element(self):
        name = self.pick(*self.shapes)
        return f"{name}[{', '.join(self.start(side - 1) for side in self.shapes[name])}]"

    def start(self, spare):
        """Return an index from 0 to `spare`."""
        if spare >= max(TURNS) and self.chance(0.25):
            return self.pick("i", "i", f"{spare} - i")
        return str(self.pick(0, 0, min(1, spare), spare, self.rng.randint(0, spare)))

    def view(self, shape):
        """Return a view that can be written to."""
        if self.chance(0.06):
            count = math.prod(shape)
            start = self.start((self.size + MARGIN) ** 2 - count)
            return f"{self.pick(*'abc')}.reshape(-1)[{start}:][:{count}].reshape{shape}"
        turned = self.chance(0.15)
        wanted = shape[::-1] if turned else shape
        fitting = [x for x, own in self.shapes.items() if np.all(np.array(own) >= wanted)]
        name = self.pick(*fitting, *(each for each in fitting * 3 if each not in "abc"))
        key = []
        for side, length in zip(self.shapes[name], wanted, strict=True):
            step = 2 if 2 * length <= side and self.chance(0.3) else 1
            start = self.start(side - length * step)
            key.append(f"{start}:{start} + {length * step}:{step}")
        flipped = self.pick(*[""] * 12, "[::-1]", "[:, ::-1]")
        return f"{name}[{', '.join(key)}]{flipped}{'.T' * turned}"

    def operand(self, shape, depth):
        """Return something that broadcasts to `shape`."""
        if self.chance(0.1):
            return self.pick(self.scalar(), self.element())
        smaller = self.pick(*[shape] * 5, (1, shape[1]), (shape[0], 1))
        return self.value(smaller, depth)

    def value(self, shape, depth):
        return self.view(shape) if depth <= 0 or self.chance(0.3) else self.computed(shape, depth)

    def computed(self, shape, depth):
        """Return a new array."""
        ways = [*[self.arithmetic] * 7, self.row_pattern, self.row_pattern, self.rearranged]
        ways += [self.rearranged, self.product, self.converted, self.opaque, self.other_ranks]
        ways += [self.layer] * (self.kind == "f") + [self.reduction] * 8 * (1 in shape)
        return self.pick(*ways)(shape, depth - 1)

    def halved(self, source):
        return f"({source})" if self.is_exact else f"(({source}) * 0.5)"

    def arithmetic(self, shape, depth):
        x, y = self.value(shape, depth), self.operand(shape, depth)
        ways = [self.halved(f"{x} + {y}"), self.halved(f"{y} - {x}"), f"({x} * {y})", f"(-{x})"]
        ways += [f"xp.maximum({x}, {y})"] * (self.kind != "c")
        ways += [f"xp.where({x} > {y}, {self.view(shape)}, 5)"] * self.is_exact
        ways += [f"xp.{self.pick('tanh', 'sin')}({x})"] * (self.kind == "f")
        return self.pick(*ways)

    def folded(self, source, axis):
        name = self.pick("mean", "mean", "max" if self.kind == "f" else "mean")
        if self.is_exact:
            name = self.pick("sum", "sum", "max", "argmax")
        return f"{source}.{name}({axis}, keepdims=True)" + self.restored()

    def restored(self):
        return f".astype('{self.dtype}')" if self.is_exact else ""

    def reduction(self, shape, depth):
        whole = tuple(self.size if side == 1 else side for side in shape)
        return self.folded(self.value(whole, depth), None if shape == (1, 1) else shape.index(1))

    def row_pattern(self, shape, depth):
        total = self.folded("x", self.pick(1, 1, 1, 0, None))
        return f"(lambda x: {self.halved(f'x - {total}')})({self.value(shape, depth)})"

    def rearranged(self, shape, depth):
        rows, columns = shape
        axis, way = self.pick(0, 1), self.pick(*"ccpprrsbtfkee")
        if way == "c" and shape[axis] > 1:
            cut = self.rng.randint(1, shape[axis] - 1)
            parts = [(n, columns) if axis == 0 else (rows, n) for n in (cut, shape[axis] - cut)]
            return f"xp.concat([{', '.join(self.value(x, depth) for x in parts)}], axis={axis})"
        if way == "p" and min(shape) > 2:
            mode = self.pick("constant", "constant", "edge", "wrap")
            return f"xp.pad({self.value((rows - 2, columns - 2), depth)}, 1, mode={mode!r})"
        if way == "r":
            return (
                f"xp.roll({self.value(shape, depth)}, {self.pick(1, -2)}, {self.pick(0, 1, None)})"
            )
        if way == "e" and rows % 2 == columns % 2 == 0:
            x = self.value((rows // 2, columns // 2), depth)
            return self.pick(
                f"xp.repeat(xp.repeat({x}, 2, {axis}), 2, {1 - axis})", f"xp.tile({x}, (2, 2))"
            )
        if way == "s":
            return f"{self.value((columns, rows), depth)}.reshape{shape}.copy()"
        if way == "b":
            return f"xp.broadcast_to({self.value((1, columns), depth)}, {shape}).copy()"
        if way == "f":
            return f"xp.full({shape}, {self.scalar()}, dtype='{self.dtype}')"
        return f"{self.value(shape[::-1], depth)}.T.copy()"

    def product(self, shape, depth):
        inner = self.length()
        made = f"({self.value((shape[0], inner), depth)} @ {self.value((inner, shape[1]), depth)})"
        return made if self.is_exact else f"({made} * {1 / inner})"

    def converted(self, shape, depth):
        x = self.value(shape, depth)
        if self.kind == "c":
            return self.pick(f"xp.conj(-{x})", f"{x}.imag.astype('{self.dtype}')")
        bits = f"u{np.dtype(self.dtype).itemsize}"
        ways = [f"({x}.view('{bits}') ^ 1).view('{self.dtype}')"]
        if self.is_exact:
            ways += [f"({x} > 0){self.restored()}", f"{x}.astype('int16'){self.restored()}"]
            ways += [f"({x}.copy().view('uint8') + 1).view('{self.dtype}')"]
        else:
            ways += [f"coded({x})", f"{x}.astype('float16').astype('{self.dtype}')"]
        return self.pick(*ways)

    def opaque(self, shape, depth):
        x = self.value(shape, depth)
        if self.chance(0.4):
            return f"{x}[[*range({shape[0]})][::-1]]"
        return f"(xp.cumsum({x}, 1){self.restored() or f' * {1 / shape[1]}'})"

    def other_ranks(self, shape, depth):
        x, y = self.value(shape, depth), self.value(shape, depth)
        small = "" if self.is_exact else f" * {1 / shape[1]}"
        ways = [
            f"({x} * ({y}.sum(1){self.restored()}{small})[:, None])",
            f"({x} * ({y} @ {self.view(shape)}[0]{small})[:, None])",
            f"({x} * {y}[-1])",
            f"xp.outer({x}[:, 0], {y}[0])",
            f"xp.stack([{x}, {y}], axis={self.pick(0, -1)}).reshape(2, *{shape})[1].copy()",
            self.halved(f"xp.stack([{x}, {y}]).sum(0){self.restored()}"),
            f"({x}[:, None] * {self.view((2, shape[1]))}).transpose(1, 0, 2)[1].copy()",
            f"({x}.ravel() * {y}.ravel()[::-1]).reshape{shape}",
        ]
        ways += [f"({x} * ({y} > 50).any(0))"] * self.is_exact
        ways += [f"({x} * {y}.var({self.pick(0, 1)}, keepdims=True))"] * (not self.is_exact)
        return self.pick(*ways)

    def layer(self, shape, depth):
        if self.chance(0.6):
            return f"softmax({self.value(shape, depth)}, {self.pick(1, 1, 0, None)})"
        taps = f"xp.broadcast_to({self.view((2, shape[1]))}, (3, 2, {shape[1]}))"
        return f"(conv({self.value((shape[0], 2), depth)}, {taps}) * 0.125)"
