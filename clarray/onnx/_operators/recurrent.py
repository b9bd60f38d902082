"""RNN, GRU and LSTM. The products with the input are made for all the steps at once."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack

import clarray as xp
from clarray import nn
from clarray.onnx._operators import elementwise
from clarray.onnx._operators.indexing import reverse_sequence
from clarray.onnx._operators.table import Tensor, operator

_ACTIVATIONS: dict[str, Any] = {
    "Affine": lambda x, alpha=1.0, beta=0.0: alpha * x + beta,
    "Elu": elementwise.elu,
    "HardSigmoid": elementwise.hard_sigmoid,
    "LeakyRelu": lambda x, alpha=0.01: nn.leaky_relu(x, alpha),
    "Relu": nn.relu,
    "ScaledTanh": lambda x, alpha=1.0, beta=1.0: alpha * xp.tanh(beta * x),
    "Sigmoid": nn.sigmoid,
    "Softplus": elementwise.softplus,
    "Softsign": elementwise.softsign,
    "Tanh": lambda x: xp.tanh(x),  # noqa: PLW0108
    "ThresholdedRelu": elementwise.thresholded_relu,
}
_CHOICES: dict[str, Any] = {
    "activations": _ACTIVATIONS,
    "direction": ("forward", "reverse", "bidirectional"),
}


class _Options(TypedDict, total=False):
    activation_alpha: Sequence[float]
    activation_beta: Sequence[float]
    activations: Sequence[str]
    clip: float
    direction: str
    hidden_size: int
    layout: int


def _activations(defaults: list[str], side: int, options: _Options) -> list[Callable[[Any], Any]]:
    """Return the functions of one direction. Each takes the next alpha and beta if it has any."""
    given = {"alpha": [*options.get("activation_alpha", ())]}
    given["beta"] = [*options.get("activation_beta", ())]
    functions: list[Callable[[Any], Any]] = []
    for name in options.get("activations") or defaults * 2:
        function = _ACTIVATIONS[name]
        if any(given.values()):
            wanted = inspect.signature(function).parameters
            taken = {
                key: values.pop(0) for key, values in given.items() if values and key in wanted
            }
            function = functools.partial(function, **taken)
        functions.append(function)
    return functions[side * len(defaults) :][: len(defaults)]


def _clipped(x: Any, options: _Options) -> Any:
    return xp.clip(x, -options["clip"], options["clip"]) if "clip" in options else x


def _unrolled(
    cell_of: Callable[[int], Callable[..., tuple[Any, ...]]],
    x: Any,
    w: Any,
    bias: Any,
    lengths: Any,
    initial: tuple[Any, ...],
    size: int,
    options: _Options,
) -> tuple[Any, ...]:
    """Run each direction's cell, which takes a step's product and the states, and gives states."""
    batch_first = options.get("layout", 0)
    if batch_first:
        x, *rest = (None if each is None else each.swapaxes(0, 1) for each in (x, *initial))
        initial = tuple(rest)
    zeros = xp.zeros((x.shape[1], size), dtype=x.dtype)
    sides = []
    for side in range(2 if options["direction"] == "bidirectional" else 1):
        is_backward = side == 1 or options["direction"] == "reverse"
        inputs = x @ w[side].T if bias is None else xp.addmm(bias[side], x, w[side].T)
        states = tuple(zeros if each is None else each[side] for each in initial)
        cell, hidden = cell_of(side), []
        for time, step in enumerate(xp.unstack(_ordered(inputs, lengths, is_backward))):
            new = cell(step, *states)
            if lengths is not None:
                live = (time < lengths)[:, None]
                new = tuple(xp.where(live, a, b) for a, b in zip(new, states, strict=True))
            hidden.append(new[0] if lengths is None else xp.where(live, new[0], 0))
            states = new
        steps = xp.stack(hidden) if hidden else zeros[None][:0]
        sides.append((_ordered(steps, lengths, is_backward), *states))
    steps, *last = zip(*sides, strict=True)
    joined = xp.stack(steps, axis=1)
    joined = joined.transpose(2, 0, 1, 3) if batch_first else joined
    return joined, *(xp.stack(each, axis=batch_first) for each in last)


def _ordered(x: Any, lengths: Any, is_backward: bool) -> Any:
    if not is_backward:
        return x
    return x[::-1] if lengths is None else reverse_sequence(x, lengths, batch_axis=1, time_axis=0)


def _summed(bias: Any) -> Any:
    return None if bias is None else xp.add(*xp.split(bias, 2, axis=1))


@operator("RNN", **_CHOICES)
def rnn(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor = None,
    lengths: Tensor = None,
    hidden: Tensor = None,
    **options: Unpack[_Options],
) -> Any:
    def cell_of(side: int) -> Callable[..., tuple[Any, ...]]:
        (f,), weights = _activations(["Tanh"], side, options), r[side].T
        return lambda step, h: (f(_clipped(xp.addmm(step, h, weights), options)),)

    return _unrolled(cell_of, x, w, _summed(bias), lengths, (hidden,), r.shape[2], options)


@operator("GRU", **_CHOICES)
def gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor = None,
    lengths: Tensor = None,
    hidden: Tensor = None,
    *,
    linear_before_reset: int,
    **options: Unpack[_Options],
) -> Any:
    size = r.shape[2]
    bias = xp.zeros((len(r), 6 * size), dtype=x.dtype) if bias is None else bias

    def cell_of(side: int) -> Callable[..., tuple[Any, ...]]:
        f, g = _activations(["Sigmoid", "Tanh"], side, options)
        gate_weights, new_weights = r[side, : 2 * size].T, r[side, 2 * size :].T
        gate_bias, new_bias = bias[side, 3 * size : 5 * size], bias[side, 5 * size :]

        def cell(step: Any, h: Any) -> tuple[Any, ...]:
            gates = f(_clipped(step[:, : 2 * size] + xp.addmm(gate_bias, h, gate_weights), options))
            keep, reset = gates[:, :size], gates[:, size:]
            if linear_before_reset:
                recalled = reset * xp.addmm(new_bias, h, new_weights)
            else:
                recalled = xp.addmm(new_bias, reset * h, new_weights)
            return ((1 - keep) * g(_clipped(step[:, 2 * size :] + recalled, options)) + keep * h,)

        return cell

    return _unrolled(cell_of, x, w, bias[:, : 3 * size], lengths, (hidden,), size, options)


@operator("LSTM", **_CHOICES)
def lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor = None,
    lengths: Tensor = None,
    hidden: Tensor = None,
    memory: Tensor = None,
    peepholes: Tensor = None,
    *,
    input_forget: int,
    **options: Unpack[_Options],
) -> Any:
    size = r.shape[2]

    def cell_of(side: int) -> Callable[..., tuple[Any, ...]]:
        f, g, squash = _activations(["Sigmoid", "Tanh", "Tanh"], side, options)
        weights = r[side].T
        peeps = None if peepholes is None else xp.split(peepholes[side], 3)

        def cell(step: Any, h: Any, c: Any) -> tuple[Any, ...]:
            sums = xp.addmm(step, h, weights)

            def gate(at: int, function: Callable[[Any], Any], seen: Any = None) -> Any:
                total = sums[:, at * size : (at + 1) * size]
                total = total if peeps is None or seen is None else total + peeps[at] * seen
                return function(_clipped(total, options))

            admit = gate(0, f, c)
            c = (1 - admit if input_forget else gate(2, f, c)) * c + admit * gate(3, g)
            return gate(1, f, c) * squash(c), c

        return cell

    return _unrolled(cell_of, x, w, _summed(bias), lengths, (hidden, memory), size, options)
