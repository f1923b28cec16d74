"""Downloads and saves in Chromium: reloads, interruptions, the quota and Pyodide's heap."""

import zlib

import pytest

from tests.llm import visits
from tests.llm.hosting import safetensors, serving

pytestmark = pytest.mark.browser

STORED = "async () => (await caches.keys()).filter((name) => name.startsWith('webtensor-model'))"
OVERSIZED_SAVE = """
import numpy as np
try:
    wt.save("kept.npy", np.random.default_rng(0).random(1_000_000))
except OSError as error:
    refusal = str(error)
"""


def start(notebook, site):
    notebook.execute(visits.PROGRAM)
    notebook.execute(f"os.environ.update(HF_ENDPOINT={site.url!r}, HF_TOKEN='made-up')")


def visit(notebook, expected):
    visits.check(notebook.value(f"[*map(attempt, {list(expected)})]"), expected)


def check_a_save_that_does_not_fit(notebook):
    notebook.execute(OVERSIZED_SAVE)
    assert "the browser has no room" in notebook.value("refusal")
    assert notebook.value("wt.load('kept.npy').tolist()") == [0, 1, 2]
    assert notebook.value("[name for name in os.listdir() if name.endswith('.tmp')]") == []
    notebook.execute("wt.savez('small', x=wt.arange(2))")
    assert notebook.value("wt.load('small.npz')['x'].tolist()") == [0, 1]


def test_downloads_in_the_browser(open_notebook, site_url, web_root):
    notebook = open_notebook("01_tour.ipynb", webgpu=True)
    page, old, new = notebook.page, zlib.crc32(visits.OLD), zlib.crc32(visits.NEW)
    beside = web_root / site_url.split("/", 3)[3] / "tiny"
    beside.mkdir()
    (beside / "config.json").write_text("{}")
    (beside / "model.safetensors").write_bytes(safetensors(w=visits.OLD))

    with serving() as site, serving() as store:
        start(notebook, site)
        relative = {"./tiny": old, "tiny/model.safetensors": old, "tny": "no file or folder"}
        visit(notebook, visits.first_visit(site, store) | relative)
        assert not [name for name in page.evaluate(STORED) if "cut/model" in name]

        large = visits.publish_large(site)
        # The page goes away while a download has begun, and can never clear up after it.
        site.stalls["/large/model.safetensors"] = 20_000_000
        page.evaluate("code => driver.start('execute', code)", f"attempt({large!r})")
        while site.sent["/large/model.safetensors"] < 20_000_000 or not any(
            "/large/model" in name for name in page.evaluate(STORED)
        ):
            assert page.evaluate("driver.outcome") is None
            page.wait_for_timeout(100)
        page.reload()
        site.stalls.clear()
        page.wait_for_function("driver.kernel?.status === 'idle'", timeout=180_000)
        start(notebook, site)
        visit(notebook, visits.second_visit(site, store))
        visits.check_nothing_was_fetched_twice(site, store)

        growth, last = notebook.value(f"heap_growth({large!r}, progress=False)")
        assert growth < 128e6 and last == 7
        kept = page.evaluate(STORED)
        assert sum("/large/model" in name for name in kept) == 1

        notebook.execute("import webtensor as wt; wt.save('kept.npy', wt.arange(3))")
        usage = page.evaluate("async () => (await navigator.storage.estimate()).usage")
        quota = {"origin": page.evaluate("location.origin"), "quotaSize": usage + 5_000_000}
        session = notebook.context.new_cdp_session(page)
        session.send("Storage.overrideQuotaForOrigin", quota)
        for folder in ("/plain", "/unsized"):
            site.publish(folder, safetensors(w=visits.NEW.repeat(4)))
            visit(notebook, {site.url + folder: "the browser has no room"})
        assert page.evaluate(STORED) == kept
        check_a_save_that_does_not_fit(notebook)

    visit(notebook, {site.url + "/plain": old, site.url + "/changing": new, "owner/name": old})
    assert notebook.hosts == {"127.0.0.1"}
