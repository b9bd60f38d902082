"""A Llama-style decoder with the shapes of SmolLM2-135M and seeded weights, a token at a time."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.whole.sides import Side, Work

EPSILON, ROPE_BASE = 1e-5, 100_000
CHECKED_TOKENS = 3


class Shapes(NamedTuple):
    layers: int = 30
    heads: int = 9
    key_heads: int = 3
    head: int = 64
    hidden: int = 1536
    vocabulary: int = 49152
    prompt: int = 128  # Positions whose keys and values are in the cache at the start.
    context: int = 512


SMALL = Shapes(
    layers=2, heads=4, key_heads=2, head=8, hidden=48, vocabulary=99, prompt=4, context=12
)


def decode(side: Side, dtype: str, small: bool) -> Work:
    """A call takes the next token and reads the likeliest successor. The tokens are seeded.

    Eager code is given Python integers and slices its cache. A compiled or captured step keeps its
    position on the device and masks the cache, so that one trace serves every position.
    """
    shapes = SMALL if small else Shapes()
    tokens = draw_tokens(shapes)
    model = draw_model(shapes, lambda array: side.load(array.astype(dtype)))
    model["places"] = side.load(np.arange(shapes.context))
    with_torch = side.library == "PyTorch"
    forward = _torch_step if with_torch else _step

    if side.mode:
        on_device = side.load(tokens)
        # PyTorch reads a 0-d index on the host.
        position = side.load(np.full((1,) if with_torch else (), shapes.prompt))
        module = side.module

        def advance(position: Any) -> Any:
            logits = forward(module, shapes, model, on_device[position], position)
            position += 1
            return logits

        replay = side.bind(advance, position)

        def step(place: int) -> Any:
            if place == shapes.prompt:
                position[...] = place
            return replay()
    else:

        def step(place: int) -> Any:
            return forward(side.module, shapes, model, int(tokens[place]), place)

    places = itertools.cycle(range(shapes.prompt, shapes.context))

    def answer() -> Any:
        nonlocal places
        places = itertools.cycle(range(shapes.prompt, shapes.context))
        return [step(next(places)) for _ in range(CHECKED_TOKENS)][-1]

    return Work(lambda: int(step(next(places)).argmax()), answer)


def _step(xp: Any, shapes: Shapes, model: dict[str, Any], token: Any, position: Any) -> Any:
    """The model in plain array code."""

    def rms_norm(x: Any, gain: Any) -> Any:
        wide = x.astype(xp.result_type(x, xp.float32))
        return (wide / xp.sqrt(xp.mean(wide * wide) + EPSILON)).astype(x.dtype) * gain

    def rotate(x: Any) -> Any:
        half = shapes.head // 2
        return x * cos + xp.concatenate([-x[..., half:], x[..., :half]], axis=-1) * sin

    x, cos, sin = model["embedding"][token], model["cos"][position], model["sin"][position]
    sliced = isinstance(position, int)
    seen = slice(position + 1 if sliced else None)
    visible = None if sliced else model["places"] <= position
    for layer in model["layers"]:
        h = rms_norm(x, layer["attention gain"])
        q = rotate((h @ layer["q"].T).reshape(shapes.key_heads, -1, shapes.head))
        layer["keys"][:, position] = rotate((h @ layer["k"].T).reshape(-1, shapes.head))
        layer["values"][:, position] = (h @ layer["v"].T).reshape(-1, shapes.head)
        scores = q @ layer["keys"][:, seen].transpose(0, 2, 1) * shapes.head**-0.5
        if not sliced:
            scores = xp.where(visible, scores, -xp.inf)
        weights = xp.exp(scores - scores.max(axis=-1, keepdims=True))
        weights = weights / weights.sum(axis=-1, keepdims=True)
        x = x + (weights @ layer["values"][:, seen]).reshape(-1) @ layer["out"].T

        h = rms_norm(x, layer["mlp gain"])
        gate = h @ layer["gate"].T
        x = x + (gate / (1 + xp.exp(-gate)) * (h @ layer["up"].T)) @ layer["down"].T
    return rms_norm(x, model["gain"]) @ model["embedding"].T


def _torch_step(
    torch: Any, shapes: Shapes, model: dict[str, Any], token: Any, position: Any
) -> Any:
    """The model in PyTorch's own layers."""
    nn = torch.nn.functional

    def rms_norm(x: Any, gain: Any) -> Any:
        return nn.rms_norm(x, gain.shape, gain, EPSILON)

    def rotate(x: Any) -> Any:
        first, second = x.chunk(2, -1)
        return torch.addcmul(x * cos, torch.cat([-second, first], -1), sin)

    x = model["embedding"][token].view(1, -1)
    cos, sin = model["cos"][position], model["sin"][position]
    sliced = isinstance(position, int)
    seen = slice(position + 1 if sliced else None)
    place = slice(position, position + 1) if sliced else position
    mask = None
    if not sliced:
        mask = torch.where(model["places"] <= position, 0, -torch.inf).to(x.dtype)[None]
    for layer in model["layers"]:
        h = rms_norm(x, layer["attention gain"])
        # The heads that share a key are one head's queries, which every attention kernel takes.
        q = rotate(nn.linear(h, layer["q"]).view(1, shapes.key_heads, -1, shapes.head))
        layer["keys"][:, place] = rotate(nn.linear(h, layer["k"]).view(-1, 1, shapes.head))
        layer["values"][:, place] = nn.linear(h, layer["v"]).view(-1, 1, shapes.head)
        keys, values = layer["keys"][None, :, seen], layer["values"][None, :, seen]
        attended = nn.scaled_dot_product_attention(q, keys, values, mask)
        x = x + nn.linear(attended.reshape(1, -1), layer["out"])

        h = rms_norm(x, layer["mlp gain"])
        inner = nn.silu(nn.linear(h, layer["gate"])) * nn.linear(h, layer["up"])
        x = x + nn.linear(inner, layer["down"])
    return nn.linear(rms_norm(x, model["gain"]), model["embedding"])[0]


def draw_tokens(shapes: Shapes) -> np.ndarray:
    return np.random.default_rng(1).integers(shapes.vocabulary, size=shapes.context)


def draw_model(shapes: Shapes, load: Callable[[np.ndarray], Any]) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    width, key_width = shapes.heads * shapes.head, shapes.key_heads * shapes.head

    def draw(*shape: int, deviation: float = 1, mean: float = 0) -> Any:
        return load((rng.random(shape, np.float32) - 0.5) * (12**0.5 * deviation) + mean)

    matrices = {
        **dict.fromkeys(("q", "out"), (width, width)),
        **dict.fromkeys(("k", "v"), (key_width, width)),
        **dict.fromkeys(("gate", "up"), (shapes.hidden, width)),
        "down": (width, shapes.hidden),
    }
    layers = [
        {name: draw(*shape, deviation=shape[1] ** -0.5) for name, shape in matrices.items()}
        | {name: draw(width, deviation=0.1, mean=1) for name in ("attention gain", "mlp gain")}
        | {name: draw(shapes.key_heads, shapes.context, shapes.head) for name in ("keys", "values")}
        for _ in range(shapes.layers)
    ]
    rates = ROPE_BASE ** (-np.arange(0, shapes.head, 2) / shapes.head)
    angles = np.outer(np.arange(shapes.context), np.tile(rates, 2))
    return {
        "layers": layers,
        "embedding": draw(shapes.vocabulary, width, deviation=width**-0.5),
        "gain": draw(width, deviation=0.1, mean=1),
        "cos": load(np.cos(angles)),
        "sin": load(np.sin(angles)),
    }
