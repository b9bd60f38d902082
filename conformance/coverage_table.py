"""Rewrite docs/coverage.md: `python conformance/coverage_table.py`."""

import operator
import textwrap
import tomllib
from pathlib import Path

import clarray as xp

PAGE = Path(__file__).parents[1] / "docs" / "coverage.md"
TOPICS = {
    topic: names.split()
    for topic, names in tomllib.loads(
        Path(__file__).with_name("numpy_names.toml").read_text("utf-8")
    ).items()
}
INTRODUCTION = """# Coverage of NumPy

clarray has {present} of the {total} names that CuPy offers of NumPy's.
It has some others too, such as `geomspace`.
[Differences from NumPy](differences.md) says where a function behaves otherwise.
`python conformance/coverage_table.py` writes this page.

A missing name raises `AttributeError`. NumPy's function does the work on the host:
`xp.asarray(np.function(np.asarray(x)))`.

| topic | present | missing |
|---|---|---|"""


def has(name):
    try:
        operator.attrgetter(name)(xp)
    except AttributeError:
        return False
    return True


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def page():
    present = {topic: list(filter(has, names)) for topic, names in TOPICS.items()}
    counts = {"present": sum(map(len, present.values())), "total": sum(map(len, TOPICS.values()))}
    lines = [INTRODUCTION.format(**counts)]
    for topic, names in TOPICS.items():
        missing = listed(name for name in names if name not in present[topic])
        lines.append(f"| {topic} | {len(present[topic])} of {len(names)} | {missing} |")
    for topic, names in present.items():
        lines += ["", f"## {topic}", "", textwrap.fill(listed(names), 120)] if names else []
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
