"""What a network would cost on a chip, and how to make it cheaper. See `docs/deploy.md`."""

from snnkit.deploy.counting import cost
from snnkit.deploy.quantizing import quantize
from snnkit.deploy.report import Cost, Energy

__all__ = ["Cost", "Energy", "cost", "quantize"]
