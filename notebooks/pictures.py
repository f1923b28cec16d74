"""Draws the notebooks' pictures and charts with NumPy alone, so that they work offline."""

import base64
import html
import struct
import zlib

import numpy as np
from IPython.display import HTML, display

# A palette is its colours at even steps from 0 to 1.
INK = [(255, 255, 255), (20, 20, 40)]
HEAT = [(0, 0, 4), (87, 16, 110), (188, 55, 84), (249, 142, 9), (252, 255, 164)]


def show_images(images, captions, *, palette=INK, width=56):
    """Shows 2-D arrays of values from 0 to 1 side by side, each above its caption."""
    figures = "".join(
        f'<figure style="margin: 0; text-align: center">'
        f'<img src="{_png_address(np.asarray(image), palette)}" alt="{caption}" width="{width:d}"'
        f' style="image-rendering: pixelated; border: 1px solid #8884">'
        f"<figcaption>{caption}</figcaption></figure>"
        for image, caption in zip(images, (html.escape(str(c)) for c in captions), strict=True)
    )
    display(HTML(f'<div style="display: flex; flex-wrap: wrap; gap: 8px">{figures}</div>'))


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
        },
        "layer": [
            {"mark": "bar", "encoding": {"color": {"field": "contender"}}},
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


def _png_address(image, palette):
    steps = np.linspace(0, 1, len(palette))
    pixels = np.stack([np.interp(image, steps, channel) for channel in np.transpose(palette)], -1)
    height, width = image.shape
    rows = b"".join(b"\0" + row.tobytes() for row in pixels.round().astype(np.uint8))
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),  # 8-bit RGB
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    return "data:image/png;base64," + base64.b64encode(png).decode()
