"""`rnn`, `gru` and `lstm`. The products with the input are made for all the steps at once."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from clarray._api.core.docstrings import also_says
from clarray._api.creation.arrays import arange, zeros
from clarray._api.elementwise.standard import clip, tanh
from clarray._api.indexing.searching import where
from clarray._api.layers.operands import as_floats, as_integers, check_shapes
from clarray._api.linalg.products import addmm
from clarray._api.shape.manipulation import stack, unstack
from clarray._array import CLArray
from clarray._kernels.codegen.special_ops import EXPIT
from clarray._ops.nn.activations import activate
from clarray._ops.nn.operands import check_choice
from clarray._types.dtypes import INT64, DType

Function: TypeAlias = Callable[[CLArray], CLArray]
_States: TypeAlias = tuple[Any, ...]

_RECURRENT = """\
- `x`: shape (steps, batch, inputs). The outputs have shape (steps, batch, hidden).
- `lengths`: an integer for each of the batch, which is clipped to [0, steps]. From there on its
  state stays as it is, and its outputs are zeros.
- `reverse`: whether to go from each sequence's last step to its first. The outputs keep the order
  of `x`. A bidirectional layer is two calls.

The results have the float dtype that the arrays promote to, and 16-bit floats keep their state in
float32. Each step takes a few launches, so put a call that recurs under `compile`.

Raises ValueError for shapes that do not match or a bad option, and TypeError for complex numbers or
lengths that are not integers.
"""


@also_says(_RECURRENT)
def rnn(
    x: CLArray,
    w: CLArray,
    r: CLArray,
    /,
    bias: CLArray | None = None,
    *,
    state: CLArray | None = None,
    lengths: CLArray | None = None,
    reverse: bool = False,
    activation: Function | None = None,
) -> tuple[CLArray, CLArray]:
    """Take `h = activation(x[t] @ w.T + h @ r.T + bias)` at each step. Return each h, and the last.

    - `w`, `r`, `bias`: shapes (hidden, inputs), (hidden, hidden) and (hidden,).
    - `state`: the first h, of shape (batch, hidden), and by default zeros.
    - `activation`: a function of an array, by default `tanh`.

    >>> x, one = xp.ones((3, 1, 1), dtype=xp.float32), xp.ones((1, 1), dtype=xp.float32)
    >>> outputs, last = xp.nn.rnn(x, one, 2 * one, activation=xp.nn.relu)
    >>> outputs[:, 0, 0].tolist(), last.tolist()
    ([1.0, 3.0, 7.0], [[7.0]])
    """
    dtype, (x, w, r, bias, state) = as_floats("rnn", x=x, w=w, r=r, bias=bias, state=state)
    _check_weights("rnn", 1, x, w, r, bias=bias)
    (f,), weights = _functions("rnn", None if activation is None else [activation], tanh), r.T
    inputs = _products(x, w, bias)

    def cell(step: Any, h: Any) -> _States:
        return (f(addmm(step, h, weights)),)

    outputs, last = _unrolled("rnn", cell, inputs, len(r), (state,), lengths, reverse, dtype)
    return outputs, last


@also_says(_RECURRENT)
def gru(
    x: CLArray,
    w: CLArray,
    r: CLArray,
    /,
    bias: CLArray | None = None,
    recurrent_bias: CLArray | None = None,
    *,
    state: CLArray | None = None,
    lengths: CLArray | None = None,
    reverse: bool = False,
    gates: str = "rzn",
    reset_first: bool = False,
    activations: Sequence[Function] | None = None,
) -> tuple[CLArray, CLArray]:
    """Run a gated recurrent unit. Return its state h after every step, and after the last.

    Cut `x[t] @ w.T + bias` into a_r, a_z and a_n, and `h @ r.T + recurrent_bias` into b_r, b_z and
    b_n. With `z = f(a_z + b_z)`, a step gives `z * h + (1 - z) * g(a_n + f(a_r + b_r) * b_n)`.

    - `w`, `r`: shapes (3 * hidden, inputs) and (3 * hidden, hidden).
    - `bias`, `recurrent_bias`: shape (3 * hidden,).
    - `state`: the first h, of shape (batch, hidden), and by default zeros.
    - `gates`: the order of the three parts: PyTorch's "rzn", or "zrn" as in ONNX and Keras.
    - `reset_first`: whether the reset gate multiplies h before its product with `r`, and not b_n.
    - `activations`: the functions f and g, by default `sigmoid` and `tanh`.

    >>> x, w = xp.ones((2, 1, 1), dtype=xp.float32), xp.zeros((3, 1), dtype=xp.float32)
    >>> outputs, _ = xp.nn.gru(x, w, w, state=8 * x[0])  # Each step keeps a half.
    >>> outputs[:, 0, 0].tolist()
    [4.0, 2.0]
    """
    given = {"bias": bias, "recurrent_bias": recurrent_bias, "state": state}
    dtype, (x, w, r, bias, own_bias, state) = as_floats("gru", x=x, w=w, r=r, **given)
    size = _check_weights("gru", 3, x, w, r, bias=bias, recurrent_bias=own_bias)
    check_choice("gru", "gates", gates, "rzn", "zrn")
    f, g = _functions("gru", activations, _sigmoid, tanh)
    gated, new = slice(2 * size), slice(2 * size, None)
    reset, keep = (_part(gates, name, size) for name in "rz")

    def recalled(h: Any, rows: slice) -> Any:
        return _products(h, r[rows], None if own_bias is None else own_bias[rows])

    def cell(step: Any, h: Any) -> _States:
        sums = recalled(h, gated if reset_first else slice(None))
        opened = f(step[:, gated] + sums[:, gated])
        old = recalled(opened[reset] * h, new) if reset_first else opened[reset] * sums[:, new]
        return ((1 - opened[keep]) * g(step[:, new] + old) + opened[keep] * h,)

    inputs = _products(x, w, bias)
    outputs, last = _unrolled("gru", cell, inputs, size, (state,), lengths, reverse, dtype)
    return outputs, last


@also_says(_RECURRENT)
def lstm(
    x: CLArray,
    w: CLArray,
    r: CLArray,
    /,
    bias: CLArray | None = None,
    *,
    state: tuple[CLArray | None, CLArray | None] | None = None,
    lengths: CLArray | None = None,
    reverse: bool = False,
    gates: str = "ifgo",
    peepholes: CLArray | None = None,
    coupled: bool = False,
    activations: Sequence[Function] | None = None,
) -> tuple[CLArray, tuple[CLArray, CLArray]]:
    """Run a long short-term memory. Return its h after every step, and the last (h, c).

    Cut `x[t] @ w.T + h @ r.T + bias` into i, f, g and o. A step gives
    `c = gate(f) * c + gate(i) * cell(g)`, and then `h = gate(o) * output(c)`.

    - `w`, `r`, `bias`: shapes (4 * hidden, inputs), (4 * hidden, hidden) and (4 * hidden,). For
      PyTorch's two biases, pass their sum.
    - `state`: the first (h, c), each of shape (batch, hidden) or None for zeros.
    - `gates`: the order of the four parts: PyTorch's "ifgo", or ONNX's "iofg".
    - `peepholes`: shape (3 * hidden,), in that order without g. Times c, they are added to i and f,
      and times the new c to o.
    - `coupled`: whether `1 - gate(i)` takes the place of `gate(f)`.
    - `activations`: the functions gate, cell and output, by default `sigmoid`, `tanh` and `tanh`.

    >>> x, w = xp.ones((2, 1, 1), dtype=xp.float32), xp.zeros((4, 1), dtype=xp.float32)
    >>> outputs, (h, c) = xp.nn.lstm(x, w, w, state=(None, 8 * x[0]))  # Each step keeps a half.
    >>> outputs.shape, c.tolist()
    ((2, 1, 1), [[2.0]])
    """
    if state is not None and not (isinstance(state, tuple | list) and len(state) == 2):
        raise TypeError(f"lstm: state must be a pair (h, c), not {type(state).__name__}")
    h, c = state or (None, None)
    given = {"bias": bias, "peepholes": peepholes, "h": h, "c": c}
    dtype, (x, w, r, bias, peeps, *first) = as_floats("lstm", x=x, w=w, r=r, **given)
    size, weights = _check_weights("lstm", 4, x, w, r, bias=bias), r.T
    check_shapes("lstm", peepholes=(peeps, (3 * size,)))
    check_choice("lstm", "gates", gates, "ifgo", "iofg")
    f, g, squash = _functions("lstm", activations, _sigmoid, tanh, tanh)

    def cell(step: Any, h: Any, c: Any) -> _States:
        sums = addmm(step, h, weights)

        def gate(name: str, seen: Any) -> Any:
            total = sums[_part(gates, name, size)]
            if peeps is None:
                return f(total)
            return f(total + peeps[_part(gates.replace("g", ""), name, size)] * seen)

        admit = gate("i", c)
        c = (1 - admit if coupled else gate("f", c)) * c + admit * g(sums[_part(gates, "g", size)])
        return gate("o", c) * squash(c), c

    inputs = _products(x, w, bias)
    outputs, *last = _unrolled("lstm", cell, inputs, size, (*first,), lengths, reverse, dtype)
    return outputs, (last[0], last[1])


def _check_weights(function: str, gates: int, x: Any, w: Any, r: Any, **biases: Any) -> int:
    """Return the size of the hidden state."""
    if x.ndim != 3 or r.ndim != 2:
        raise ValueError(
            f"{function}: x must be (steps, batch, inputs) and r a matrix, but they have shapes "
            f"{x.shape} and {r.shape}"
        )
    size = r.shape[1]
    vectors = {name: (each, (gates * size,)) for name, each in biases.items()}
    check_shapes(function, r=(r, (gates * size, size)), w=(w, (len(r), x.shape[2])), **vectors)
    return size


def _functions(function: str, given: Any, *defaults: Function) -> Sequence[Function]:
    if given is None:
        return defaults
    if not (isinstance(given, tuple | list) and len(given) == len(defaults)) or not all(
        map(callable, given)
    ):
        raise TypeError(f"{function}: needs {len(defaults)} activation functions, not {given!r}")
    return given


def _sigmoid(x: CLArray) -> CLArray:
    return activate("sigmoid", EXPIT, x)


def _products(x: Any, w: Any, bias: Any) -> Any:
    return x @ w.T if bias is None else addmm(bias, x, w.T)


def _part(order: str, name: str, size: int) -> tuple[Any, slice]:
    """Return the index of one gate's part of a last axis."""
    return ..., slice(order.index(name) * size, (order.index(name) + 1) * size)


def _unrolled(
    function: str,
    cell: Callable[..., _States],
    inputs: Any,
    size: int,
    first: _States,
    lengths: Any,
    reverse: bool,
    dtype: DType,
) -> list[Any]:
    """Run `cell` on each step's product and the states. Return every h, and the last states."""
    (count, batch, _), device = inputs.shape, inputs.device
    for each in first:
        check_shapes(function, state=(each, (batch, size)))
    blank = zeros((batch, size), dtype=inputs.dtype, device=device)
    states, outputs = tuple(blank if each is None else each for each in first), []
    # An index that puts the steps in the order in which they run, and back again.
    order: Any = slice(None, None, -1 if reverse else 1)
    if lengths is not None:
        lengths = as_integers(function, "lengths", lengths, inputs, batch).astype(INT64)
        lengths, times = clip(lengths, 0, count), arange(count, device=device)[:, None]
        are_live = (times < lengths)[..., None]
        if reverse:
            order = where(times < lengths, lengths - 1 - times, times), arange(batch, device=device)
    for time, step in enumerate(unstack(inputs[order])):
        new = cell(step, *states)
        if lengths is not None:
            new = tuple(where(are_live[time], a, b) for a, b in zip(new, states, strict=True))
        outputs.append(new[0])
        states = new
    steps = stack(outputs) if outputs else blank[None][:0]
    steps = steps if lengths is None else where(are_live, steps, 0)
    return [each.astype(dtype, copy=not count) for each in (steps[order], *states)]
