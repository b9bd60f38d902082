"""examples/resnet18.py on a narrow network with random weights, against NumPy in float64."""

import json
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from safetensors.numpy import save_file

from examples import resnet18

WIDTHS = (8, 12, 16, 24)
NAMES = [f"class {index}" for index in range(10)]
CONFIG = {
    "architecture": "resnet18",
    "label_names": NAMES,
    "pretrained_cfg": {
        "input_size": [3, 64, 64],
        "crop_pct": 0.95,
        "mean": [0.5, 0.4, 0.3],
        "std": [0.2, 0.25, 0.3],
    },
}


def random_weights():
    random = np.random.default_rng(0)
    weights = {}

    def add(conv, norm, c_in, c_out, k):
        weights[f"{conv}.weight"] = random.normal(0, 1 / (k * c_in**0.5), (c_out, c_in, k, k))
        for part in ("weight", "running_var"):
            weights[f"{norm}.{part}"] = random.uniform(0.5, 1.5, c_out)
        for part in ("bias", "running_mean"):
            weights[f"{norm}.{part}"] = random.normal(0, 0.3, c_out)

    add("conv1", "bn1", 3, WIDTHS[0], 7)
    previous = WIDTHS[0]
    for stage, width in enumerate(WIDTHS, 1):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            add(f"{block}.conv1", f"{block}.bn1", previous, width, 3)
            add(f"{block}.conv2", f"{block}.bn2", width, width, 3)
            if width != previous:
                add(f"{block}.downsample.0", f"{block}.downsample.1", previous, width, 1)
            previous = width
    weights["fc.weight"] = random.normal(0, 0.2, (len(NAMES), previous))
    weights["fc.bias"] = random.normal(0, 0.2, len(NAMES))
    return {name: array.astype(np.float32) for name, array in weights.items()}


def numpy_logits(weights, pixels):
    """The network on one (H, W, 3) image, with batch norm left unfolded."""
    weights = {name: array.astype(np.float64) for name, array in weights.items()}

    def windows(x, k, stride, fill):
        padded = np.pad(x, [(k // 2, k // 2)] * 2 + [(0, 0)], constant_values=fill)
        return sliding_window_view(padded, (k, k), (0, 1))[::stride, ::stride]

    def layer(x, conv, norm, stride):
        filters = weights[f"{conv}.weight"]
        x = np.einsum("hwcij,ocij->hwo", windows(x, filters.shape[-1], stride, 0), filters)
        x = (x - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return x * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    settings = CONFIG["pretrained_cfg"]
    x = layer((pixels / 255 - settings["mean"]) / settings["std"], "conv1", "bn1", 2).clip(0)
    x = windows(x, 3, 2, -np.inf).max((3, 4))
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        halves = f"{block}.downsample.0.weight" in weights
        y = layer(x, f"{block}.conv1", f"{block}.bn1", 2 if halves else 1).clip(0)
        if halves:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = (layer(y, f"{block}.conv2", f"{block}.bn2", 1) + x).clip(0)
    return weights["fc.weight"] @ x.mean((0, 1)) + weights["fc.bias"]


@pytest.fixture
def folder(tmp_path):
    save_file(random_weights(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    pixels = np.random.default_rng(1).integers(0, 256, (30, 45, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photograph.png")
    return tmp_path


def run(folder, *options):
    return resnet18.main([str(folder / "photograph.png"), "--weights", str(folder), *options])


@pytest.mark.usefixtures("device")
def test_logits_match_numpy(folder):
    weights, config, _ = resnet18.load_model(folder)
    pixels = np.random.default_rng(2).integers(0, 256, (2, 64, 50, 3), np.uint8)
    logits = np.asarray(resnet18.ResNet18(weights)(resnet18.normalise(pixels, config)))
    assert logits.dtype == np.float32
    expected = [numpy_logits(weights, image) for image in pixels]
    np.testing.assert_allclose(logits, expected, rtol=0, atol=1e-4)


def test_prints_the_top_five_and_the_time(folder, capsys):
    assert run(folder) == 0
    *top, _, timing = capsys.readouterr().out.splitlines()
    (pixels,) = resnet18.load_photograph(folder / "photograph.png", CONFIG["pretrained_cfg"])
    assert pixels.shape == (64, 64, 3)
    best = np.argsort(-numpy_logits(random_weights(), pixels))[:5]
    assert [line.split("%  ")[1] for line in top] == [NAMES[index] for index in best]
    assert " ms  clarray on " in timing


def test_int8_logits_are_near_numpy_with_a_quarter_of_the_weights(folder):
    weights, config, _ = resnet18.load_model(folder)
    # One filter is switched off, and leaves only its bias.
    weights["layer1.0.bn1.weight"][0], weights["layer1.0.bn1.bias"][0] = 0, 2
    pixels = np.random.default_rng(2).integers(0, 256, (6, 64, 64, 3), np.uint8)
    network = resnet18.ResNet18(weights)
    small = resnet18.Int8ResNet18(network, resnet18.normalise(pixels[:4], config))
    logits = np.asarray(small(resnet18.normalise(pixels[4:], config)))
    expected = np.array([numpy_logits(weights, image) for image in pixels[4:]])
    assert abs(logits - expected).max() < 0.03 * np.ptp(expected)
    stored = sum(array.nbytes for array in weights.values() if array.ndim > 1)
    assert 4 * resnet18.weight_bytes(small) == resnet18.weight_bytes(network) == stored


def test_int8_reports_both_times_and_the_agreement(folder, capsys):
    other = folder / "other.png"
    Image.fromarray(np.random.default_rng(3).integers(0, 256, (70, 80, 3), np.uint8)).save(other)
    options = ["--int8", "--calibrate", str(other), "--agreement", str(folder / "photograph.png")]
    assert run(folder, *options) == 0
    printed = capsys.readouterr().out
    assert printed.count(" ms  clarray on ") == 2
    same, crops = map(int, re.search(r"same class on (\d+) of (\d+) crops", printed).groups())
    assert crops >= 50
    assert same >= 0.9 * crops


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--agreement", "need --int8"),
        ("--int8 --calibrate absent.png", "absent.png"),
        ("--int8 --calibrate photograph.png --agreement photograph.png", "did not use"),
    ],
)
def test_bad_int8_options_get_a_clear_error(folder, capsys, monkeypatch, options, message):
    monkeypatch.chdir(folder)
    with pytest.raises(SystemExit, match="2"):
        run(folder, *options.split())
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("filename", "content", "message"),
    [
        ("photograph.png", "text", "photograph.png"),
        ("config.json", json.dumps(CONFIG | {"architecture": "resnet50"}), "resnet50"),
        ("config.json", json.dumps(CONFIG | {"label_names": ["cat"]}), "10 classes"),
        ("config.json", "{}", "no entry 'architecture'"),
        ("model.safetensors", "text", "header"),
    ],
)
def test_bad_files_get_a_clear_error(folder, capsys, filename, content, message):
    (folder / filename).write_text(content)
    with pytest.raises(SystemExit, match="2"):
        run(folder)
    assert message in capsys.readouterr().err


def test_a_folder_needs_no_network_for_class_names(folder, capsys, monkeypatch):
    def offline(repository, filename):
        raise OSError("no network")

    monkeypatch.setattr(resnet18, "download", offline)
    (folder / "config.json").write_text(json.dumps(CONFIG | {"label_names": None}))
    assert resnet18.load_model(folder)[2] == [f"class {index}" for index in range(10)]
    assert "shown by number" in capsys.readouterr().err
