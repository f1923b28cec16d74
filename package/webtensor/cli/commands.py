"""Reads the command line, and turns what goes wrong into a message and an exit status."""

import argparse
import importlib.util
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import webtensor
from webtensor.errors import DeviceError
from webtensor.site.tools import SetupError

_LAB_EXTRA = ("deno", "jupyterlite_core", "jupyterlite_pyodide_kernel", "jupyter_server")
_LLM_EXTRA = ("huggingface_hub", "tokenizers")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    options = _parser().parse_args(argv)
    # Unwinding stops child processes and removes temporary folders.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status: int = options.command(options)
    except (SetupError, DeviceError, OSError) as error:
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

    info = commands.add_parser("info", help="say which device webtensor uses here, and why")
    info.set_defaults(command=_info)

    chat = commands.add_parser("chat", help="talk to a language model")
    chat.add_argument("source", help="a Hugging Face name, a folder, a URL or a GGUF file")
    chat.add_argument("--quantize", metavar="FORMAT", help="pack float weights, as q8_0 or q4_0")
    chat.add_argument("--device", help="auto, cpu, gpu, webgpu, cuda or metal")
    chat.add_argument("--system", metavar="TEXT", help="the system message")
    chat.add_argument("--max-tokens", type=int, metavar="N", help="the longest reply")
    chat.add_argument("--temperature", type=float, default=0.0, help="default 0, which is greedy")
    chat.add_argument("--top-k", type=int, metavar="K", help="sample among the K likeliest tokens")
    chat.add_argument("--top-p", type=float, metavar="P", help="or those whose share reaches P")
    chat.add_argument("--seed", type=int, help="makes sampling repeatable")
    chat.set_defaults(command=_chat)

    lab = commands.add_parser("lab", help="build the JupyterLite site and serve it on loopback")
    where = lab.add_mutually_exclusive_group()
    where.add_argument("--port", type=_port, default=8000, help="default 8000; 0 picks a free one")
    where.add_argument("--build", type=Path, metavar="DIR", help="write a static site, and stop")
    lab.add_argument("--contents", type=Path, metavar="DIR", help="your own notebooks and data")
    lab.add_argument("--no-browser", action="store_true", help="do not open a browser")
    lab.set_defaults(command=_lab)

    deno = commands.add_parser(
        "deno",
        help="run Python under Deno, Pyodide and WebGPU",
        usage="%(prog)s (SCRIPT | -m MODULE) [ARGUMENT ...]",
    )
    deno.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    deno.add_argument("program", nargs=argparse.PARSER, help=argparse.SUPPRESS, metavar="SCRIPT")
    deno.set_defaults(command=_deno)
    return parser


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 65535")
    return int(text)


def _info(options: argparse.Namespace) -> int:
    print(webtensor.info())
    return 0


def _chat(options: argparse.Namespace) -> int:
    _require_extra("llm", _LLM_EXTRA)
    from webtensor import llm
    from webtensor.cli.chat import converse
    from webtensor.llm.sampling import check_settings

    names = ("max_tokens", "temperature", "top_k", "top_p", "seed")
    try:
        check_settings("chat", options.temperature, options.top_k, options.top_p)
        model = llm.load(options.source, options.quantize, device=options.device)
        converse(model, options.system, **{name: getattr(options, name) for name in names})
    except (ValueError, MemoryError) as error:
        raise SetupError(str(error)) from None
    return 0


def _lab(options: argparse.Namespace) -> int:
    _require_extra("lab", _LAB_EXTRA)
    from webtensor.cli import lab

    if options.build:
        lab.build(options.build, options.contents)
    else:
        lab.serve(options.port, options.contents, open_browser=not options.no_browser)
    return 0


def _deno(options: argparse.Namespace) -> int:
    _require_extra("lab", _LAB_EXTRA)
    from webtensor.cli import deno

    target, *arguments = options.program
    if options.is_module:
        return deno.run_module(target, arguments)
    return deno.run_script(Path(target), arguments)


def _require_extra(name: str, modules: Sequence[str]) -> None:
    if not all(importlib.util.find_spec(module) for module in modules):
        raise SetupError(
            f"this command needs webtensor's `{name}` extra: "
            f'run `pip install ".[{name}]"` in a clone of webtensor'
        )
