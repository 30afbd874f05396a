"""Train a network to keep within its spike lists, and to learn while it is still silent."""

from __future__ import annotations

from contextlib import contextmanager, nullcontext
from typing import Any, ContextManager, Iterator

from torch import Tensor, nn

from snnkit import _checks
from snnkit.network import SpikeList
from snnkit.neurons import Trace
from snnkit.neurons.recording import Activity, Recorded

DEFAULTS = {"overflow": 3.0, "list_warmup": 0.1}
_START = -100.0  # the second threshold at the first step, as Finkbeiner and Neftci have it
_HALVINGS = 10  # of its distance from the final value, which leaves a tenth of the threshold
# The loss on overflow grows from nothing over this share of the run, and at least this many steps.
# Any sooner, it silences a layer that begins far over its lists.
_RAMP, _RAMP_UPDATES = 0.5, 100


def overflow_in(recorded: Recorded) -> Tensor | float:
    """The spikes dropped for each slot, summed over the layers."""
    found = [each.overflow for _, each in recorded if isinstance(each, (Activity, Trace))]
    return sum(each for each in found if each is not None)


class ListTraining:
    """What `fit` adds for each `SpikeList`: a loss on overflow, and a rising second threshold.

    An option that is None takes its default, or on resuming the saved run's value.
    """

    def __init__(self, net: nn.Module, overflow: float | None, warmup: float | None) -> None:
        self.layers = [layer for layer in net.modules() if isinstance(layer, SpikeList)]
        self._ramp = 0.0
        options = {"overflow": overflow, "list_warmup": warmup}
        self._given = {
            name: 0.0 if value == 0 else _checks.positive(f"{name}, unless it is 0,", value)
            for name, value in options.items()
            if value is not None
        }
        if self._given.get("list_warmup", 0) > 1:
            raise ValueError(f"list_warmup is a share of the run, from 0 to 1; got {warmup}.")
        self.settings = {**DEFAULTS, **self._given} if self.layers else {}

    def resume(self, saved: dict[str, Any]) -> None:
        """Go on as a run with these settings began. Release 0.1.0 had neither option."""
        for name in self.settings:
            self.settings[name] = self._given.get(name, saved.setdefault(name, 0.0))

    @property
    def overflow_weight(self) -> float:
        """The factor on the overflow at this point of the run."""
        return self.settings.get("overflow", 0) * self._ramp

    def penalty(self, recorded: Recorded) -> Tensor | float:
        """What the overflow adds to the loss."""
        return self.overflow_weight * overflow_in(recorded) if self.overflow_weight else 0.0

    def at(self, done: int, total: int) -> ContextManager[None]:
        """Set the penalty and the second thresholds for the update after `done` of `total`."""
        progress = done / total
        self._ramp = min(1.0, progress / _RAMP, done / _RAMP_UPDATES)
        warmup = self.settings.get("list_warmup", 0)
        if progress >= warmup:
            return nullcontext()
        return self._lowered(int(_HALVINGS * progress / warmup))

    @contextmanager
    def _lowered(self, halvings: int) -> Iterator[None]:
        final = {layer: layer.gradient_threshold for layer in self.layers}
        try:
            for layer, share in final.items():
                if share is not None and share > _START:
                    layer.gradient_threshold = share - (share - _START) / 2**halvings
            yield
        finally:
            for layer, share in final.items():
                layer.gradient_threshold = share
