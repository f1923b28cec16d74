"""The notebooks' charts. JupyterLab draws Vega-Lite itself, so they work offline."""

import html

import numpy as np
from IPython.display import HTML, display


def show_bars(labels, shares):
    """Draws shares from 0 to 1 as bars, each beside its label."""
    cells = "".join(
        f'<code style="white-space: pre; justify-self: end">{html.escape(str(label))}</code>'
        f'<div><span style="display: inline-block; height: 1em; vertical-align: middle;'
        f' width: {420 * share:.0f}px; background: #4c78a8"></span> {share:.1%}</div>'
        for label, share in zip(labels, shares, strict=True)
    )
    grid = "display: grid; grid-template-columns: max-content auto; gap: 4px 8px"
    display(HTML(f'<div style="{grid}">{cells}</div>'))


def show_timings(timings):
    """Draws {job: {contender: milliseconds}} as a bar chart for each job."""
    rows = [
        {"job": job, "contender": contender, "ms": ms, "label": f"{ms:,.1f} ms"}
        for job, times in timings.items()
        for contender, ms in times.items()
    ]
    # JupyterLite drops every None on its way to the page, so the chart uses none.
    bars = {
        "width": 420,
        "encoding": {
            "x": {"field": "ms", "type": "quantitative"},
            "y": {"field": "contender", "type": "nominal", "title": ""},
            "color": {"field": "contender"},  # Of the labels too, or a dark theme hides them.
        },
        "layer": [
            {"mark": "bar"},
            {
                "mark": {"type": "text", "align": "left", "dx": 4},
                "encoding": {"text": {"field": "label"}},
            },
        ],
    }
    heading = {"labelOrient": "top", "labelAnchor": "start", "labelFontSize": 13}
    chart = {
        "data": {"values": rows},
        "facet": {"row": {"field": "job", "title": "", "sort": [*timings], "header": heading}},
        "spec": bars,
        "resolve": {"scale": {"x": "independent"}},
        "config": {
            "view": {"strokeWidth": 0},
            "axisX": {"disable": True},
            "legend": {"disable": True},
        },
    }
    display({"application/vnd.vegalite.v5+json": chart, "text/plain": str(timings)}, raw=True)


class LiveCurve:
    """A line chart on a logarithmic scale, which redraws itself as points are added."""

    def __init__(self, title, steps):
        self.title, self.steps, self.points = title, steps, []
        self._output = display({"text/plain": title}, raw=True, display_id=True)

    def add(self, step, value):
        self.points.append({"step": step, "value": float(value)})
        chart = {
            "width": 480,
            "height": 200,
            # Neither JSON nor the scale has a place for the other values.
            "data": {"values": [p for p in self.points if 0 < p["value"] < np.inf]},
            "mark": {"type": "line", "point": True},
            "encoding": {
                "x": {
                    "field": "step",
                    "type": "quantitative",
                    "scale": {"domain": [0, self.steps]},
                },
                "y": {
                    "field": "value",
                    "type": "quantitative",
                    "title": self.title,
                    "scale": {"type": "log"},
                },
            },
        }
        text = f"{self.title} at step {step}: {float(value):.4g}"
        bundle = {"application/vnd.vegalite.v5+json": chart, "text/plain": text}
        self._output.update(bundle, raw=True)
