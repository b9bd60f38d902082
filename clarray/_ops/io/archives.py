"""What `load` gives for an .npz archive."""

import contextlib
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any, Self

from clarray._ops.core.base import Array
from clarray._ops.io import file_format
from clarray._ops.io.host_readers import restored
from clarray._runtime.device import Device


class Archive(Mapping[str, Any]):
    """The arrays of an .npz file by name. Each is read and uploaded when it is asked for."""

    def __init__(
        self,
        cls: type[Array],
        archive: zipfile.ZipFile,
        device: Device,
        resources: contextlib.ExitStack,
    ) -> None:
        self._resources = resources
        self._cls, self._archive, self._device = cls, archive, device
        self.files = file_format.array_names(archive)
        self._names = frozenset(self.files)

    def close(self) -> None:
        """Close the file, if `load` opened it."""
        self._resources.close()

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(f"{name!r} is not in the archive, which has {', '.join(self.files)}")
        with file_format.reporting_damage(f"{name!r} in {self._archive.filename or 'the file'}"):
            stored = file_format.read_member(self._archive, name)
        return restored(self._cls, *stored, self._device)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Archive of {', '.join(self.files)}>"
