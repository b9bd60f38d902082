"""The tuner's options and what it prints."""

import argparse
import sys

from clarray._kernels.gemm import tuning, tuning_file
from clarray._progress import ProgressBar
from clarray._runtime.device import Device
from clarray._runtime.selection import to_device
from clarray._tuner.contest import Contest, Entrant, kinds_of

_INTERRUPTED = 130


def add_options(parser: argparse.ArgumentParser) -> None:
    """Declare the options of the command."""
    parser.add_argument(
        "--device", help='"gpu", "cpu", an index or part of a name (default: the default device)'
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="try only the most promising sizes")
    mode.add_argument("--reset", action="store_true", help="forget the device's saved sizes")


def run(options: argparse.Namespace) -> int:
    """Do what `options` ask, and return the exit status."""
    try:
        device = to_device("tune", options.device)
        if options.reset:
            outcome = "Forgot the" if tuning.forget(device._traits) else "There are no"
            print(f"{outcome} saved tile sizes for {device.name}.")
        else:
            _tune(device, options.quick)
    except (OSError, RuntimeError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted; the saved tile sizes are unchanged.", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _tune(device: Device, quick: bool) -> None:
    tuning_file.require_writeable(device.name, device.driver)
    print(f"Tuning {device.name} ({device.driver}). Keep it free of other work.", flush=True)
    contests = [Contest(device, kind, quick) for kind in kinds_of(device)]
    bar = ProgressBar(sum(contest.steps for contest in contests))
    try:
        winners = {contest.kind: contest.run(bar.advance) for contest in contests}
    finally:
        bar.close()
    for contest in contests:
        print(f"\nThe {contest.kind} kernel (* marks the winner of each class of sizes):")
        print(f"  {'tile':<16} {'block':<8} {'stages':<7} {'dtype':<10} {'GFLOP/s':>10}")
        for entrant in contest.entrants:
            print(_describe(entrant))
    if not any(winners.values()):
        raise RuntimeError(f"no tiling works on {device.name}, so nothing was saved")
    print(f"\nSaved in {tuning.save(device._traits, winners)}")


def _describe(entrant: Entrant) -> str:
    tiling = entrant.tiling
    tile = " x ".join(str(size) for size in (tiling.rows, tiling.columns, tiling.depth) if size)
    block = f"{tiling.item_rows} x {tiling.item_columns}"
    outcome = f"dropped: {entrant.problem}" if entrant.problem else f"{entrant.rate / 1e9:10.1f}"
    return (
        f"{'*' if entrant.won else ' '} {tile:<16} {block:<8} {tiling.stages or '':<7} "
        f"{entrant.dtype:<10} {outcome}{'  (shipped)' * entrant.is_shipped}"
    )
