"""How long each browser takes to give a result back, in a plain Pyodide page on loopback."""

import threading
from pathlib import Path

from benchmarks import report
from benchmarks.install import ROOT

MOST_MILLISECONDS = 10


def measure(rounds: int, folder: Path) -> str:
    from playwright.sync_api import sync_playwright

    from tests.browser import chromium, firefox, stock
    from webtensor.site.server import Server

    source = (ROOT / "benchmarks/workers/read_back.py").read_text("utf-8")
    wheel = stock.write_page(folder / "page")
    job = {"wheel": wheel, "code": f"{source}\nread_back_milliseconds({rounds})"}
    times = {}
    with Server(0) as server:
        threading.Thread(target=server.serve, args=[folder / "page"], daemon=True).start()
        with sync_playwright() as playwright, chromium.launch(playwright, webgpu=True) as browser:
            page = browser.new_page()
            page.goto(server.url)
            times[f"Chromium {browser.version}"] = page.evaluate("job => run(job)", job)
        with firefox.launched() as tab:
            tab.goto(server.url)
            times[f"Firefox {tab.version}"] = tab.evaluate("job => run(job)", job)
        server.shutdown()

    header = ["One small kernel and its read-back", "At most, ms", "Time, ms"]
    rows = [
        [name, f"{MOST_MILLISECONDS}", report.within(time, MOST_MILLISECONDS)]
        for name, time in times.items()
    ]
    return f"The median of {rounds} rounds.\n\n{report.table(header, rows)}"
