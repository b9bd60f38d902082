"""The options and the output that the benchmark commands share."""

import argparse
import json
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import clarray as xp


def make_parser(
    program: str, description: str | None, repeats: int, table: bool = True
) -> argparse.ArgumentParser:
    """`table` is for commands that end by printing one."""
    parser = argparse.ArgumentParser(program, description=description)
    parser.add_argument(
        "--device",
        type=lambda text: int(text) if text.isdecimal() else text,
        help='"gpu", "cpu", an index or part of a name (default: clarray\'s default device)',
    )
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="SUBSTRING",
        help="run the rows whose names contain this; may be repeated",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument(
        "--repeats", type=positive, default=repeats, help="timings per median (%(default)s)"
    )
    if table:
        parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    return parser


def resolve_device(parser: argparse.ArgumentParser, choice: str | int | None) -> Any:
    """Return the device that --device names, or exit with clarray's own explanation."""
    try:
        if choice is None:
            return xp.default_device()
        with xp.use_device(choice):
            return xp.asarray([0]).device
    except (RuntimeError, ValueError, IndexError) as error:
        parser.error(str(error))


def chosen_names(
    parser: argparse.ArgumentParser, names: Collection[str], only: Sequence[str]
) -> list[str]:
    """Return the names that --only asks for, or exit if there are none."""
    chosen = [name for name in names if any(part in name for part in only or [""])]
    if not chosen:
        parser.error(f"none of {[*names]} has any of {only} in its name")
    return chosen


def progress(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def format_seconds(seconds: float) -> str:
    if seconds < 1e-5:
        return f"{seconds * 1e6:.2f} us"
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.2f} ms" if seconds < 1 else f"{seconds:.2f} s"


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]], markdown: bool) -> str:
    if markdown:
        lines = [header, ["---"] * len(header), *rows]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def report_table(
    options: argparse.Namespace,
    title: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    times: object,
) -> None:
    """Print a table, and write the times behind it where --json says."""
    print(title, format_table(header, rows, options.markdown), sep="\n\n")
    if options.json:
        options.json.write_text(json.dumps(times, indent=2) + "\n")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    return int(text)
