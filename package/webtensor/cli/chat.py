"""`webtensor chat`: a conversation with a language model, in the terminal."""

import sys
from collections.abc import Iterator
from typing import Any

from webtensor.llm import Model


def converse(model: Model, system: str | None, **options: Any) -> None:
    """Answers each line of the input, until it ends. Ctrl-C cuts a reply short."""
    messages = [] if system is None else [{"role": "system", "content": system}]
    # A bad option, or a model with no chat template, is reported before the user has typed.
    model.chat([*messages, {"role": "user", "content": ""}], **options)
    for line in _lines():
        messages.append({"role": "user", "content": line})
        try:
            reply = model.chat(messages, **options)
        except ValueError as error:
            if not sys.stdin.isatty():
                raise
            print(f"webtensor: {error}", file=sys.stderr)
            messages.pop()
        else:
            messages.append({"role": "assistant", "content": _show(reply)})


def _lines() -> Iterator[str]:
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if line.strip():
            yield line


def _show(reply: Iterator[str]) -> str:
    text = ""
    try:
        for piece in reply:
            text += piece
            print(piece, end="", flush=True)
    except KeyboardInterrupt:
        if not sys.stdin.isatty():
            raise
    print(flush=True)
    return text
