"""What `load` gives for an .npz archive or a safetensors file."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

_MOST_SHOWN_NAMES = 20


class Archive(Mapping[str, Any]):
    """The arrays of a file by name. Each is read and uploaded when it is asked for."""

    def __init__(
        self,
        names: list[str],
        read: Callable[[str], Any],
        resources: contextlib.ExitStack,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        self._resources, self._read = resources, read
        self.files = names
        self.metadata = dict(metadata or {})
        self._names = frozenset(names)

    def close(self) -> None:
        """Close the file, if `load` opened it."""
        self._resources.close()

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(f"{name!r} is not in the archive, which has {self._listed()}")
        return self._read(name)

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
        return f"<Archive of {self._listed()}>"

    def _listed(self) -> str:
        rest = len(self.files) - _MOST_SHOWN_NAMES
        return ", ".join(self.files[:_MOST_SHOWN_NAMES]) + (f" and {rest} more" if rest > 0 else "")
