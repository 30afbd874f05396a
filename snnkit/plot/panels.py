"""Each plot as a `Panel`, and the marks to make your own. Widgets redraw these in milliseconds.

>>> steps = torch.arange(50)
>>> panel = Panel([Line(steps, 0.9**steps, "membrane"), Rule(y=0.5)], "Leak", "time step")
>>> draw(panel).get_xlabel()
'time step'
"""

# ruff: noqa: F401
from snnkit.plot.activity import firing_rates, heat_map, image, membrane, raster
from snnkit.plot.axis import limits
from snnkit.plot.bars import bars, cost, horizontal_bars
from snnkit.plot.benchmarks import chart_and_notes as throughput
from snnkit.plot.classes import confusion, prediction, votes
from snnkit.plot.learning import history, surrogates
from snnkit.plot.marks import Bars, Boxes, Dots, HorizontalBars, Image, Line, Panel, Rule, Text
from snnkit.plot.sources import counted
from snnkit.plot.style import color
from snnkit.plot.view import View, draw
