"""What the writers do to earlier files, open handles, links, pipes and full disks."""

import contextlib
import errno
import gzip
import io
import os
import resource
import tempfile
import zipfile

import numpy as np
import pytest

import clarray as xp
from clarray._ops.io import overwriting

VALUES = np.arange(100, dtype="float32") / 7
# How to write, and how NumPy reads it.
FORMATS = {
    "save": (xp.save, np.load),
    "savez": (xp.savez, lambda file: np.load(file)["arr_0"]),
    "savez_compressed": (xp.savez_compressed, lambda file: np.load(file)["arr_0"]),
    "savetxt": (xp.savetxt, lambda file: np.loadtxt(file, "float32")),
    "bytes": (lambda file, x: x.tofile(file), lambda file: np.frombuffer(file.read(), "float32")),
    "text": (
        lambda file, x: x.tofile(file, ","),
        lambda file: np.fromstring(file.read(), "float32", sep=","),
    ),
}


@pytest.fixture(params=FORMATS)
def write(request):
    x = xp.asarray(VALUES)
    return lambda file: FORMATS[request.param][0](file, x)


@pytest.fixture
def check(request, write):
    read = FORMATS[request.node.callspec.params["write"]][1]
    return lambda content: np.testing.assert_array_equal(read(io.BytesIO(content)), VALUES)


@contextlib.contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("earlier", [None, b"short", b"long" * 1000], ids=["none", "short", "long"])
def test_a_write_that_does_not_fit_raises_and_changes_nothing(tmp_path, write, earlier):
    path = tmp_path / "a.npz"
    if earlier:
        path.write_bytes(earlier)
    with pytest.raises(OSError, match="too large"), files_limited_to(300):
        write(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == ([earlier] if earlier else [])


@pytest.mark.parametrize("buffering", [0, -1])
def test_a_write_to_an_open_file_raises_if_even_its_last_byte_is_lost(tmp_path, write, buffering):
    whole = io.BytesIO()
    write(whole)
    with (
        (tmp_path / "a").open("wb", buffering) as file,
        pytest.raises(OSError, match="too large"),
        files_limited_to(len(whole.getvalue()) - 1),
    ):
        write(file)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("earlier", [b"old" * 50, b"old" * 300], ids=["short", "long"])
def test_a_failure_at_any_write_puts_the_old_bytes_back(tmp_path, monkeypatch, error, earlier):
    def write_then_fail(stream, data):
        written = real_write(stream, data)
        if next(countdown) == 0:
            raise error
        return written

    real_write, path = overwriting.CheckedStream.write, tmp_path / "a.npy"
    monkeypatch.setattr(overwriting.CheckedStream, "write", write_then_fail)
    monkeypatch.setattr(overwriting, "_CHUNK_BYTES", 64)
    path.write_bytes(earlier)
    for failing in range(100):
        countdown = iter(range(failing, -100, -1))
        with contextlib.suppress(type(error)):
            xp.save(path, VALUES)
            break
        assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], earlier)
    assert failing > 10
    np.testing.assert_array_equal(np.load(path), VALUES)


@pytest.mark.parametrize("earlier", [b"", b"long" * 1000], ids=["empty", "long"])
def test_a_file_keeps_its_handles_links_and_owner(tmp_path, write, check, earlier):
    with tempfile.NamedTemporaryFile(suffix=".npz", dir=tmp_path) as handle:
        os.pwrite(handle.fileno(), earlier, 0)
        os.link(handle.name, tmp_path / "link")
        if os.geteuid() == 0:
            os.chown(handle.name, 1234, 1234)
        before = (tmp_path / "link").stat()
        write(handle.name)
        check(handle.read())
        # The mode, inode, device, link count, owner and group.
        assert (tmp_path / handle.name).stat()[:6] == before[:6]
    check((tmp_path / "link").read_bytes())
    assert [each.name for each in tmp_path.iterdir()] == ["link"]


def test_a_new_file_is_made_as_open_makes_it(tmp_path, write, check):
    (tmp_path / "plain").touch()
    (tmp_path / "link.npz").symlink_to(tmp_path / "new")
    write(tmp_path / "link.npz")
    check((tmp_path / "new").read_bytes())
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_file_in_a_read_only_folder_is_written(tmp_path, write, check):
    (tmp_path / "a.npz").touch()
    tmp_path.chmod(0o500)
    write(tmp_path / "a.npz")
    check((tmp_path / "a.npz").read_bytes())


@pytest.mark.parametrize("by_path", [True, False])
def test_a_pipe_gets_the_bytes(tmp_path, write, check, by_path):
    reader, writer = map(os.fdopen, os.pipe(), ("rb", "wb"))
    with reader:
        with writer:
            # This is what /dev/stdout is.
            (tmp_path / "out.npz").symlink_to(f"/dev/fd/{writer.fileno()}")
            write(tmp_path / "out.npz" if by_path else writer)
        check(reader.read())


def test_compressed_text_records_its_own_name(tmp_path):
    xp.savetxt(tmp_path / "table.txt.gz", xp.asarray(VALUES[:1]), "%d")
    content = (tmp_path / "table.txt.gz").read_bytes()
    assert (gzip.decompress(content), content[10:20]) == (b"0\n", b"table.txt\0")


@pytest.mark.parametrize(("sep", "form"), [("", "%s"), (", ", "%s"), ("\n", "%.2f"), (" ", "")])
@pytest.mark.parametrize("size", [0, 70000])
def test_tofile_writes_what_numpy_writes_between_other_text(tmp_path, sep, form, size):
    host = np.arange(size, dtype="float32").reshape(2, -1 if size else 0) / 8
    for name, x in (("ours", xp.asarray(host)), ("theirs", host)):
        with (tmp_path / name).open("w") as file:
            file.write("head")
            x.T.tofile(file, sep, form)
            file.write("tail")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()


def test_reading_a_member_does_not_list_the_archive(monkeypatch):
    stream = io.BytesIO()
    xp.savez(stream, plain=[1], quantized=xp.asarray([0.5], xp.qs8(3)))
    archive = xp.load(io.BytesIO(stream.getvalue()))
    monkeypatch.delattr(zipfile.ZipFile, "namelist")
    monkeypatch.delattr(archive, "files")
    assert [archive[name].tolist() for name in ("plain", "quantized")] == [[1], [0.5]]
