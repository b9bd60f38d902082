"""Safetensors files, against the package that defines them."""

import io
import json
import os
import sys

import numpy as np
import pytest
import safetensors.numpy

import clarray as xp
from tests.support import DTYPES, assert_equal, random

HOSTS = {
    **{name: random((3, 5), name) for name in DTYPES if name != "complex128"},
    "layer.0/naïve": random((2, 7)).astype(xp.bfloat16),
    "scalar": random(()),
    "empty": random((0, 4)),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("source", ["path", "no suffix", "open file"])
def test_the_packages_files_load(path, source):
    path = path.with_suffix("") if source == "no suffix" else path
    safetensors.numpy.save_file(HOSTS, path, {"format": "np"})
    with xp.load(io.BytesIO(path.read_bytes()) if source == "open file" else path) as found:
        assert (sorted(found), found.metadata) == (sorted(HOSTS), {"format": "np"})
        for name, host in HOSTS.items():
            assert_equal(found[name], host)


def test_the_package_reads_views_and_host_values(path):
    arrays = {name: xp.asarray(host).T for name, host in HOSTS.items()}
    others = {"swapped": np.arange(3, dtype=">i2"), "listed": [xp.asarray(1), xp.asarray(2)]}
    xp.save_safetensors(path, arrays | others, metadata={"é": "ü"})
    with safetensors.safe_open(path, "numpy") as saved:
        assert saved.metadata() == {"é": "ü"}
        for name, host in HOSTS.items():
            np.testing.assert_array_equal(saved.get_tensor(name), host.T, strict=True)
        assert [saved.get_tensor(name).tolist() for name in others] == [[0, 1, 2], [1, 2]]


def test_only_the_tensor_that_is_asked_for_is_uploaded(path):
    xp.save_safetensors(path, {"large": np.zeros(1 << 22, np.uint8), "small": np.arange(3)})
    before = xp.memory_info().used
    small = xp.load(path)["small"]
    assert small.tolist() == [0, 1, 2]
    assert xp.memory_info().used - before < 1 << 20


def test_a_file_cut_anywhere_is_refused_by_name(path):
    whole = safetensors.numpy.save({"w": HOSTS["int16"]})
    for content in (*(whole[:end] for end in range(len(whole))), whole + b"\0"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.safetensors: .*damaged or cut short"):
            xp.load(path)
        with pytest.raises(ValueError, match="load: cannot read the file"):
            xp.load(io.BytesIO(content))


def with_header(**fields):
    text = json.dumps({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | fields})
    return len(text).to_bytes(8, "little") + text.encode() + bytes(8)


@pytest.mark.parametrize(
    "content",
    [
        with_header(shape=[3]),
        with_header(shape=[2**62, 2**62]),
        with_header(data_offsets=[8, 0]),
        with_header(dtype="F33"),
        with_header().replace(b":", b";"),
        b"\xff" * 8 + with_header()[8:],
        b"version https://git-lfs.github.com/spec/v1\n",
    ],
)
def test_a_damaged_header_is_refused_by_name(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"model\.safetensors: .*damaged"):
        xp.load(path)


def test_a_dtype_that_no_array_has_is_named(path):
    path.write_bytes(with_header(dtype="F8_E4M3", shape=[8]))
    with pytest.raises(ValueError, match=r"'w' in .*model\.safetensors: its dtype F8_E4M3"):
        xp.load(path)["w"]


def test_a_file_that_changes_once_it_is_open_is_refused(path):
    xp.save_safetensors(path, {"w": np.ones(5000)})
    with xp.load(path) as found:
        os.truncate(path, 100)
        with pytest.raises(ValueError, match=r"model\.safetensors: .*load it again"):
            found["w"]


def test_a_file_may_be_saved_over_itself(path):
    xp.save_safetensors(path, {"w": np.arange(4)})
    with xp.load(path) as found:
        xp.save_safetensors(path, found, metadata={"again": "yes"})
    assert xp.load(path)["w"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("arrays", "metadata", "message"),
    [
        (lambda: {"w": xp.zeros(2, dtype=xp.qs8(3))}, None, r"'w' is qs8.*savez"),
        (lambda: {"w": np.zeros(2, complex)}, None, "'w' is complex128"),
        (lambda: {"w": "text"}, None, "'w' is <U4"),
        (lambda: {3: np.zeros(2)}, None, "3 cannot be the name"),
        (lambda: {"__metadata__": np.zeros(2)}, None, "cannot be the name"),
        (lambda: [np.zeros(2)], None, "a mapping of names"),
        (dict, {"step": 7}, "metadata must map str to str"),
    ],
)
def test_a_refusal_leaves_the_earlier_file(path, arrays, metadata, message):
    path.write_bytes(b"earlier")
    with pytest.raises((TypeError, ValueError), match=f"save_safetensors: .*{message}"):
        xp.save_safetensors(path, arrays(), metadata=metadata)
    assert path.read_bytes() == b"earlier"


def test_a_missing_package_is_named(path, monkeypatch):
    xp.save_safetensors(path, {})
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'clarray\[safetensors\]'"):
        xp.load(path)
