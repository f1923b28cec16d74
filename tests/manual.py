"""Finds the manual's pages, and runs their examples.

A page's `python` blocks and `%%wgsl` cells run in order in one namespace, which starts with `wt`.
A `text` block that directly follows one is what it must print, with `...` for any text.
"""

import doctest
import io
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import webtensor as wt

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]}
FENCE = re.compile(r"^```(?P<language>.*)\n(?P<body>(?s:.*?))^```$", re.MULTILINE)


class Example(NamedTuple):
    line: int
    source: str
    printed: str | None


def examples(text):
    found = []
    for fence in FENCE.finditer(text):
        if fence["language"] == "python" or fence["body"].startswith("%%wgsl"):
            shown = FENCE.match(text[fence.end() :].lstrip())
            printed = shown["body"] if shown and shown["language"] == "text" else None
            found.append(Example(text.count("\n", 0, fence.start("body")), fence["body"], printed))
    return found


def run(page):
    """Returns the names that the examples have defined."""
    names = {"wt": wt}
    for line, source, printed in examples(page.read_text("utf-8")):
        with redirect_stdout(io.StringIO()) as output:
            if source.startswith("%%wgsl"):
                from webtensor.notebook.magic import define

                define(*source.removeprefix("%%wgsl").split("\n", 1), names)
            else:  # The blank lines make a traceback point into the page.
                exec(compile("\n" * line + source, page, "exec"), names)
        got, flags = output.getvalue(), doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        agrees = printed is None or doctest.OutputChecker().check_output(printed, got, flags)
        assert agrees, f"{page.name}:{line} shows\n{printed}but prints\n{got}"
    return names


if __name__ == "__main__":
    run(PAGES[sys.argv[1]])
