"""examples/stencil.py against itself under NumPy, and examples/volume_filter.py against SciPy."""

import types
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import clarray as xp
from examples import stencil, volume_filter
from tests.device_needs import as_held

VOLUME = np.random.default_rng(0).standard_normal((9, 12, 14), np.float32)


@pytest.fixture(scope="module")
def numpy_stencil():
    source = Path(stencil.__file__).read_text("utf-8")
    module = types.ModuleType("numpy_stencil")
    exec(source.replace("import clarray as np", "import numpy as np"), vars(module))
    assert module.np is np
    module.start = lambda size, start=module.start: tuple(map(as_held, start(size)))
    return module


@pytest.mark.parametrize("fuse", [False, True])
def test_the_stencil_gives_numpys_answers(numpy_stencil, fuse, capsys):
    found = stencil.simulate(24, 20, xp.fuse(stencil.step) if fuse else stencil.step)
    for ours, theirs in zip(found, numpy_stencil.simulate(24, 20), strict=True):
        np.testing.assert_array_equal(ours.get(), theirs, strict=True)

    arguments = ["--size", "24", "--steps", "20"]
    numpy_stencil.main(arguments)
    expected = capsys.readouterr().out.splitlines()[0]
    stencil.main(arguments + ["--fuse"] * fuse)
    assert capsys.readouterr().out.splitlines()[0] == expected


def test_the_filters_give_scipys_answers():
    exact = VOLUME.astype(np.float64)
    smoothed = volume_filter.smooth(xp.asarray(VOLUME), 1.5).get()
    expected = ndimage.gaussian_filter(exact, 1.5, mode="nearest")
    np.testing.assert_allclose(smoothed, expected, atol=1e-6)
    expected = ndimage.generic_gradient_magnitude(exact, ndimage.sobel, mode="nearest")
    np.testing.assert_allclose(volume_filter.edges(xp.asarray(VOLUME)).get(), expected, atol=2e-5)


def test_the_picture_shows_the_middle_of_a_saved_volume(tmp_path):
    volume = np.zeros_like(VOLUME)
    volume[2:7, 4:8, 5:9] = 1
    np.save(tmp_path / "box.npy", volume)
    volume_filter.main([str(tmp_path / "box.npy"), "--output", str(tmp_path / "box.png")])
    with Image.open(tmp_path / "box.png") as picture:
        panel = np.asarray(picture)[volume_filter.CAPTION :, volume_filter.GAP :]
    assert (panel[10, 10], panel[110, 128]) == (0, 255)


@pytest.mark.parametrize(
    ("volume", "message"),
    [(VOLUME[0], "three axes"), (VOLUME * 1j, "real numbers"), (VOLUME * np.nan, "not finite")],
)
def test_a_file_that_is_no_volume_is_refused(volume, message, tmp_path, capsys):
    np.save(tmp_path / "bad.npy", volume)
    with pytest.raises(SystemExit, match="1"):
        volume_filter.main([str(tmp_path / "bad.npy"), "--output", str(tmp_path / "bad.png")])
    assert message in capsys.readouterr().err
