import re
from pathlib import Path

import webtensor as wt

PAGE = Path(__file__).parents[1] / "docs" / "functions.md"


def test_the_list_of_functions_has_exactly_the_public_names():
    listed = {}
    for title, table in re.findall(r"^## (.+)\n([^#]*)", PAGE.read_text(), re.MULTILINE):
        owner = title.strip("`") if title.startswith("`") else "webtensor"
        listed.setdefault(owner, set()).update(re.findall(r"`(\w+)`", table))
    packages = {name: set(getattr(wt, name).__all__) for name in ("fft", "linalg", "nn", "random")}
    public = packages | {
        "webtensor": set(wt.__all__) - packages.keys(),
        "random.Generator": {name for name in dir(wt.random.Generator) if name[0] != "_"},
    }
    assert listed == public, "run `make docs`"
