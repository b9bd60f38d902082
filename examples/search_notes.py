"""Search a folder of text by meaning, with the ONNX export of all-MiniLM-L6-v2.

pip install ".[examples]"
python examples/search_notes.py docs "which GPUs does it work on?" [--model FOLDER] [--int8]
"""

import argparse
import json
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import clarray as xp

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SUFFIXES = (".md", ".rst", ".txt")
BATCH, MOST_TOKENS, MOST_WORDS = 16, 256, 150


def passages(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each paragraph. Long ones are cut into parts."""
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in SUFFIXES and path.is_file():
            text = path.read_text("utf-8-sig", errors="replace")
            for paragraph in re.finditer(r"(?:.*\S.*\n?)+", text):
                line, words = text.count("\n", 0, paragraph.start()) + 1, paragraph[0].split()
                for start in range(0, len(words), MOST_WORDS):
                    yield f"{path}:{line}", " ".join(words[start : start + MOST_WORDS])


def embed(model: Any, tokens: list[list[int]]) -> xp.CLArray:
    """Return a unit vector for each list of tokens: the mean of the model's vectors for them."""
    # Batches of similar lengths need little padding.
    order, batches = np.argsort([*map(len, tokens)]), []
    for start in range(0, len(order), BATCH):
        rows = [tokens[at] for at in order[start : start + BATCH]]
        ids = np.array([row + [0] * (len(rows[-1]) - len(row)) for row in rows], np.int64)
        mask = xp.asarray(np.arange(ids.shape[1]) < [[len(row)] for row in rows], dtype=xp.int64)
        outputs = model(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
        sums = (outputs["last_hidden_state"] * mask[..., None].astype(xp.float32)).sum(axis=1)
        batches.append(sums / xp.linalg.vector_norm(sums, axis=1, keepdims=True))
    return xp.concat(batches)[np.argsort(order)]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help=f"searched for {', '.join(SUFFIXES)} files")
    parser.add_argument("query")
    parser.add_argument("--top", type=int, default=3, help="how many passages to show")
    parser.add_argument("--int8", action="store_true", help="use the quantized model")
    parser.add_argument("--model", type=Path, help=f"a copy of {REPOSITORY}, to download nothing")
    options = parser.parse_args(arguments)
    if not (found := list(passages(options.folder))):
        parser.error(f"{options.folder} has no text in files named {', '.join(SUFFIXES)}")

    def fetch(name: str) -> str:
        return str(options.model / name) if options.model else hf_hub_download(REPOSITORY, name)

    model = xp.onnx.load(fetch("onnx/model_quantized.onnx" if options.int8 else "onnx/model.onnx"))
    settings = json.loads(Path(fetch("tokenizer.json")).read_text("utf-8"))
    tokenizer = Tokenizer.from_str(json.dumps(settings | {"padding": None, "truncation": None}))
    # Only releases from 1.0 on have this step.
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    tokens = [list(tokenizer.encode(text).ids) for text in (options.query, *(x for _, x in found))]
    vectors = embed(model, [row[:-1][: MOST_TOKENS - 1] + row[-1:] for row in tokens])
    scores, best = xp.nn.top_k(vectors[1:] @ vectors[0], max(1, min(options.top, len(found))))
    for score, at in zip(scores.tolist(), best.tolist(), strict=True):
        place, text = found[at]
        print(f"{score:.2f}  {place}\n      {textwrap.shorten(text, 200)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
