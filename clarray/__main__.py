"""The command line: `python -m clarray`, and its commands `report`, `tune`, `cache` and `onnx`."""

import argparse
import sys

from clarray import _self_check
from clarray._report import command as reporter
from clarray._runtime import disk_cache
from clarray._tuner import command as tuner


def main(arguments: list[str] | None = None) -> int:
    """Run the command and return the exit status."""
    parser = argparse.ArgumentParser(
        "python -m clarray",
        description="List the OpenCL devices, then check five operations against NumPy and time "
        "them on the default device. Set CLARRAY_DEVICE to choose another.",
    )
    commands = parser.add_subparsers(dest="command")
    summary = "check and time every family of kernels, and write a file for a bug report"
    reporter.add_options(commands.add_parser("report", help=summary, description=summary))
    summary = "find and save the fastest tile sizes for a device's products and convolutions"
    tuner.add_options(commands.add_parser("tune", help=summary, description=summary))
    summary = "remove the built programs that clarray and PoCL have saved"
    cache = commands.add_parser("cache", help=summary, description=summary)
    cache.add_argument("action", choices=["clear"])
    summary = "describe an ONNX model, run and time it, and compare it with ONNX Runtime"
    _add_onnx_options(commands.add_parser("onnx", help=summary, description=summary))
    options = parser.parse_args(arguments)
    if options.command == "onnx":
        from clarray.onnx import _command

        return _command.run(options)
    if options.command == "cache":
        return _clear_cache()
    if options.command == "report":
        return reporter.run(options)
    if options.command == "tune":
        return tuner.run(options)
    return _self_check.report()


def _add_onnx_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="the path of the model")
    for option, value, words in (
        ("--size", "N", "a free size; by default 1 for a first axis, and 32 for others"),
        ("--input", "VALUES", "a .npy file, or numbers with commas between, repeated to fill it"),
    ):
        parser.add_argument(
            option,
            action="append",
            default=[],
            type=lambda text: text.partition("=")[::2],
            metavar=f"NAME={value}",
            help=words,
        )
    parser.add_argument("--repeats", type=int, default=10, help="how many runs to time")


def _clear_cache() -> int:
    try:
        folders = disk_cache.clear()
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"Removed the programs in {' and '.join(map(str, folders))}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
