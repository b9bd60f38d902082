"""The MkDocs hook that writes the API reference, a page for each public module.

It reads live objects, since the source does not show the ufuncs' docstrings or the lazy names.
"""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

import clarray

# Users get these from functions, and never name them.
_RETURNED = {
    "clarray._api.core.inspection": ["Info"],
    "clarray.onnx._graphs": ["Port"],
    "clarray.onnx._model": ["Model"],
    "clarray._runtime.pool": ["MemoryInfo"],
    "clarray._runtime.profiling": ["KernelRecord", "Profile"],
    "clarray._runtime.programs": ["CacheInfo"],
}


def public_modules(package: ModuleType = clarray) -> Iterator[ModuleType]:
    """Yield `package` and each module under it that has no leading underscore."""
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not found.name.startswith("_"):
            yield from public_modules(import_module(f"{package.__name__}.{found.name}"))


def page(module: ModuleType) -> str:
    """Return the Markdown for `module`. Raise ValueError if a name has no docstring."""
    sections: dict[str, dict[str, Any]] = {"Classes": {}, "Functions": {}}
    others = []
    for name in sorted(module.__all__, key=str.lower):
        value = getattr(module, name)
        if inspect.ismodule(value) and value.__name__.startswith("clarray"):
            others.append(f"[`{name}`]({value.__name__}.md)")
        elif not is_ours(value):
            others.append(f"`{name}`")
        else:
            sections["Classes" if inspect.isclass(value) else "Functions"][name] = value
    lines = [f"# {module.__name__}", _docstring(module.__name__, module)]
    lines.append(", ".join(_link(name) for names in sections.values() for name in names))
    for title, members in sections.items():
        lines += [f"## {title}"] if members else []
        for name, value in members.items():
            lines += _entry(name, value, module)
    if module is clarray:
        lines.append("## Classes of results")
        for home, names in _RETURNED.items():
            for name in names:
                lines += _entry(name, getattr(import_module(home), name), module)
    if others:
        lines += ["## Other names", "These are modules, constants or NumPy's own objects."]
        lines.append(", ".join(others))
    return "\n\n".join(lines) + "\n"


def on_files(files: Any, config: Any) -> Any:
    """Add the pages to the site."""
    from mkdocs.structure.files import File

    for module in public_modules():
        files.append(File.generated(config, f"api/{module.__name__}.md", content=page(module)))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """List the pages in api.md, which cannot link to them where it is read in the repository."""
    if page.file.src_uri != "api.md":
        return markdown
    rows = (
        f"| [{module.__name__}](api/{module.__name__}.md) | {module.__doc__.splitlines()[0]} |"
        for module in public_modules()
    )
    return "\n".join([markdown, "| module | what it has |", "|---|---|", *rows])


def is_ours(value: Any) -> bool:
    """Tell whether clarray defines `value`, and does not just pass on NumPy's."""
    return (getattr(value, "__module__", None) or "").startswith("clarray")


def _anchor(name: str) -> str:
    # Markdown would read a pair of double underscores as emphasis.
    return name.lstrip("_")


def _link(name: str) -> str:
    return f"[`{name}`](#{_anchor(name)})"


def _entry(name: str, value: Any, module: ModuleType) -> Iterator[str]:
    yield f"### `{name}` {{#{_anchor(name)}}}"
    first_name = getattr(value, "__name__", name)
    if first_name != name and getattr(module, first_name, None) is value:
        yield f"Another name for {_link(first_name)}."
        return
    # These classes are not for calling.
    if callable(value) and value not in (clarray.CLArray, clarray.Device, clarray.ufunc):
        yield _signature(name, value)
    if isinstance(value, clarray.ufunc):
        yield f"{value._summary}\n\nThe keywords are those of every [ufunc](clarray.md#ufunc)."
        return
    yield _docstring(name, value)
    if inspect.isclass(value):
        yield from _members(name, value)


def _members(owner: str, cls: type) -> Iterator[str]:
    names = [name for name in dir(cls) if not name.startswith("_") and not hasattr(tuple, name)]
    described = {
        name: value
        for name in names
        if (callable(value := getattr(cls, name)) or isinstance(value, property)) and value.__doc__
    }
    if bare := [f"`{name}`" for name in names if name not in described]:
        yield f"It has {', '.join(bare)}."
    for name, value in described.items():
        yield f"#### `{owner}.{name}` {{#{owner}.{name}}}"
        if callable(value):
            yield _signature(name, value)
        yield _docstring(name, value)


def _signature(name: str, function: Any) -> str:
    """Leave out the annotations, whose aliases expand to long unions."""
    found = inspect.signature(function).parameters.values()
    parameters = [each.replace(annotation=each.empty) for each in found if each.name != "self"]
    return f"```python\n{name}{inspect.Signature(parameters)}\n```"


def _docstring(name: str, value: Any) -> str:
    if not (text := inspect.getdoc(value)):
        raise ValueError(f"{name} is public, and needs a docstring")
    # An example runs from its first prompt to the next blank line.
    return re.sub(r"^>>> .*(\n.+)*", r"```python\n\g<0>\n```", text, flags=re.MULTILINE)
