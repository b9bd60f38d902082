"""examples/unet3d.py against the same network in NumPy's float64, and in PyTorch if it is there."""

import numpy as np
import pytest
from scipy import special

import clarray as xp
from examples import unet3d
from tests.nn import references
from tests.nn.test_conv_pool_col2im import convolved, plain
from tests.support import random, wide

SIZES = (2, (3, 5), 3)


def in_numpy(weights, x):
    weights = {name: wide(each.get()) for name, each in weights.items()}

    def conv(name, x, **options):
        filters = weights[f"{name}.weight"].transpose(2, 3, 4, 1, 0)
        return convolved(x, filters, **plain(3, **options)) + weights[f"{name}.bias"]

    def block(name, x, stride):
        for layer, step in ((0, stride), (3, 1)):
            x = conv(f"{name}.{layer}", x, stride=step, padding=1)
            x = references.layer_norm(x, axis=(1, 2, 3)) * weights[f"{name}.{layer + 1}.weight"]
            x = references.leaky_relu(x + weights[f"{name}.{layer + 1}.bias"])
        return x

    skip = block("down.0", wide(x), 1)
    low = block("down.1", skip, 2)
    up = np.einsum("ndhwi,ioabc->ndahbwco", low, weights["up.0.weight"]).reshape(skip.shape)
    merged = block("merge.0", np.concatenate([up + weights["up.0.bias"], skip], -1), 1)
    return special.softmax(conv("head", merged), -1)


def test_the_network_gives_numpys_probabilities():
    weights, x = unet3d.seeded_weights(*SIZES), random((1, 8, 8, 8, 2))
    actual = unet3d.on_clarray(weights)(xp.asarray(x))
    np.testing.assert_allclose(actual.get(), in_numpy(weights, x), atol=1e-5)


def test_windows_cover_each_voxel_where_it_lies():
    volume = random((19, 5, 8, 3))
    actual = unet3d.slide(xp.softmax, xp.asarray(volume), 8)
    np.testing.assert_allclose(actual.get(), special.softmax(wide(volume), -1), atol=1e-6)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("volume.npy", random((8, 8, 8, 2)) * 50 + 300)
    weights = unet3d.seeded_weights(*SIZES)
    xp.save_safetensors("net.safetensors", weights)
    return weights


COMMAND = ["volume.npy", "--weights", "net.safetensors", "--window", "8"]


def test_the_command_saves_labels(files, capsys):
    unet3d.main(COMMAND)
    volume = references.layer_norm(np.load("volume.npy")[None], axis=(1, 2, 3))
    np.testing.assert_array_equal(np.load("labels.npy"), in_numpy(files, volume)[0].argmax(-1))
    assert "Labelled 8 x 8 x 8 voxels" in capsys.readouterr().out


def test_a_model_that_pytorch_saved_gives_its_probabilities(files, capsys):
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file

    torch.manual_seed(0)
    save_file(unet3d.torch_unet(2, (3, 4, 5), 2).state_dict(), "net.safetensors")
    np.save("volume.npy", random((11, 6, 8, 2)))
    unet3d.main([*COMMAND, "--check"])
    assert float(capsys.readouterr().out.split()[-1].rstrip(".")) < 1e-5


@pytest.mark.parametrize(
    ("volume", "changes", "more", "message"),
    [
        (np.zeros((4, 4)), {}, [], "must have the axes"),
        (np.full((8, 8, 8, 2), np.nan), {}, [], "not finite"),
        (np.zeros((8, 8, 8)), {}, [], "take 2 channels, but the volume has 1"),
        (None, {"head.weight": None}, [], "need a head.weight"),
        (None, {"up.0.bias": None}, [], "have nothing as up.0.bias, where the network has (3,)"),
        (None, {"extra": np.zeros(2, "float32")}, [], "have (2,) as extra"),
        (None, {}, ["--window", "7"], "--window must be a multiple of 2"),
        (None, {}, ["--weights", "volume.npy"], "must hold named arrays"),
        (None, {}, ["--weights", "missing"], "missing"),
    ],
)
def test_bad_input_gets_a_message(files, capsys, volume, changes, more, message):
    if volume is not None:
        np.save("volume.npy", volume.astype("float32"))
    kept = {name: each for name, each in (files | changes).items() if each is not None}
    xp.save_safetensors("net.safetensors", kept)
    with pytest.raises(SystemExit):
        unet3d.main([*COMMAND, *more])
    assert message in capsys.readouterr().err
