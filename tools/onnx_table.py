"""Rewrite the table of operators in docs/onnx.md: `python -m tools.onnx_table`."""

from collections import defaultdict
from pathlib import Path

from onnx import defs

from clarray.onnx._operators import BY_DEFINITION, OPERATORS

PAGE = Path(__file__).parents[1] / "docs" / "onnx.md"
HEADER = "| family | operators |\n|---|---|\n"
MICROSOFT = "com.microsoft."


def table() -> str:
    """Return the rows: the operators of each module, and those of ONNX's that none has."""
    families = defaultdict(list)
    for name, operator in OPERATORS.items():
        if name.startswith(MICROSOFT):
            families["`com.microsoft`"].append(name.removeprefix(MICROSOFT))
        elif not name.startswith("clarray."):
            families[operator.function.__module__.rpartition(".")[2]].append(name)
    families["shape"].append("Constant")
    rows = sorted(families.items(), key=lambda row: (row[0].startswith("`"), row[0]))
    rows.append(("by ONNX's definition", [*BY_DEFINITION - OPERATORS.keys()]))
    known = {each.name for each in defs.get_all_schemas() if not each.domain}
    missing = known - {"Constant", *OPERATORS, *BY_DEFINITION}
    rows.append(("not supported", [*missing]))
    return "".join(f"| {family} | {', '.join(sorted(names))} |\n" for family, names in rows)


def rewritten(text: str) -> str:
    """Return the page with its table made anew."""
    before, _, rest = text.partition(HEADER)
    return before + HEADER + table() + rest[rest.index("\n\n") + 1 :]


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), "utf-8")
