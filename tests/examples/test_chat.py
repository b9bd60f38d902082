"""examples/chat.py on a tiny seeded model, against the same model in NumPy's float64."""

import io
import itertools
import json

import numpy as np
import pytest
from safetensors.numpy import save_file

import clarray as xp
from examples import chat

WORDS = ["end", "user", "assistant", *(f"w{number}" for number in range(61))]
CONFIG = {
    "model_type": "llama",
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
    "max_position_embeddings": 96,
}
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {"type": "WordLevel", "vocab": {x: n for n, x in enumerate(WORDS)}, "unk_token": "w0"},
}
TEMPLATE = (
    "{% for m in messages %}{{ m.role }} {{ m.content }} {{ eos_token }} {% endfor %}assistant"
)
MATRICES = {
    "self_attn.q": (64, 64),
    "self_attn.k": (32, 64),
    "self_attn.v": (32, 64),
    "self_attn.o": (64, 64),
    "mlp.gate": (96, 64),
    "mlp.up": (96, 64),
    "mlp.down": (64, 96),
}


def seeded_weights():
    random = np.random.default_rng(0)
    weights = {
        "model.embed_tokens.weight": random.normal(0, 1, (64, 64)),
        "model.norm.weight": random.uniform(0.5, 1.5, 64),
        "lm_head.weight": random.normal(0, 0.2, (64, 64)),
    }
    for layer in ("model.layers.0", "model.layers.1"):
        for name, shape in MATRICES.items():
            weights[f"{layer}.{name}_proj.weight"] = random.normal(0, shape[1] ** -0.5, shape)
        for name in ("input", "post_attention"):
            weights[f"{layer}.{name}_layernorm.weight"] = random.uniform(0.5, 1.5, 64)
        weights[f"{layer}.self_attn.o_proj.bias"] = random.normal(0, 0.3, 64)
    return {name: each.astype(xp.bfloat16) for name, each in weights.items()}


WEIGHTS = seeded_weights()


def log_chances(tokens):
    """Return the log of the chance of each word, after each of `tokens`."""
    weights = {name: each.astype(np.float64) for name, each in WEIGHTS.items()}
    count = len(tokens)
    turns = np.exp(1j * np.outer(np.arange(count), 100 ** (-np.arange(8) / 8)))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[f"{name}.weight"]

    def linear(x, name):
        return x @ weights[f"{name}_proj.weight"].T + weights.get(f"{name}_proj.bias", 0)

    def heads(x):
        return np.repeat(x.reshape(count, -1, 16), 64 // x.shape[1], axis=1).swapaxes(0, 1)

    x = weights["model.embed_tokens.weight"][tokens]
    for layer in ("model.layers.0", "model.layers.1"):
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (heads(linear(h, f"{layer}.self_attn.{name}")) for name in "qkv")
        q, k = ((each[..., :8] + 1j * each[..., 8:]) * turns for each in (q, k))
        shares = np.tril(np.exp((q @ k.conj().mT).real / 4))
        h = (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(count, 64)
        x = x + linear(h, f"{layer}.self_attn.o")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (linear(h, f"{layer}.mlp.{name}") for name in ("gate", "up"))
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down")
    logits = norm(x, "model.norm") @ weights["lm_head.weight"].T
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def greedy(prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(log_chances(tokens)[-1].argmax()))
    return tokens[len(prompt) :]


@pytest.fixture
def folder(tmp_path):
    homes = {name: f"model-{'layers' in name:d}.safetensors" for name in WEIGHTS}
    for home in set(homes.values()):
        save_file({name: WEIGHTS[name] for name in homes if homes[name] == home}, tmp_path / home)
    files = {
        "config": CONFIG,
        "model.safetensors.index": {"weight_map": homes},
        "tokenizer": TOKENIZER,
        "tokenizer_config": {"chat_template": TEMPLATE, "eos_token": "end"},
    }
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content), "utf-8")
    return tmp_path


def writer_of(folder, temperature=0, top_k=40, top_p=0.9):
    return chat.Writer(chat.load(folder, "float32", None, 2048)[0], temperature, top_k, top_p, 0)


def test_a_decode_makes_no_build_or_trace_after_its_first_token(folder):
    writer, prompt = writer_of(folder), np.random.default_rng(1).integers(64, size=60).tolist()
    stream = writer.write(prompt)
    first = next(stream)
    before = xp.cache_info().programs, xp.memory_info().used
    assert [first, *stream] == greedy(prompt, 96 - 60)
    # What follows a shared beginning replaces the rest of the cache.
    other = [*prompt[:20], 5, 6, 7]
    assert [*itertools.islice(writer.write(other), 5)] == greedy(other, 5)
    assert xp.cache_info().programs == before[0]
    assert xp.memory_info().used <= before[1]
    assert (writer.read.traces, writer.step.traces) == (1, 1)


def test_bfloat16_activations_with_blocks(folder, device):
    tokens = np.random.default_rng(3).integers(64, size=40)
    model, _ = chat.load(folder, "bfloat16", 8, 2048)
    # Many tokens, and then one more.
    for start, end in ((0, 39), (39, 40)):
        logits = model.logits(model(xp.asarray(tokens[start:end]), xp.asarray(start)))
        found = np.asarray(xp.log_softmax(logits))
        np.testing.assert_allclose(found, log_chances(tokens)[start:end], atol=0.2)


def test_a_conversation_follows_the_template(folder, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("w1 w2\n\nw3\n"))
    options = ["--temperature", "0", "--max-tokens", "4", "--dtype", "float32"]
    assert chat.main(["--model", str(folder), *options]) == 0
    tokens, replies = [], []
    for message in ([4, 5], [6]):
        tokens += [1, *message, 0, 2]
        said = [*itertools.takewhile(bool, greedy(tokens, 4))]
        tokens += [*said, 0]
        replies.append(" ".join(WORDS[token] for token in said))
    printed = capsys.readouterr()
    assert printed.out.splitlines() == replies
    assert "a second" in printed.err


def test_old_turns_go_when_the_context_is_full(folder):
    writer, language = writer_of(folder), chat.Language(folder, CONFIG)
    turn = [{"role": role, "content": "w1 " * 20} for role in ("user", "assistant")]
    messages = [{"role": "system", "content": "w2"}, *turn * 3, {"role": "user", "content": "w3"}]
    chat.reply(writer, language, messages, 3)
    assert [each["role"][0] for each in messages] == list("suaua")


def test_sampling_draws_from_the_nucleus_in_proportion(folder):
    writer = writer_of(folder, temperature=0.5, top_k=4, top_p=0.8)
    draw = xp.compile(writer.sample)
    logits = xp.asarray(np.log([0.1, 0.5, 0.001, 0.25, 0.15]) / 2, dtype=xp.float32)
    shares = np.bincount([int(draw(logits)) for _ in range(1000)], minlength=5) / 1000
    assert shares[0] == shares[2] == 0
    np.testing.assert_allclose(shares, np.array([0, 0.5, 0, 0.25, 0.15]) / 0.9, atol=0.05)


@pytest.mark.parametrize(("bits", "tolerance"), [("", 1e-4), ("8", 0.01), ("4", 0.1)])
def test_perplexity(folder, capsys, bits, tolerance):
    windows = np.random.default_rng(2).integers(64, size=(2, 96))
    text = folder / "text.txt"
    text.write_text("\r\n".join(WORDS[token] for token in windows.flat) + " w1", "utf-8-sig")
    options = ["--perplexity", str(text), "--dtype", "float32", *(["--bits", bits] if bits else [])]
    assert chat.main(["--model", str(folder), *options]) == 0
    logs = [log_chances(each)[np.arange(48, 95), each[49:]] for each in windows]
    found = float(capsys.readouterr().out.split()[-1])
    assert found == pytest.approx(np.exp(-np.mean(logs)), rel=tolerance)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model-1.safetensors", "cut", "model-1.safetensors: the safetensors file is damaged"),
        ("config.json", "{", "config.json is not JSON"),
        ("config.json", json.dumps(CONFIG | {"model_type": "gpt2"}), "holds a gpt2 model"),
        ("config.json", json.dumps(CONFIG | {"num_hidden_layers": 3}), "no entry 'model.layers.2"),
        ("config.json", json.dumps(CONFIG | {"rope_scaling": {"type": "yarn"}}), "'yarn'"),
        ("config.json", json.dumps(CONFIG | {"max_position_embeddings": 4}), "prompt has 4 tokens"),
        ("tokenizer.json", "{}", "tokenizer.json is damaged"),
        ("chat_template.jinja", "{{ raise_exception('no users') }}", "no users"),
    ],
)
def test_a_bad_model_is_named(folder, capsys, name, content, message):
    (folder / name).write_text(content, "utf-8")
    with pytest.raises(SystemExit, match="2"):
        chat.main(["w1", "--model", str(folder)])
    assert message in capsys.readouterr().err
