"""Draw the ratios in the JSON files of `python -m benchmarks` as bars, a panel for each file."""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any, NamedTuple

_FASTER, _SLOWER, _INK = "#2a78b5", "#d9822b", "#333333"
_INCHES_PER_ROW = 0.19
_ROWS_PER_HEADING = 4
_TICKS = [step * 10.0**power for power in range(-4, 5) for step in (1, 2, 5)]


class Panel(NamedTuple):
    device: str
    ratios: dict[str, float]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.chart", description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("-o", "--output", type=Path, required=True, help="an SVG or PNG file")
    options = parser.parse_args(arguments)
    try:
        _draw([_read(path) for path in options.reports], options.output)
    except ImportError as error:
        parser.error(f'{error}; install it with pip install ".[bench]"')
    except (OSError, ValueError) as error:
        parser.error(str(error))
    return 0


def _read(path: Path) -> Panel:
    try:
        report = json.loads(path.read_bytes())
        rows = [row for row in report["rows"] if row["ratio"]]
        panel = Panel(report["device"], {row["name"]: float(row["ratio"]) for row in rows})
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} was not written by python -m benchmarks --json") from error
    if not rows:
        raise ValueError(f"{path} has no measured row")
    return panel


def _draw(panels: list[Panel], output: Path) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    # Text stays text, and the same figures give the same file.
    style = {"font.size": 8.5, "svg.fonttype": "none", "svg.hashsalt": "clarray"}
    counts = [len(panel.ratios) for panel in panels]
    ratios = [ratio for panel in panels for ratio in panel.ratios.values()]
    low, high = min(*ratios, 0.8), max(*ratios, 1.25)
    room_for_labels = math.pow(high / low, 0.12)
    with mpl.rc_context(style):
        height = _INCHES_PER_ROW * (sum(counts) + _ROWS_PER_HEADING * len(panels) + 1)
        figure = Figure(figsize=(8.5, height), layout="constrained")
        grid = figure.subplots(len(panels), squeeze=False, height_ratios=counts)
        for axes, panel in zip(grid.flat, panels, strict=True):
            _draw_panel(axes, panel, (low / room_for_labels, high * room_for_labels))
        grid[-1, 0].set_xlabel("the peer's time over clarray's: right of 1, clarray is faster")
        figure.savefig(output, dpi=120, metadata={"Date": None})


def _draw_panel(axes: Any, panel: Panel, limits: tuple[float, float]) -> None:
    ratios = [*panel.ratios.values()]
    colours = [_FASTER if ratio >= 1 else _SLOWER for ratio in ratios]
    bars = axes.barh([*panel.ratios], [ratio - 1 for ratio in ratios], 0.7, left=1, color=colours)
    labels = [f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}" for ratio in ratios]
    axes.bar_label(bars, labels, padding=3, color=_INK)
    axes.set_xscale("log")
    axes.set_xticks(_TICKS, [f"{tick:g}" for tick in _TICKS])
    axes.set(xlim=limits, ylim=(len(ratios) - 0.4, -0.6), axisbelow=True)
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.grid(axis="x", color="#e6e6e6")
    axes.axvline(1, color=_INK, linewidth=1)
    axes.spines[:].set_visible(False)
    axes.set_title(panel.device, loc="left", fontweight="bold")


if __name__ == "__main__":
    sys.exit(main())
