"""Writing to files so that every failure is raised, and leaves an earlier file whole."""

import contextlib
import errno
import io
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

_CHUNK_BYTES = 1 << 20


class CheckedStream:
    """A stream that takes all that it is given, or raises.

    NumPy writes to a real file through C's buffers, and drops the error of the last of them. It
    writes to this as to any Python object.
    """

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, data: Any) -> int:
        """Write all of `data`, of which a file with no buffer may take only a part at a time."""
        if not isinstance(self._stream, io.RawIOBase):
            return self._stream.write(data)
        whole = rest = memoryview(data).cast("B")
        while rest:
            count = self._stream.write(rest)
            if count is None:
                raise BlockingIOError(errno.EAGAIN, "the file is non-blocking, and is full")
            rest = rest[count:]
        return len(whole)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Give a path to write to, whose content `path` gets only once it is whole.

    An earlier file is written over, not replaced, so it keeps its open handles, links, owner and
    permissions. A pipe or a device has no content to lose, and is its own draft.
    """
    with contextlib.ExitStack() as resources:
        try:
            is_special = not stat.S_ISREG(path.stat().st_mode)
            earlier = None if is_special else resources.enter_context(path.open("r+b", 0))
        except FileNotFoundError:
            is_special, earlier = False, None
        if is_special:
            yield path
            return
        target = path.resolve()
        beside = earlier is None or os.access(target.parent, os.W_OK)
        try:
            folder = tempfile.mkdtemp(prefix=".clarray-", dir=target.parent if beside else None)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        resources.callback(shutil.rmtree, folder, ignore_errors=True)
        # NumPy chooses a compression by the name, and gzip records it.
        draft = Path(folder, path.name)
        yield draft
        content = resources.enter_context(draft.open("r+b"))
        if earlier is None:
            os.fsync(content.fileno())
            content.close()
            draft.replace(target)
        else:
            _overwrite(
                earlier, content, resources.enter_context(tempfile.TemporaryFile(dir=folder))
            )


def _overwrite(file: IO[bytes], content: IO[bytes], backup: IO[bytes]) -> None:
    """Give `file` the bytes of `content`, or else put back those that it had."""
    old_size, new_size = (os.fstat(each.fileno()).st_size for each in (file, content))
    at_risk = min(old_size, new_size)
    _copy(file, backup, 0, at_risk)
    try:
        # A full disk then shows before any old byte has changed.
        _copy(content, file, at_risk, new_size)
        _copy(content, file, 0, at_risk)
        os.fsync(file.fileno())
    except BaseException:
        file.truncate(old_size)
        _copy(backup, file, 0, at_risk)
        raise
    file.truncate(new_size)


def _copy(origin: IO[bytes], target: IO[bytes], start: int, stop: int) -> None:
    origin.seek(start)
    target.seek(start)
    for place in range(start, stop, _CHUNK_BYTES):
        CheckedStream(target).write(origin.read(min(_CHUNK_BYTES, stop - place)))
    target.flush()
