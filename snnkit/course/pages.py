"""The HTML edition: one page a lesson, with its formulas and pictures inside it."""

from __future__ import annotations

import base64
import functools
import html
import io
import re
from typing import Collection

from matplotlib import mathtext, rc_context
from matplotlib.font_manager import FontProperties
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from plotly.io import to_html
from plotly.offline import get_plotlyjs
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from snnkit.course import notebooks, source

_LINK = re.compile(r'<a href="([\w-]+)\.ipynb">(.*?)</a>')
_POINTS = 12  # the size that formulas are drawn at; on the page they follow the text's
_STYLE = """
body { max-width: 52rem; margin: 2rem auto; padding: 0 1rem; color: #1a1a1a; background: white;
       font: 17px/1.6 system-ui, sans-serif }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
code { font-size: 0.88em }
pre { font-size: 13px; line-height: 1.5; white-space: pre-wrap; overflow-x: auto; margin: 0 }
.highlight { padding: 0.7rem 1rem; margin: 1rem 0; border-radius: 4px }
.output { margin: 0.6rem 0; overflow-x: auto } .output img { max-width: 100% }
.formula { display: block; text-align: center; margin: 1rem 0; overflow-x: auto }
table { border-collapse: collapse; border: 0 } .anchor-link { display: none }
td, th { border: 0; border-bottom: 1px solid #ddd; padding: 0.3rem 0.7rem; text-align: left }
details { border-left: 4px solid #0072b2; padding: 0.3rem 1rem; margin: 1rem 0 }
summary { cursor: pointer }
"""


def file_name(lesson: str) -> str:
    return "index.html" if lesson == source.INDEX else f"{lesson}.html"


def render(notebook: NotebookNode, linked: Collection[str]) -> str:
    """A notebook as a page that needs no other file. Only lessons in `linked` stay links."""
    body = "\n".join(map(_cell, notebook["cells"]))
    body = _LINK.sub(
        lambda m: f'<a href="{file_name(m[1])}">{m[2]}</a>' if m[1] in linked else m[2], body
    )
    if "Plotly.newPlot" in body:
        body = f"<script>{get_plotlyjs()}</script>\n{body}"
    if source.INDEX in linked:
        body = f'<nav><a href="index.html">All lessons</a></nav>\n{body}'
    title = html.escape(notebook["cells"][0]["source"].splitlines()[0].lstrip("# "))
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{HtmlFormatter().get_style_defs('.highlight')}{_STYLE}"
        f"</style></head>\n<body>{body}</body></html>\n"
    )


def _cell(cell: NotebookNode) -> str:
    if cell["cell_type"] == "markdown":
        return _markdown(cell["source"])
    metadata = cell["metadata"]
    if {"setup", "check"} & set(metadata.get("tags", ())):
        return ""  # they do nothing on a page
    picture = metadata.get("picture")
    outputs = notebooks.picture_outputs(picture) if picture else cell["outputs"]
    shown = "".join(f'<div class="output">{_output(output)}</div>' for output in outputs)
    return highlight(cell["source"], PythonLexer(), HtmlFormatter()) + shown


def _output(output: NotebookNode) -> str:
    data = output.get("data") or {"text/plain": output.get("text", "")}
    if "application/vnd.jupyter.widget-view+json" in data:
        return ""
    if "application/vnd.plotly.v1+json" in data:
        figure = data["application/vnd.plotly.v1+json"]
        return to_html(figure, include_plotlyjs=False, full_html=False, validate=False)
    if data.get("text/html", "").lstrip().startswith("<script"):
        return ""  # plotly 5's loader for Jupyter; the page has its own copy of plotly
    text = html.escape(data.get("text/plain", ""))
    if "image/png" in data:
        return f'<img alt="{text}" src="data:image/png;base64,{data["image/png"].strip()}">'
    if "text/markdown" in data:
        return _markdown(data["text/markdown"])
    return data.get("text/html") or f"<pre>{text}</pre>"


def _markdown(text: str) -> str:
    return MarkdownWithMath(_FormulaRenderer(escape=False)).render(text)


class _FormulaRenderer(IPythonRenderer):
    """Jupyter's Markdown, with pictures in place of the formulas."""

    def inline_math(self, body: str) -> str:
        return _formula(body, displayed=False)

    def block_math(self, body: str) -> str:
        return f'<span class="formula">{_formula(body, displayed=True)}</span>'


@functools.lru_cache(maxsize=None)
def _formula(latex: str, displayed: bool) -> str:
    """A formula as outlines, drawn by matplotlib, so that it needs neither a script nor a font."""
    latex = " ".join(latex.split())
    drawn = latex.replace(r"\frac", r"\dfrac") if displayed else latex
    svg, font = io.BytesIO(), FontProperties(size=_POINTS, math_fontfamily="cm")
    with rc_context({"savefig.transparent": True, "svg.fonttype": "path"}):
        # A slanted letter leans out of its box, and would be cut off without the space.
        depth = mathtext.math_to_image(rf"${drawn}\;$", svg, font, format="svg")
    # Drop the SVG's header and metadata, which hold web addresses and today's date.
    drawing = re.sub(rb"^.*?(?=<svg)|<metadata>.*?</metadata>", b"", svg.getvalue(), flags=re.S)
    height = float(re.findall(rb'height="([\d.]+)pt"', drawing)[0])
    em = 1.1 / _POINTS
    return (
        f'<img alt="{html.escape(latex)}" '
        f'style="height:{height * em:.2f}em;vertical-align:{-depth * em:.2f}em;margin-right:-.2em" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(drawing).decode()}">'
    )
