"""Compare clarray.onnx with ONNX Runtime on real models: their results, and then their speed.

    pip install ".[test,bench,examples]" transformers
    python -m benchmarks.onnx_models [NAME ...] [--batch 1 32] [--torch cuda] [--seeded] [--profile]

Published files are downloaded, and the others are exported from PyTorch into --folder. With
--seeded nothing is downloaded: models are exported with seeded weights of the published shapes.
"""

import argparse
import importlib
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import clarray as xp
from benchmarks.timing import Contestant, race
from clarray.onnx._command import difference

MINILM = "Xenova/all-MiniLM-L6-v2"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# Kokoro takes sines of thousands of radians, and then the phases of bins that hold only rounding.
SOURCE_SPECTRUM = "/decoder/decoder/generator/Concat_3_output_0"
NEW_LENGTHS = range(8, 128)
Feeds = dict[str, Any]


@dataclass(frozen=True)
class Case:
    # Takes the batch size, and a generator.
    feeds: Callable[[int, np.random.Generator], Feeds]
    # A repository and a file in it. Without them, the model is exported.
    published: tuple[str, str] | None = None
    is_in_torch: bool = False
    is_qdq: bool = False
    # The largest difference that passes, as a share of the largest value.
    tolerance: float = 1e-3
    # A value that rounding decides, so that both runtimes must be given one copy of it.
    pinned: str = ""


def _text(batch: int, generator: np.random.Generator, length: int = 128) -> Feeds:
    ids = generator.integers(1000, 20000, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


def _phonemes(_: int, generator: np.random.Generator) -> Feeds:
    """With both scales of noise at 0, the voice's random numbers have no effect."""
    ids, scales = generator.integers(10, 60, (1, 60)), np.array([0, 1, 0], np.float32)
    return {"input": ids, "input_lengths": np.array([60]), "scales": scales}


def _styled_phonemes(_: int, generator: np.random.Generator) -> Feeds:
    ids, style = np.pad(generator.integers(43, 69, (1, 10)), ((0, 0), (1, 1))), (1, 256)
    voice = 0.03 * generator.standard_normal(style, np.float32)
    return {"input_ids": ids, "style": voice, "speed": np.ones(1, np.float32)}


def _normal(*shape: int) -> Callable[[int, np.random.Generator], Feeds]:
    return lambda batch, generator: {"x": generator.standard_normal((batch, *shape), np.float32)}


_IMAGES = _normal(3, 224, 224)
CASES = {
    "minilm": Case(_text, (MINILM, "onnx/model.onnx"), is_in_torch=True),
    "minilm-8": Case(_text, (MINILM, "onnx/model_quantized.onnx"), tolerance=0.1),
    "piper": Case(_phonemes, ("rhasspy/piper-voices", VOICE)),
    "kokoro": Case(
        _styled_phonemes,
        ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
        pinned=SOURCE_SPECTRUM,
    ),
    "resnet50": Case(_IMAGES, is_in_torch=True),
    "resnet50-qdq": Case(_IMAGES, is_qdq=True, tolerance=0.1),
    "vit": Case(_IMAGES, is_in_torch=True),
    "whisper": Case(_normal(80, 3000), is_in_torch=True),
    "unet3d": Case(_normal(1, 48, 48, 48), is_in_torch=True),
}


def file_of(name: str, folder: Path, is_seeded: bool = False) -> Path:
    """Return a model's path, having downloaded or made it if it is not in `folder`."""
    case, path = CASES[name], folder / f"{name}{'-seeded' * is_seeded}.onnx"
    if path.exists():
        return path
    if case.published and not is_seeded:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(*case.published))
    folder.mkdir(parents=True, exist_ok=True)
    generator, draft = np.random.default_rng(1), path.with_suffix(f".{os.getpid()}.onnx")
    if case.is_qdq:
        from onnxruntime import quantization

        class Samples(quantization.CalibrationDataReader):
            feeds = iter([case.feeds(1, generator) for _ in range(2)])

            def get_next(self) -> Feeds | None:
                return next(self.feeds, None)

        floats = file_of(name.removesuffix("-qdq"), folder, is_seeded)
        unsigned = quantization.QuantType.QUInt8
        # Weights of 7 bits keep ONNX Runtime's sums exact on CPUs without VNNI.
        options = {"per_channel": True, "reduce_range": True, "activation_type": unsigned}
        quantization.quantize_static(floats, draft, Samples(), **options)
    else:
        from benchmarks import onnx_torch

        onnx_torch.export(onnx_torch.module_of(name, is_seeded), case.feeds(1, generator), draft)
    return draft.replace(path)


def _warm_up(name: str, batch: int, options: argparse.Namespace) -> None:
    """Make a model's file, and leave its programs in the cache on disk."""
    os.environ["OMP_NUM_THREADS"] = "1"  # Else each export's threads would spin on every core.
    model = xp.onnx.load(file_of(name, options.folder, options.seeded))
    for _ in range(3):
        model(CASES[name].feeds(batch, np.random.default_rng(0)))
    xp.synchronize()


def _warm_up_together(names: list[str], options: argparse.Namespace) -> None:
    """Exports and builds are most of a first run, and each takes one core."""
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        runs = [pool.submit(_warm_up, x, n, options) for x in names for n in options.batch]
        if options.torch:
            importlib.import_module("benchmarks.onnx_torch")
            importlib.import_module("transformers.modeling_utils")
        for run in runs:
            run.result()


def _pinned_difference(path: Path, name: str, feeds: Feeds) -> float:
    """Compare the outputs, with ONNX Runtime's value of `name` fed to clarray."""
    model = onnx.load(path)
    info = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
    model.graph.output.append(info)
    *expected, value = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    model.graph.output.pop()
    model.graph.input.append(info)
    next(node for node in model.graph.node if name in node.output).output[0] = "unused"
    return difference(xp.onnx.InferenceSession(model).run(None, feeds | {name: value}), expected)


def measure(name: str, options: argparse.Namespace) -> bool:
    """Print a model's row for each batch, and tell whether its results agree."""
    case, path = CASES[name], file_of(name, options.folder, options.seeded)
    model, session, agrees = xp.onnx.load(path), onnxruntime.InferenceSession(path), True
    on_cpu, module = model.device.kind == "cpu", None
    if options.torch and case.is_in_torch:
        from benchmarks import onnx_torch

        module = onnx_torch.module_of(name, options.seeded)
    for batch in options.batch:
        feeds = case.feeds(batch, np.random.default_rng(0))
        call = partial(model, {key: xp.asarray(value) for key, value in feeds.items()})
        expected = session.run(None, feeds)
        # The third call is the trace.
        share = np.max(
            [difference([*map(np.asarray, call().values())], expected) for _ in range(3)]
        )
        if case.pinned and np.isfinite(share):
            share = _pinned_difference(path, case.pinned, feeds)
        agrees &= bool(share <= case.tolerance)
        print(f"{name}, batch {batch}: difference {share:.1e}{' DIFFERS' * (not agrees)}")
        contestants = {"clarray": Contestant(call, xp.synchronize, not on_cpu, on_cpu)}
        if on_cpu:
            run = partial(session.run, None, feeds)
            contestants["ONNX Runtime"] = Contestant(run, lambda: None, False, True)
        if module is not None:
            contestants |= onnx_torch.peers(module, feeds, options.torch)
        seconds = race(contestants, options.repeats) if options.repeats else {}
        for who, taken in seconds.items():
            print(f"  {who}: {1000 * taken:.3f} ms ({taken / seconds['clarray']:.2f})", flush=True)
        if case.feeds is _text and options.repeats and batch == 1:
            _time_new_lengths(model)
        if options.profile:
            with xp.profile() as launched:
                call()
            print(launched)
    return agrees


def _time_new_lengths(model: Any) -> None:
    """Time the first call at each of some lengths, beside the calls that follow its trace."""

    def milliseconds(feeds: Feeds) -> float:
        start = time.perf_counter()
        model(feeds)
        xp.synchronize()
        return 1000 * (time.perf_counter() - start)

    generator, rows = np.random.default_rng(0), []
    for length in generator.permutation(NEW_LENGTHS)[:40]:
        feeds, before = _text(1, generator, length), xp.cache_info().builds
        first, built = milliseconds(feeds), xp.cache_info().builds - before
        rows.append((first, built, np.median([*map(milliseconds, [feeds] * 7)][2:])))
    new, builds, known = np.transpose(rows)
    print(
        f"  {len(rows)} new lengths, with {builds.sum():.0f} builds: median {np.median(new):.2f} "
        f"ms, mean {new.mean():.2f} ms; once known, {np.median(known):.2f} ms; median of new over "
        f"known {np.median(new / known):.2f}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}")
    parser.add_argument("--batch", type=int, nargs="+", default=[1])
    parser.add_argument("--repeats", type=int, default=9, help="0 compares the results alone")
    parser.add_argument("--torch", choices=["cpu", "cuda"], help="time PyTorch there too")
    parser.add_argument("--seeded", action="store_true", help="download nothing")
    parser.add_argument("--profile", action="store_true", help="print the time of each kernel")
    parser.add_argument("--jobs", type=int, default=1, help="processes that export and build")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "clarray-onnx"))
    options = parser.parse_args()
    known = [
        name
        for name, case in CASES.items()
        if not options.seeded or case.is_in_torch or case.is_qdq
    ]
    if unknown := set(options.names) - {*known}:
        parser.error(f"there is no model {min(unknown)!r}; there are {', '.join(known)}")
    print(f"{xp.default_device().name}; in brackets, clarray's speed-up")
    if options.jobs > 1:
        _warm_up_together(options.names or known, options)
    agreements = [measure(name, options) for name in options.names or known]
    return int(not all(agreements))


if __name__ == "__main__":
    sys.exit(main())
