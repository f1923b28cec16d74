import sys

import pytest

import webtensor as wt


def test_a_browser_is_told_that_it_has_no_mpi(monkeypatch):
    monkeypatch.setattr(sys, "platform", "emscripten")
    with pytest.raises(ImportError, match="a browser or Deno does not have"):
        wt.distributed.all_reduce(1.0)
