"""RNN, GRU and LSTM, as a call of `clarray.nn`'s layer for each direction."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack

import clarray as xp
from clarray import nn
from clarray.onnx._operators import elementwise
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
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_CHOICES: dict[str, Any] = {"activations": _ACTIVATIONS, "direction": _DIRECTIONS}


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


def _clipping(function: Callable[[Any], Any], options: _Options) -> Callable[[Any], Any]:
    if "clip" not in options:
        return function
    return lambda x: function(xp.clip(x, -options["clip"], options["clip"]))


def _both_ways(
    run: Callable[..., Sequence[Any]], x: Any, states: Sequence[Any], options: _Options
) -> tuple[Any, ...]:
    """Stack the results of `run`, which takes a direction's place, its way, `x` and its states."""
    batch_first = options.get("layout", 0)
    if batch_first:
        x, *states = (None if each is None else each.swapaxes(0, 1) for each in (x, *states))
    sides = (
        run(side, reverse, x, *(_of(side, each) for each in states))
        for side, reverse in enumerate(_DIRECTIONS[options["direction"]])
    )
    steps, *last = zip(*sides, strict=True)
    joined = xp.stack(steps, axis=1)
    joined = joined.transpose(2, 0, 1, 3) if batch_first else joined
    return joined, *(xp.stack(each, axis=batch_first) for each in last)


def _of(side: int, x: Any) -> Any:
    return None if x is None else x[side]


def _summed(bias: Any) -> Any:
    return None if bias is None else xp.add(*xp.split(bias, 2))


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
    def run(side: int, reverse: bool, x: Any, h: Any) -> Sequence[Any]:
        (f,) = _activations(["Tanh"], side, options)
        return nn.rnn(
            *(x, w[side], r[side], _summed(_of(side, bias))),
            state=h,
            lengths=lengths,
            reverse=reverse,
            activation=_clipping(f, options),
        )

    return _both_ways(run, x, (hidden,), options)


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
    def run(side: int, reverse: bool, x: Any, h: Any) -> Sequence[Any]:
        functions = _activations(["Sigmoid", "Tanh"], side, options)
        return nn.gru(
            *(x, w[side], r[side], *(() if bias is None else xp.split(bias[side], 2))),
            state=h,
            lengths=lengths,
            reverse=reverse,
            gates="zrn",
            reset_first=not linear_before_reset,
            activations=[_clipping(each, options) for each in functions],
        )

    return _both_ways(run, x, (hidden,), options)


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
    def run(side: int, reverse: bool, x: Any, h: Any, c: Any) -> Sequence[Any]:
        f, g, squash = _activations(["Sigmoid", "Tanh", "Tanh"], side, options)
        outputs, last = nn.lstm(
            *(x, w[side], r[side], _summed(_of(side, bias))),
            state=(h, c),
            lengths=lengths,
            reverse=reverse,
            gates="iofg",
            peepholes=_of(side, peepholes),
            coupled=bool(input_forget),
            activations=(_clipping(f, options), _clipping(g, options), squash),
        )
        return outputs, *last

    return _both_ways(run, x, (hidden, memory), options)
