"""Reads the command line, and turns what goes wrong into a message and an exit status."""

import argparse
import importlib.util
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from webtensor.site.tools import SetupError

_LAB_EXTRA = ("deno", "jupyterlite_core", "jupyterlite_pyodide_kernel", "pyodide_lock")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    options = _parser().parse_args(argv)
    # Unwinding stops child processes and removes temporary folders.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status: int = options.command(options)
    except (SetupError, OSError) as error:
        print(f"webtensor: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="webtensor", description="NumPy on the GPU, in a browser tab."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    deno = commands.add_parser(
        "deno",
        help="run Python under Deno, Pyodide and WebGPU",
        usage="%(prog)s (SCRIPT | -m MODULE) [ARGUMENT ...]",
    )
    deno.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    deno.add_argument("program", nargs=argparse.PARSER, help=argparse.SUPPRESS, metavar="SCRIPT")
    deno.set_defaults(command=_deno)
    return parser


def _deno(options: argparse.Namespace) -> int:
    _require_lab_extra()
    from webtensor.cli import deno

    target, *arguments = options.program
    if options.is_module:
        return deno.run_module(target, arguments)
    return deno.run_script(Path(target), arguments)


def _require_lab_extra() -> None:
    if not all(importlib.util.find_spec(module) for module in _LAB_EXTRA):
        raise SetupError(
            "this command needs webtensor's `lab` extra: "
            'run `pip install ".[lab]"` in a clone of webtensor'
        )
