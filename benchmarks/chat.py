"""Time the model of examples/chat.py a token at a time, with SmolLM2-135M's shapes.

Its weights are seeded, and are float32 on a CPU and float16 on a GPU, or else blocks. 128 tokens
are in the cache at the start, and the host reads each new one. Ratios are peers' times over ours.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import clarray as xp
from benchmarks.checking import WrongResultError
from benchmarks.cli import (
    chosen_names,
    format_seconds,
    make_parser,
    progress,
    report_table,
    resolve_device,
)
from benchmarks.libraries import count_threads, keep_freed_memory, open_peers
from benchmarks.timing import Contestant, let_threads_settle, race
from benchmarks.whole import decoder
from benchmarks.whole.jobs import check
from benchmarks.whole.sides import Side
from examples import chat

_TOKENS_PER_CALL = 16
_NAMES = {
    "attention gain": "input_layernorm",
    "mlp gain": "post_attention_layernorm",
    "out": "self_attn.o_proj",
    **{name: f"self_attn.{name}_proj" for name in "qkv"},
    **{name: f"mlp.{name}_proj" for name in ("gate", "up", "down")},
}


def build(shapes: decoder.Shapes, drawn: dict[str, Any], dtype: str, bits: int | None) -> Any:
    """Return the example's model with the weights and the cache that have been `drawn`."""
    config = {
        "hidden_size": shapes.heads * shapes.head,
        "num_attention_heads": shapes.heads,
        "num_key_value_heads": shapes.key_heads,
        "num_hidden_layers": shapes.layers,
        "rms_norm_eps": decoder.EPSILON,
        "rope_theta": decoder.ROPE_BASE,
        "tie_word_embeddings": True,
    }
    tensors = {"model.embed_tokens.weight": drawn["embedding"], "model.norm.weight": drawn["gain"]}
    for number, layer in enumerate(drawn["layers"]):
        tensors |= {f"model.layers.{number}.{_NAMES[x]}.weight": layer[x] for x in _NAMES}
    model = chat.Llama(config, tensors, getattr(xp, dtype), bits, shapes.context)
    for layer, given in zip(model.layers, drawn["layers"], strict=True):
        layer.keys[:, : shapes.context] = given["keys"]
        layer.values[:, : shapes.context] = given["values"]
    return model


def answer(shapes: decoder.Shapes, model: Any) -> np.ndarray:
    """Return the logits after the tokens that the peers are checked on."""
    step = xp.compile(lambda token, place: model.logits(model(token, place)[0]))
    tokens = xp.asarray(decoder.draw_tokens(shapes))
    for place in range(shapes.prompt, shapes.prompt + decoder.CHECKED_TOKENS):
        logits = step(tokens[place : place + 1].copy(), xp.asarray(place))
    return np.asarray(logits.astype(model.dtype))


def rounded(drawn: dict[str, Any], bits: int) -> dict[str, Any]:
    """Return the weights with the values that they have as blocks."""

    def values(name: str, w: Any, bits: int) -> Any:
        is_matrix = w.ndim == 2 and name in (*_NAMES, "embedding")
        return xp.dequantize(xp.quantize_blocks(w, bits=bits), w.dtype) if is_matrix else w

    layers = [{name: values(name, w, bits) for name, w in x.items()} for x in drawn["layers"]]
    return drawn | {"layers": layers, "embedding": values("embedding", drawn["embedding"], 8)}


def writing(shapes: decoder.Shapes, model: Any) -> Callable[[], int]:
    """Return a call that writes the next token, as the example does."""
    writer, token, place = chat.Writer(model, 0, 1, 1, 0), xp.asarray([0]), xp.asarray(0)
    places = itertools.cycle(range(shapes.prompt, shapes.context))

    def write() -> int:
        if next(places) == shapes.prompt:
            place[...] = shapes.prompt
        writer.step(token, place)
        return token.item()

    return write


def time_llama(options: argparse.Namespace, file: Path, shapes: decoder.Shapes) -> float:
    """Return llama-bench's seconds for a token, over the positions that the race went through."""
    tokens = min((1 + 2 * options.repeats) * _TOKENS_PER_CALL, shapes.context - shapes.prompt)
    command = [options.llama_bench, "-m", file, "-ngl", 0, "-t", count_threads(), "-o", "json"]
    command += ["-p", 0, "-d", shapes.prompt, "-n", tokens, "-r", 3, "-fa", "0,1"]
    let_threads_settle()
    runs = json.loads(subprocess.check_output([*map(str, command)], stderr=subprocess.DEVNULL))
    return min(statistics.median(run["samples_ns"]) for run in runs) * 1e-9 / tokens


def _repeated(call: Callable[[], object]) -> None:
    for _ in range(_TOKENS_PER_CALL):
        call()


def _peers(device: Any, dtype: str, small: bool) -> dict[str, Any]:
    """Return the work of each side, with the one whose answer is trusted first."""
    on_gpu = device.kind != "cpu"
    if "PyTorch" not in open_peers(device):
        return {"NumPy": decoder.decode(Side("NumPy"), "float32", small)}
    sides = [Side("PyTorch", mode, on_gpu=on_gpu) for mode in ("", "graph")[: 1 + on_gpu]]
    sides[0].module.set_grad_enabled(False)
    # cuDNN's attention makes a plan for each new length, so only a captured step may use it.
    works = {}
    for side in reversed(sides):
        side.module.backends.cuda.enable_cudnn_sdp(bool(side.mode))
        works[side.name] = decoder.decode(side, dtype, small)
    return dict(reversed(works.items()))


def main(arguments: list[str] | None = None) -> int:
    parser = make_parser("python -m benchmarks.chat", __doc__, repeats=7)
    add = parser.add_argument
    add("--small", action="store_true", help="small sizes, to try the rows out")
    add("--profile", action="store_true", help="list the kernels of a token")
    add("--llama-bench", default="llama-bench", metavar="PROGRAM", help="llama.cpp's benchmark")
    for bits in (8, 4):
        add(f"--q{bits}", type=Path, metavar="GGUF", help=f"SmolLM2-135M in Q{bits}_0, for that")
    options = parser.parse_args(arguments)
    device = resolve_device(parser, options.device)
    on_cpu, shapes = device.kind == "cpu", decoder.SMALL if options.small else decoder.Shapes()
    dtype = "float32" if on_cpu else "float16"
    formats = {dtype: None, "8 bits": 8, "4 bits": 4}
    labels = chosen_names(parser, formats, options.only)
    keep_freed_memory()

    with xp.use_device(device):
        peers = _peers(device, dtype, options.small) if dtype in labels or not on_cpu else {}
        answers = [np.array(work.answer().tolist()) for work in peers.values()]
        drawn = decoder.draw_model(shapes, lambda array: xp.asarray(array).astype(dtype))
        calls = {}
        for label in labels:
            model, bits = build(shapes, drawn, dtype, formats[label]), formats[label]
            if bits:
                expected = answer(shapes, build(shapes, rounded(drawn, bits), dtype, None))
            for each in [expected.astype(np.float64)] if bits else answers:
                try:
                    check(answer(shapes, model), each, dtype)
                except WrongResultError as error:
                    parser.exit(1, f"{label}: {error}\n")
            calls[label] = writing(shapes, model)
            progress(f"{label}: checked")
        calls |= {name: work.call for name, work in peers.items()}
        contestants = {
            name: Contestant(partial(_repeated, call), lambda: None, False, on_cpu)
            for name, call in calls.items()
        }
        times = {x: t / _TOKENS_PER_CALL for x, t in race(contestants, options.repeats).items()}
        for label in labels if options.profile else ():
            with xp.profile() as profile:
                calls[label]()
            progress(f"\n{label}\n{profile}\n")

    table = []
    for label in labels:
        bits = formats[label]
        rivals = [] if bits and on_cpu else [*peers]
        if bits and on_cpu and (file := getattr(options, f"q{bits}")):
            rivals = [f"llama.cpp Q{bits}_0"]
            times[rivals[0]] = time_llama(options, file, shapes)
        ours = label, format_seconds(times[label])
        table += [
            (*ours, name, format_seconds(times[name]), f"{times[name] / times[label]:.3g}")
            for name in rivals
        ] or [(*ours, "", "", "")]
    header = ("weights", "a token", "peer", "peer's time", "ratio")
    report_table(options, device.name, header, table, times)
    return 0


if __name__ == "__main__":
    sys.exit(main())
