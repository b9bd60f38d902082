"""Chat with SmolLM2, or another Llama-style model, with clarray doing all the arithmetic.

pip install ".[examples]"
python examples/chat.py [MESSAGE] [--model NAME_OR_FOLDER] [--bits 4|8] [--temperature 0] [--check]
python examples/chat.py --perplexity TEXT_FILE [--bits 4|8]
"""

import argparse
import json
import math
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import jinja2.sandbox
import numpy as np
from tokenizers import Tokenizer

import clarray as xp
from clarray import nn

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL_TYPES = ("llama", "mistral", "qwen2")
# A prompt is read this many tokens at a time, so that one trace serves every prompt.
PIECE = 48
# Perplexity is taken as llama.cpp takes it: over the second halves of windows of this many tokens.
WINDOW = 512

Messages = list[dict[str, str]]


class Llama:
    """A decoder, with a cache of the keys and values of the tokens that it has seen."""

    def __init__(
        self, config: dict[str, Any], tensors: "Tensors", dtype: Any, bits: int | None, context: int
    ) -> None:
        def matrix(*names: str, bits: int | None = bits) -> Any:
            weights = xp.concat([tensors[f"{name}.weight"] for name in names])
            return xp.quantize_blocks(weights, bits=bits) if bits else weights.astype(dtype)

        def linear(prefix: str, *parts: str) -> "Linear":
            names = [f"{prefix}.{part}_proj" for part in parts]
            biases = [tensors[f"{name}.bias"] for name in names if f"{name}.bias" in tensors]
            return Linear(matrix(*names), xp.concat(biases).astype(dtype) if biases else None)

        self.dtype, self.context, self.eps = dtype, context, config["rms_norm_eps"]
        self.bits, self.heads = bits, config["num_attention_heads"]
        self.key_heads = config.get("num_key_value_heads") or self.heads
        self.width = config.get("head_dim") or config["hidden_size"] // self.heads
        # The last piece of a prompt may run past the context.
        cache = (self.key_heads, context + PIECE, self.width)
        self.layers = [
            Layer(
                tensors[f"{name}.input_layernorm.weight"].astype(dtype),
                linear(f"{name}.self_attn", "q", "k", "v"),
                linear(f"{name}.self_attn", "o"),
                tensors[f"{name}.post_attention_layernorm.weight"].astype(dtype),
                linear(f"{name}.mlp", "gate", "up"),
                linear(f"{name}.mlp", "down"),
                xp.zeros(cache, dtype=dtype),
                xp.zeros(cache, dtype=dtype),
            )
            for name in map("model.layers.{}".format, range(config["num_hidden_layers"]))
        ]
        self.gain = tensors["model.norm.weight"].astype(dtype)
        # The vocabulary's matrices lose the most at 4 bits, so they get 8, as in llama.cpp.
        self.embedding = self.head = matrix("model.embed_tokens", bits=bits and 8)
        if not config.get("tie_word_embeddings"):
            self.head = matrix("lm_head", bits=bits and 8)
        angles = np.outer(np.arange(context + PIECE), rope_rates(config, self.width))
        self.cos, self.sin = (xp.asarray(turn(angles), xp.float32) for turn in (np.cos, np.sin))

    def __call__(self, tokens: xp.CLArray, start: xp.CLArray) -> xp.CLArray:
        """Return the last states of `tokens`, which follow the first `start` of the cache."""
        count, heads, rotated = len(tokens), self.heads, self.heads + self.key_heads
        places, end = start + xp.arange(count), start + count
        cos, sin = self.cos[places], self.sin[places]
        x = self.embedding[tokens].astype(self.dtype)
        for layer in self.layers:
            h = nn.rms_norm(x, layer.attention_gain, eps=self.eps)
            qkv = layer.qkv(h).reshape(count, -1, self.width).swapaxes(0, 1)
            qk = nn.rope(qkv[:rotated], cos, sin)
            layer.keys[:, places], layer.values[:, places] = qk[heads:], qkv[rotated:]
            h = nn.attention(qk[:heads], layer.keys, layer.values, causal=True, key_lengths=end)
            x = x + layer.mix(h.swapaxes(0, 1).reshape(count, -1))

            h = nn.rms_norm(x, layer.mlp_gain, eps=self.eps)
            gate, up = xp.split(layer.gate_and_up(h), 2, axis=-1)
            x = x + layer.down(nn.silu(gate) * up)
        return nn.rms_norm(x, self.gain, eps=self.eps)

    def logits(self, states: xp.CLArray) -> xp.CLArray:
        return xp.matmul(states, self.head.T, out_dtype=xp.float32)


@dataclass
class Linear:
    weights: xp.CLArray | xp.BlockQuantized
    bias: xp.CLArray | None

    def __call__(self, x: xp.CLArray) -> xp.CLArray:
        return x @ self.weights.T if self.bias is None else xp.addmm(self.bias, x, self.weights.T)


@dataclass
class Layer:
    attention_gain: xp.CLArray
    qkv: Linear
    mix: Linear
    mlp_gain: xp.CLArray
    gate_and_up: Linear
    down: Linear
    keys: xp.CLArray
    values: xp.CLArray


def rope_rates(config: dict[str, Any], width: int) -> np.ndarray:
    """Return the angle that each pair of a head turns by from one token to the next."""
    options = config.get("rope_parameters") or config.get("rope_scaling") or {}
    base = options.get("rope_theta") or config.get("rope_theta", 10_000)
    rates = base ** (-np.arange(0, width, 2) / width)
    kind = options.get("rope_type") or options.get("type") or "default"
    if kind == "llama3":
        turns = rates * options["original_max_position_embeddings"] / math.tau
        kept = np.interp(turns, [options["low_freq_factor"], options["high_freq_factor"]], [0, 1])
        return rates * (kept + (1 - kept) / options["factor"])
    if kind not in ("default", "linear"):
        raise ValueError(f"the model scales its rotary embedding by {kind!r}, which is not known")
    return rates / options["factor"] if kind == "linear" else rates


class Writer:
    """Continues sequences of tokens. It has one trace for reading and one for writing."""

    def __init__(
        self, model: Llama, temperature: float, top_k: int, top_p: float, seed: int | None
    ) -> None:
        self.model, self.temperature, self.top_k, self.top_p = model, temperature, top_k, top_p
        self.random = xp.random.default_rng(seed)
        self.read, self.step = xp.compile(model.__call__), xp.compile(self.advance)
        self.cached: list[int] = []

    def advance(self, token: xp.CLArray, place: xp.CLArray) -> None:
        """Replace `token` by one to follow it, and move `place` on."""
        # Beside the errors of blocks, those of rounding the states to 16 bits do not show.
        with xp.matmul_precision("tf32" if self.model.bits else "float32"):
            logits = self.model.logits(self.model(token, place)[0])
        token[...] = self.sample(logits) if self.temperature else xp.argmax(logits)
        place += 1

    def sample(self, logits: xp.CLArray) -> xp.CLArray:
        best, tokens = nn.top_k(logits, min(self.top_k, len(logits)))
        chances = nn.softmax((best - best[0]) / self.temperature)
        before = xp.cumulative_sum(chances, include_initial=True)[:-1]
        # Each token waits for a random time, which is shorter if it is likely. The first wins.
        waits = self.random.standard_exponential(len(chances), dtype=xp.float32)
        return tokens[xp.argmax(xp.where(before < self.top_p, chances / waits, -1))]

    def write(self, prompt: list[int]) -> Iterator[int]:
        """Yield tokens after `prompt` until the context is full. Read only what is not cached."""
        *known, last = prompt
        pairs = enumerate(zip(known, self.cached, strict=False))
        shared = next((at for at, (a, b) in pairs if a != b), min(len(known), len(self.cached)))
        del self.cached[shared:]
        for start in range(shared, len(known), PIECE):
            piece = known[start : start + PIECE]
            self.read(xp.asarray(piece + [0] * (PIECE - len(piece))), xp.asarray(start))
            self.cached += piece
        token, place = xp.asarray([last]), xp.asarray(len(known))
        while len(self.cached) + 1 < self.model.context:
            self.step(token, place)
            self.cached.append(last)
            last = token.item()
            yield last


class Tensors(Mapping[str, xp.CLArray]):
    """The tensors of all the safetensors files in a folder. Each is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        index = read_json(folder / "model.safetensors.index.json", {}).get("weight_map", {})
        files = [xp.load(folder / name) for name in {*index.values()} or ["model.safetensors"]]
        self.homes = {name: file for file in files for name in file}

    def __getitem__(self, name: str) -> xp.CLArray:
        return self.homes[name][name]

    def __contains__(self, name: object) -> bool:
        return name in self.homes

    def __iter__(self) -> Iterator[str]:
        return iter(self.homes)

    def __len__(self) -> int:
        return len(self.homes)


class Language:
    """A model's tokenizer, its chat template and the tokens that end a reply."""

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        text = read_text(folder / "tokenizer.json")
        try:
            loaded = Tokenizer.from_str(text)
        except Exception as error:  # It has no class of its own.
            raise ValueError(f"{folder / 'tokenizer.json'} is damaged: {error}") from None
        # Release 1.0 of tokenizers added this step, and transformers may bring an earlier one.
        self.tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
        options, apart = (
            read_json(folder / "tokenizer_config.json", {}),
            folder / "chat_template.jinja",
        )
        self.template = read_text(apart) if apart.exists() else options.get("chat_template")
        if isinstance(self.template, list):
            self.template = {each["name"]: each["template"] for each in self.template}["default"]
        marks = {name: options.get(name) or "" for name in ("bos_token", "eos_token")}
        self.marks = {name: x["content"] if isinstance(x, dict) else x for name, x in marks.items()}
        self.ends = {*self.encode(self.marks["eos_token"])[-1:]}
        for settings in (config, read_json(folder / "generation_config.json", {})):
            self.ends.update(np.ravel(settings.get("eos_token_id")).tolist())

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: list[int]) -> str:
        said = [token for token in tokens if token not in self.ends]
        return self.tokenizer.decode(said, skip_special_tokens=True)

    def prompt(self, messages: Messages) -> list[int]:
        """Return the tokens of a conversation, up to where the model's reply begins."""

        def refuse(reason: str) -> NoReturn:
            raise jinja2.TemplateError(reason)

        if not self.template:  # A base model just continues the text.
            return list(self.tokenizer.encode("".join(each["content"] for each in messages)).ids)
        # A template comes from whoever published the model, so it runs in a sandbox.
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        names = {"raise_exception": refuse, "strftime_now": time.strftime, **self.marks}
        template = sandbox.from_string(self.template)
        return self.encode(template.render(messages=messages, add_generation_prompt=True, **names))


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise ValueError(f"{path} is not in UTF-8: {error}") from None


def read_json(path: Path, default: Any = None) -> Any:
    try:
        return json.loads(read_text(path)) if default is None or path.exists() else default
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None


def find_folder(model: str) -> Path:
    if Path(model).expanduser().is_dir():
        return Path(model).expanduser()
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(model, allow_patterns=["*.json", "*.jinja", "model*.safetensors"])
        )
    except Exception as error:  # The hub's client has many kinds.
        raise ValueError(f"{model} is not a folder, and cannot be downloaded: {error}") from None


def load(folder: Path, dtype: str | None, bits: int | None, context: int) -> tuple[Llama, Language]:
    config = read_json(folder / "config.json")
    kind = config.get("model_type"), config.get("hidden_act", "silu")
    if kind[0] not in MODEL_TYPES or kind[1] != "silu" or "quantization_config" in config:
        raise ValueError(
            f"{folder} holds a {kind[0]} model with {kind[1]}, and this program needs one of "
            f"{', '.join(MODEL_TYPES)}, with silu and with weights that are not quantized yet"
        )
    # Within its sliding window, a model attends to everything.
    window = config.get("use_sliding_window", True) and config.get("sliding_window")
    context = min(context, config.get("max_position_embeddings", context), window or context)
    language, tensors = Language(folder, config), Tensors(folder)
    usual = xp.float32 if xp.default_device().kind == "cpu" else tensors["model.norm.weight"].dtype
    model = Llama(config, tensors, getattr(xp, dtype) if dtype else usual, bits, context)
    xp.empty_cache()
    return model, language


def reply(writer: Writer, language: Language, messages: Messages, most: int) -> list[int]:
    """Print the model's reply as it comes, add it to `messages`, and return its tokens."""
    context = writer.model.context
    room = context - min(most, context // 4)
    first = int(messages[0]["role"] == "system")
    while len(prompt := language.prompt(messages)) > room and len(messages) > first + 1:
        del messages[first : first + 2]
    if not 0 < len(prompt) < context:
        raise ValueError(
            f"the prompt has {len(prompt)} tokens, and --context allows 1 to {context - 1}"
        )
    tokens, times, shown = [], [time.perf_counter()], 0
    for token in writer.write(prompt):
        tokens.append(token)
        times.append(time.perf_counter())
        # A character may take several tokens.
        text = language.decode(tokens).rstrip("\N{REPLACEMENT CHARACTER}")
        print(text[shown:], end="", flush=True)
        shown = max(shown, len(text))
        if token in language.ends or len(tokens) == most:
            break
    messages.append({"role": "assistant", "content": language.decode(tokens)})
    print(flush=True)
    speed = f", then {1 / np.median(np.diff(times[1:])):.1f} a second" if len(tokens) > 1 else ""
    print(
        f"[{len(tokens)} tokens: the first after {times[1] - times[0]:.2f} s{speed}]",
        file=sys.stderr,
    )
    return tokens


def perplexity(model: Llama, tokens: list[int], most_windows: int) -> float:
    """Return the perplexity of the later half of each window, given all that is before it there."""
    size = min(WINDOW, model.context)
    count = min(len(tokens) // size, most_windows)
    if not count or size < 4:
        raise ValueError(f"a window needs {max(size, 4)} tokens, and the text has {len(tokens)}")
    losses = []
    for window in xp.asarray(tokens[: count * size]).reshape(count, size):
        logs = nn.log_softmax(model.logits(model(window, xp.asarray(0))[size // 2 : -1]))
        losses.append(
            -float(xp.take_along_axis(logs, window[size // 2 + 1 :, None], axis=1).mean())
        )
    return math.exp(np.mean(losses))


def agrees_with_transformers(folder: Path, messages: Messages, tokens: list[int]) -> bool:
    """Have that library write as many tokens greedily, in float32 on the CPU, and compare them."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    prompt = AutoTokenizer.from_pretrained(folder).apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    start = time.perf_counter()
    whole = model.generate(
        **prompt, max_new_tokens=len(tokens), do_sample=False, repetition_penalty=1.0
    )
    seconds, theirs = time.perf_counter() - start, whole[0, prompt["input_ids"].shape[1] :].tolist()
    verdict = "the same" if theirs == tokens else "other"
    print(
        f"[transformers writes {verdict} tokens, {len(theirs) / seconds:.1f} a second]",
        file=sys.stderr,
    )
    return theirs == tokens


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Chat with a Llama-style language model.")
    add = parser.add_argument
    add("message", nargs="?", help="answer this and stop (default: read messages, a line each)")
    add("--model", default=MODEL, help=f"a folder, or a name on the Hugging Face hub ({MODEL})")
    add("--bits", type=int, choices=(4, 8), help="quantize the weights in blocks")
    add(
        "--dtype",
        choices=("float32", "float16", "bfloat16"),
        help="of the activations and unquantized weights (float32 on a CPU, else the model's own)",
    )
    add("--system", help="a message that says how to behave")
    add("--temperature", type=float, default=0.4, help="0 always takes the likeliest token (0.4)")
    add("--top-k", type=int, default=40, help="draw from this many likeliest tokens (40)")
    add("--top-p", type=float, default=0.9, help="and from as few as have this probability (0.9)")
    add("--seed", type=int, help="of the draws")
    add("--max-tokens", type=int, default=512, help="in a reply (512)")
    add("--context", type=int, default=2048, help="tokens kept, past which old turns go (2048)")
    add("--check", action="store_true", help="answer greedily, and compare with transformers")
    add("--perplexity", type=Path, metavar="TEXT_FILE", help="score a text, and do not chat")
    add("--windows", type=int, default=16, help=f"of {WINDOW} tokens to score, at most (16)")
    return parser


def typed_messages() -> Iterator[str]:
    try:
        while True:
            if line := input("\n> " if sys.stdin.isatty() else "").strip():
                yield line
    except EOFError:
        return


def run(options: argparse.Namespace) -> int:
    text = options.perplexity and read_text(options.perplexity)
    folder = find_folder(options.model)
    model, language = load(folder, options.dtype, options.bits, options.context)
    held = xp.memory_info().used / 1e6
    print(f"[{held:.0f} MB of weights and cache on {xp.default_device().name}]", file=sys.stderr)
    if options.perplexity:
        print(f"perplexity {perplexity(model, language.encode(text), options.windows):.3f}")
        return 0
    temperature = 0 if options.check else options.temperature
    writer = Writer(model, temperature, options.top_k, options.top_p, options.seed)
    messages = [{"role": "system", "content": options.system}] if options.system else []
    for message in typed_messages() if options.message is None else [options.message]:
        messages.append({"role": "user", "content": message})
        tokens = reply(writer, language, messages, options.max_tokens)
        if options.check and not agrees_with_transformers(folder, messages[:-1], tokens):
            return 1
    return 0


def main(arguments: list[str] | None = None) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    for name in ("top_k", "top_p", "max_tokens", "context", "windows"):
        if not getattr(options, name) > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    if not 0 <= options.temperature < math.inf:
        parser.error("--temperature must be 0 or more")
    try:
        return run(options)
    except KeyboardInterrupt:
        return 130
    except KeyError as error:
        parser.error(f"the checkpoint in {options.model} has no entry {error}")
    except (ImportError, OSError, ValueError, jinja2.TemplateError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
