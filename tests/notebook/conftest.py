import sys
from types import SimpleNamespace

import pytest

from webtensor.notebook import shrinking


@pytest.fixture
def on_device(monkeypatch):
    """Small arrays are reduced where they are, as large ones would be."""
    monkeypatch.setattr(shrinking, "READ_WHOLE", 16)


@pytest.fixture
def outputs(monkeypatch):
    """A stand-in for IPython. Each output is the list of all the HTML that it has shown."""
    shown = []

    def display(bundle, raw, display_id):
        shown.append(frames := [bundle["text/html"]])
        return SimpleNamespace(update=lambda bundle, raw: frames.append(bundle["text/html"]))

    shell = SimpleNamespace(display_formatter=SimpleNamespace(active_types=["text/html"]))
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    return shown
