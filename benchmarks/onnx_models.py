"""Compare clarray.onnx with ONNX Runtime on real models: their results, and then their speed.

    pip install ".[test,bench,examples]" transformers
    python -m benchmarks.onnx_models [NAME ...] [--batch 1] [--repeats 9] [--torch DEVICE]

Published files are downloaded, and the others are exported from PyTorch into --folder.
"""

import argparse
import importlib
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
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
Feeds = dict[str, Any]


@dataclass(frozen=True)
class Case:
    # Takes the batch size, and a generator.
    feeds: Callable[[int, np.random.Generator], Feeds]
    # A repository and a file in it. Without them, the model is exported.
    published: tuple[str, str] | None = None
    module: Callable[[], Any] | None = None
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


def _pretrained(name: str, kind: str = "AutoModel", part: str = "") -> Callable[[], Any]:
    def make() -> Any:
        import torch

        class FirstOutput(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                loader = getattr(importlib.import_module("transformers"), kind)
                whole = loader.from_pretrained(name, use_kernels=False)
                self.model = whole.get_submodule(part)

            def forward(self, *inputs: Any) -> Any:
                return self.model(*inputs)[0]

        return FirstOutput()

    return make


def _unet() -> Any:
    """A 3-D U-Net of three levels, with seeded random weights."""
    import torch
    from torch import nn

    def block(given: int, made: int) -> Any:
        pairs = [(nn.Conv3d(n, made, 3, padding=1), nn.InstanceNorm3d(made)) for n in (given, made)]
        return nn.Sequential(*pairs[0], nn.LeakyReLU(), *pairs[1], nn.LeakyReLU())

    class Level(nn.Module):
        def __init__(self, given: int, width: int) -> None:
            super().__init__()
            inner = Level(width, 2 * width) if width < 32 else block(width, 2 * width)
            self.down, self.up = block(given, width), block(2 * width, width)
            self.below = nn.Sequential(
                nn.MaxPool3d(2), inner, nn.ConvTranspose3d(2 * width, width, 2, 2)
            )

        def forward(self, x: Any) -> Any:
            x = self.down(x)
            return self.up(torch.cat((x, self.below(x)), 1))

    torch.manual_seed(0)
    return nn.Sequential(Level(1, 16), nn.Conv3d(16, 3, 1))


_RESNET = _pretrained("microsoft/resnet-50", "AutoModelForImageClassification")
_IMAGES = _normal(3, 224, 224)
CASES = {
    "minilm": Case(
        _text, (MINILM, "onnx/model.onnx"), _pretrained("sentence-transformers/all-MiniLM-L6-v2")
    ),
    "minilm-8": Case(_text, (MINILM, "onnx/model_quantized.onnx"), tolerance=0.1),
    "piper": Case(_phonemes, ("rhasspy/piper-voices", VOICE)),
    "kokoro": Case(
        _styled_phonemes,
        ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
        pinned=SOURCE_SPECTRUM,
    ),
    "resnet50": Case(_IMAGES, module=_RESNET),
    "resnet50-qdq": Case(_IMAGES, is_qdq=True, tolerance=0.1),
    "vit": Case(
        _IMAGES,
        module=_pretrained("google/vit-base-patch16-224", "AutoModelForImageClassification"),
    ),
    "whisper": Case(_normal(80, 3000), module=_pretrained("openai/whisper-tiny", part="encoder")),
    "unet3d": Case(_normal(1, 48, 48, 48), module=_unet),
}


def file_of(name: str, folder: Path) -> Path:
    """Return a model's path, having downloaded or made it if it is not in `folder`."""
    case, path = CASES[name], folder / f"{name}.onnx"
    if path.exists():
        return path
    if case.published:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(*case.published))
    folder.mkdir(parents=True, exist_ok=True)
    generator = np.random.default_rng(1)
    if case.is_qdq:
        from onnxruntime import quantization

        class Samples(quantization.CalibrationDataReader):
            feeds = iter([case.feeds(1, generator) for _ in range(2)])

            def get_next(self) -> Feeds | None:
                return next(self.feeds, None)

        floats, unsigned = file_of(name.removesuffix("-qdq"), folder), quantization.QuantType.QUInt8
        # Weights of 7 bits keep ONNX Runtime's sums exact on CPUs without VNNI.
        options = {"per_channel": True, "reduce_range": True, "activation_type": unsigned}
        quantization.quantize_static(floats, path, Samples(), **options)
    elif case.module:
        import torch

        x = torch.from_numpy(case.feeds(1, generator)["x"])
        names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
        torch.onnx.export(case.module().eval(), (x,), path, dynamo=False, opset_version=17, **names)
    return path


def _in_torch(module: Any, feeds: Feeds, device: str) -> Contestant:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    module, inputs = (
        module.eval().to(device),
        [torch.from_numpy(x).to(device) for x in feeds.values()],
    )
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    return Contestant(torch.inference_mode()(lambda: module(*inputs)), wait, False, device == "cpu")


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
    """Print a model's row, and tell whether its results agree."""
    case, path = CASES[name], file_of(name, options.folder)
    feeds = case.feeds(options.batch, np.random.default_rng(0))
    model, session = xp.onnx.load(path), onnxruntime.InferenceSession(path)
    arrays = {key: xp.asarray(value) for key, value in feeds.items()}
    expected, share = session.run(None, feeds), 0.0
    # The third call is the trace.
    for _ in range(3):
        share = max(share, difference([x.get() for x in model(arrays).values()], expected))
    if case.pinned and np.isfinite(share):
        share = _pinned_difference(path, case.pinned, feeds)
    contestants = {
        "clarray": Contestant(
            lambda: model(arrays), xp.synchronize, False, model.device.kind == "cpu"
        ),
        "ONNX Runtime": Contestant(lambda: session.run(None, feeds), lambda: None, False, True),
    }
    if options.torch and case.module:
        contestants["PyTorch"] = _in_torch(case.module(), feeds, options.torch)
    seconds = race(contestants, options.repeats) if options.repeats else {}
    times = "".join(
        f", {who} {1000 * taken:.2f} ms ({taken / seconds['clarray']:.2f})"
        for who, taken in seconds.items()
    )
    print(f"{name}: difference {share:.1e}{' DIFFERS' * (not share <= case.tolerance)}{times}")
    if case.feeds is _text and options.repeats:
        _time_new_lengths(model, options.batch)
    return share <= case.tolerance


def _time_new_lengths(model: Any, batch: int) -> None:
    seconds = []
    for length in range(119, 128):
        feeds, start = _text(batch, np.random.default_rng(0), length), time.perf_counter()
        model(feeds)
        xp.synchronize()
        seconds.append(time.perf_counter() - start)
    print(f"  a new length: {1000 * np.median(seconds):.2f} ms")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=9, help="0 compares the results alone")
    parser.add_argument("--torch", choices=["cpu", "cuda"], help="time PyTorch there too")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "clarray-onnx"))
    options = parser.parse_args()
    if unknown := set(options.names) - CASES.keys():
        parser.error(f"there is no model {min(unknown)!r}")
    print(f"{xp.default_device().name}, batch {options.batch}; in brackets, clarray's speed-up")
    agreements = [measure(name, options) for name in options.names or CASES]
    return int(not all(agreements))


if __name__ == "__main__":
    sys.exit(main())
