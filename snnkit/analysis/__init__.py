"""The plain functions behind the widgets, which the code that a widget writes calls too."""

from snnkit.analysis.stepping import adjusted, follow, spike_input, terms

__all__ = ["adjusted", "follow", "spike_input", "terms"]
