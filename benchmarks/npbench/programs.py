"""One program of an NPBench checkout: its inputs, its code, and whether two answers agree."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

_IMPORT = "import numpy as np"
# NPBench's lists of outputs leave these out, so that it would pass any answer.
_UNLISTED_OUTPUTS = {"doitgen": ["A"], "scattering_self_energies": ["Sigma"], "trisolv": ["x"]}


@dataclass(frozen=True)
class Program:
    name: str
    folder: Path
    info: dict[str, Any]

    @property
    def outputs(self) -> list[str]:
        """The arguments that hold answers after a call."""
        return self.info["output_args"] + _UNLISTED_OUTPUTS.get(self.name, [])

    def initialise(self, preset: str) -> dict[str, Any]:
        """Return the arguments by name, in order, as NPBench makes them with NumPy."""
        values = dict(self.info["parameters"][preset])
        if init := self.info.get("init"):
            made = self._load("", init["func_name"])(*(values[key] for key in init["input_args"]))
            names = init["output_args"]
            values.update(zip(names, made if len(names) > 1 else [made], strict=True))
        return {key: values[key] for key in self.info["input_args"]}

    def with_import(self, library: str) -> Callable[..., Any]:
        """Return the NumPy version, importing `library` as np."""
        return self._load("_numpy", self.info["func_name"], library)

    def in_jax(self) -> Callable[..., Any]:
        """Return NPBench's rewriting for `jax.jit`."""
        return self._load("_jax", self.info["func_name"])

    def difference(self, expected: np.ndarray, actual: np.ndarray) -> str | None:
        """Say how `actual` is wrong. By NPBench's rule it is right if close, or close in norm."""
        if expected.shape != actual.shape:
            return f"shape {actual.shape}, expected {expected.shape}"
        rtol, atol = self.info.get("rtol", 1e-5), self.info.get("atol", 1e-8)
        if np.allclose(expected, actual, rtol, atol):
            return None
        wide = expected.astype(np.result_type(expected, np.float64))
        with np.errstate(all="ignore"):
            error = np.linalg.norm(wide - actual) / np.linalg.norm(wide)
        return None if error < self.info.get("norm_error", 1e-5) else f"relative error {error:.3g}"

    def _load(self, suffix: str, function: str, library: str = "numpy") -> Callable[..., Any]:
        path = self.folder / f"{self.info['module_name']}{suffix}.py"
        source = path.read_text(encoding="utf-8")
        if library != "numpy" and _IMPORT not in source:
            raise ValueError(f"{path} has no {_IMPORT!r} to change")
        names: dict[str, Any] = {"__name__": path.stem}
        exec(compile(source.replace(_IMPORT, f"import {library} as np"), path, "exec"), names)
        return names[function]


def find_programs(checkout: Path) -> dict[str, Program]:
    programs = {}
    for path in sorted(checkout.glob("bench_info/*.json")):
        info = json.loads(path.read_text(encoding="utf-8"))["benchmark"]
        folder = checkout / "npbench" / "benchmarks" / info["relative_path"]
        programs[path.stem] = Program(path.stem, folder, info)
    return programs
