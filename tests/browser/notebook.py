"""Drives one notebook of the site through Playwright."""

import ast
from pathlib import Path
from urllib.parse import quote, urlsplit

HERE = Path(__file__).parent
PATIENCE_MS = 600_000


class Notebook:
    """A notebook in JupyterLab, with a kernel that has started and imported nothing of ours."""

    def __init__(self, browser, site_url, name):
        self.context = browser.new_context(viewport={"width": 1280, "height": 900})
        self.hosts = set()
        self.console_errors = []
        self.context.on("request", lambda request: self.hosts.add(urlsplit(request.url).hostname))
        self.context.on("console", self._hear)
        self.context.add_init_script(path=HERE / "driver.js")

        self.page = self.context.new_page()
        self.page.goto(f"{site_url}lab/index.html?path={quote(name)}")
        self.page.wait_for_function("driver.kernel?.status === 'idle'", timeout=180_000)
        self.execute("pass")
        (self._worker,) = self.page.workers
        self._worker.evaluate((HERE / "probe.js").read_text(encoding="utf-8") + "null")

    @property
    def probe(self):
        """The count of `dispatches` and the list of `errors` that WebGPU itself has seen."""
        return self._worker.evaluate("probe")

    def load(self, text):
        """Replaces the cells with another notebook's, and forgets the kernel's variables."""
        self.execute("import sys\nif wt := sys.modules.get('webtensor'): wt.use('auto')\n%reset -f")
        self.page.evaluate("text => driver.panel.model.fromString(text)", text)

    def run_all_cells(self):
        """Runs the notebook to its end, and returns every output."""
        cells = self._perform("runAllCells")
        outputs = checked([output for cell in cells for output in cell["outputs"]])
        assert all(cell["execution_count"] for cell in cells), "some cells never ran"
        return outputs

    def execute(self, code):
        """Runs code in the kernel, and returns what it printed."""
        return printed(checked(self._perform("execute", code)))

    def value(self, expression):
        """The value of an expression in the kernel. It must print as a Python literal."""
        return ast.literal_eval(self.execute(f"print(repr({expression}))"))

    def _perform(self, *task):
        self.page.evaluate("task => driver.start(...task)", list(task))
        finished = self.page.wait_for_function("driver.outcome", polling=200, timeout=PATIENCE_MS)
        outcome = finished.json_value()
        assert "failure" not in outcome, outcome["failure"]
        return outcome["outputs"]

    def _hear(self, message):
        source = message.location["url"]
        # The browser asks the host's root for an icon unprompted.
        if message.type == "error" and not source.endswith("/favicon.ico"):
            self.console_errors.append(f"{message.text} ({source})")


def printed(outputs, stream="stdout"):
    """The text that went to a stream."""
    return "".join("".join(output["text"]) for output in outputs if output.get("name") == stream)


def checked(outputs):
    for output in outputs:
        assert output["output_type"] != "error", "\n".join([printed(outputs), *output["traceback"]])
    return outputs
