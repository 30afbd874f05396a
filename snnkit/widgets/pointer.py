"""Hover and zoom on a widget's own picture, which is far quicker to redraw than a plotly chart."""

from __future__ import annotations

import dataclasses
import html
import json
from typing import Callable

import ipywidgets
import numpy as np
import traitlets

from snnkit.plot.axis import Axis
from snnkit.plot.marks import Panel
from snnkit.plot.style import BLUE, DARK_INK, GREY

LIVE = "snnkit-live"  # the class of a picture that answers the pointer
_NARROWEST = 1e-3  # share of an axis; the ticks of a narrower view would all read the same

# Hovering stays in the browser. A dragged box goes to the kernel through a hidden text field, as
# shares of the axes: [[left, right], [bottom, top]]. A thin box leaves the other axis whole.
_SCRIPT = """if (!window.snnkitPointer) {
  window.snnkitPointer = true;
  const [tip, box] = ["snnkit-tip", "snnkit-box"].map(className =>
    Object.assign(document.body.appendChild(document.createElement("div")), {className}));
  const marks = event => event.target.closest?.(".snnkit-live .snnkit-marks");
  const place = (it, sizes) => { for (const key in sizes) it.style[key] = sizes[key] + "px" };
  const send = (target, shares) => {
    const field = target.closest(".snnkit").querySelector(".snnkit-pointer input");
    field.value = JSON.stringify(shares);
    field.dispatchEvent(new Event("change", {bubbles: true}));
  };
  const span = (from, to, low, high) => Math.abs(to - from) < 12 ? [low, high]
    : [Math.max(Math.min(from, to), low), Math.min(Math.max(from, to), high)];
  let drag = null;
  const dragged = event => {
    const axes = drag.marks.firstChild.getBoundingClientRect();
    const [left, right] = span(drag.x, event.clientX, axes.left, axes.right);
    const [top, bottom] = span(drag.y, event.clientY, axes.top, axes.bottom);
    place(box, {left, top, width: right - left, height: bottom - top});
    box.hidden = right - left == axes.right - axes.left && bottom - top == axes.bottom - axes.top;
    return [[left, right].map(x => (x - axes.left) / axes.width),
            [bottom, top].map(y => (axes.bottom - y) / axes.height)];
  };
  const hover = event => {
    tip.textContent = marks(event) && event.target.getAttribute("aria-label");
    tip.hidden = !tip.textContent;
    place(tip, {left: Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth)),
                top: Math.max(0, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight))});
  };
  const stop = () => { drag = null; tip.hidden = box.hidden = true };
  const handlers = {
    pointerdown(event) {
      if (tip.textContent || marks(event)) hover(event);
      if (marks(event) && !event.button)
        drag = {marks: marks(event), x: event.clientX, y: event.clientY};
    },
    pointermove(event) {
      if (drag) { dragged(event); tip.hidden ||= !box.hidden }
      else if (tip.textContent || marks(event)) hover(event);
    },
    pointerup(event) {
      if (drag?.marks.isConnected && !box.hidden) send(drag.marks, dragged(event));
      drag = null;
      box.hidden = true;
    },
    dblclick(event) { if (marks(event)) send(event.target, []) },
    pointercancel: stop,
    scroll: stop,
  };
  for (const type in handlers) window.addEventListener(type, handlers[type], true);
  stop();
}"""
_STYLE = f"""<style onload="{html.escape(_SCRIPT)}">
.{LIVE} {{ user-select: none; -webkit-user-select: none; touch-action: pan-y pinch-zoom; }}
.{LIVE} .snnkit-marks {{ cursor: crosshair; }}
.{LIVE} .snnkit-marks > :not([pointer-events]) {{ pointer-events: none; }}
.snnkit-tip, .snnkit-box {{ position: fixed; z-index: 10000; pointer-events: none; }}
.snnkit-box {{ outline: 1px solid {BLUE}; background: {BLUE}22; }}
.snnkit-tip {{
  width: max-content; max-width: min(420px, 90vw); padding: 4px 8px; border: 1px solid {GREY};
  background: white; color: {DARK_INK}; font: 13px/1.4 Helvetica, Arial, sans-serif;
  white-space: pre-line; overflow-wrap: anywhere;
}}
</style>"""


class Pointer(ipywidgets.Box):
    """A hidden part of a widget that has one panel. It keeps the box that was dragged on it.

    Attributes:
        window: the part in view, as shares of the x and the y axis; None for all of it.
    """

    def __init__(self, redraw: Callable[[], None]) -> None:
        self.window: np.ndarray | None = None
        self.field, self._redraw = ipywidgets.Text(), redraw
        super().__init__([ipywidgets.HTML(_STYLE), self.field], layout={"display": "none"})
        self.add_class("snnkit-pointer")
        self.field.observe(self._received, "value")

    def _received(self, change: traitlets.Bunch) -> None:
        if not change.new:
            return
        self.field.value = ""  # so that the same box can be sent again
        shares = json.loads(change.new)
        if shares:
            shown = [(0, 1)] * 2 if self.window is None else self.window
            inner = np.array([np.interp(part, (0, 1), ends) for part, ends in zip(shares, shown)])
            if np.diff(inner).min() >= _NARROWEST:
                self.window = inner
        else:
            self.window = None
        self._redraw()

    def zoomed(self, panel: Panel) -> Panel:
        """`panel` with the limits of the part in view."""
        if self.window is None:
            return panel
        x, y = (Axis(panel, name).part(shares) for name, shares in zip("xy", self.window))
        return dataclasses.replace(panel, xlim=x, ylim=y)
