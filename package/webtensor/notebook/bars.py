"""Progress bars: tqdm's, drawn as HTML in a notebook. Its own notebook bars need ipywidgets."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from webtensor.notebook import page


def progress(iterable: Iterable[Any] | None = None, desc: str | None = None, **options: Any) -> Any:
    """A tqdm progress bar, with tqdm's options and methods. Outside a notebook it is on stderr."""
    return (_PageBar if page.is_open() else _Bar)(iterable, desc, **options)


class _Bar(tqdm):  # type: ignore[misc]
    monitor_interval = 0  # Its monitor is a thread, and Python in a browser has none.


class _PageBar(_Bar):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._output = page.Output()
        super().__init__(*arguments, **options, gui=True)
        if not (self.disable or self.delay):
            self.display()

    def display(self, *_: Any, **__: Any) -> None:
        state = self.format_dict
        count = "{n_fmt}/{total_fmt} [{elapsed}<{remaining}" if self.total else "{n_fmt} [{elapsed}"
        figures = self.format_meter(**state | {"bar_format": count + ", {rate_fmt}{postfix}]"})
        html = page.render("bar", label=self.desc, done=self.n, total=self.total, figures=figures)
        self._output.draw(html, f"{self.desc} {figures}".strip())

    def clear(self, *_: Any, **__: Any) -> None:
        """Printed text goes below the bar, so nothing has to make room for it."""

    def close(self) -> None:
        if getattr(self, "disable", True):  # Bad options leave it unset.
            return
        super().close()
        if self.leave or (self.leave is None and not self.pos):
            self._ema_dt = lambda: None  # As in a terminal, the last rate is the overall one.
            self.display()
        else:
            self._output.draw("", "")
