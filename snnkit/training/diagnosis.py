"""Say what is wrong with a training run, and what to try."""

from __future__ import annotations

from torch import nn

from snnkit import _checks
from snnkit.training.history import DROPPED, RATE, Row

SILENT = 1e-4  # spikes per neuron and step
SATURATED = 0.95
MANY_DROPPED = 0.1  # of a layer's spikes

_IF_SILENT = "a lower learning rate, a lower threshold, larger weights or inputs, or more steps"
_IF_SATURATED = (
    "scaling the input (Standardize), a lower learning rate, a higher threshold or smaller weights"
)
BAD_LOSS = (
    "The loss is {}, though the data and weights are finite. Look for a division by zero or a log "
    "of zero in the loss, or lower the learning rate."
)


class TrainingWarning(UserWarning):
    """Training goes on, but something is silent or saturated, or drops spikes.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", TrainingWarning)  # a fit here would stop at the first
    """


def activity_faults(summary: Row, class_rates: dict[str, float]) -> dict[str, str]:
    """The message for each fault in a stretch of training. Saved runs hold the keys: keep them."""
    faults, when = {}, f"by step {summary['step']}"
    for column, value in summary.items():
        path = column.partition(".")[2]
        if column.startswith(RATE) and value < SILENT:
            faults[f"silent Layer {path!r}"] = (
                f"Layer {path!r} is silent {when}: its firing rate is {value:.2%}, so the layers "
                f"after it learn nothing about the input. Try {_IF_SILENT}."
            )
        elif column.startswith(RATE) and value > SATURATED:
            faults[f"saturated Layer {path!r}"] = (
                f"Layer {path!r} is saturated {when}: it fires on {value:.0%} of steps, so its "
                f"spikes carry little information. Try {_IF_SATURATED}."
            )
        elif column.startswith(DROPPED) and value > MANY_DROPPED:
            faults[f"dropped {path}"] = (
                f"Layer {path!r} dropped {value:.0%} of its spikes {when}, because its list was "
                "full. Try a larger capacity, or a higher threshold so that it fires less."
            )
    if silent := [label for label, rate in class_rates.items() if rate < SILENT]:
        faults["silent classes"] = (
            f"{_classes_are(silent)} silent {when}: those output neurons do not fire, so they "
            f"cannot win. Try {_IF_SILENT}, or a population of neurons for each class."
        )
    if saturated := [label for label, rate in class_rates.items() if rate > SATURATED]:
        faults["saturated classes"] = (
            f"{_classes_are(saturated)} saturated {when}: those output neurons fire whatever the "
            f"input is. Try {_IF_SATURATED}."
        )
    return faults


def _classes_are(labels: list[str]) -> str:
    listed = ", ".join(labels[:10]) + (", ..." if len(labels) > 10 else "")
    return f"Class {listed} is" if len(labels) == 1 else f"Classes {listed} are"


def broken_weights(net: nn.Module) -> str | None:
    """The cause to report if some weights are not finite."""
    weights = [pair for pair in net.named_parameters() if not nn.parameter.is_lazy(pair[1])]
    broken = [name for name, weight in weights if not _checks.all_finite(weight)]
    for name, x in net.named_buffers():  # which may well hold infinity, as a bound or a mask
        if x.is_floating_point() and _checks.is_readable(x) and x.isnan().any():
            broken.append(name)
    if not broken:
        return None
    return (
        f"NaN or infinity has reached the weights {', '.join(broken)}, as happens when the "
        "learning rate is too high or a gradient overflows. Build the network again, and try a "
        "lower learning rate or a gentler surrogate."
    )
