"""Say what is wrong with a training run, and what to try."""

from __future__ import annotations

from typing import Iterator

from torch import nn

from snnkit import _checks
from snnkit.training.history import DROPPED, RATE

SILENT = 1e-4  # spikes per neuron and step
SATURATED = 0.95
MANY_DROPPED = 0.1  # of a layer's spikes

_IF_SILENT = "a lower learning rate, a lower threshold, larger weights or inputs, or more steps"
_IF_SATURATED = (
    "scaling the input (Standardize), a lower learning rate, a higher threshold or smaller weights"
)


class TrainingWarning(UserWarning):
    """Training goes on, but a layer or a class is silent or saturated, or spikes are dropped.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", TrainingWarning)  # a fit here would stop at the first
    """


def activity_faults(
    summary: dict[str, float], class_rates: dict[str, float]
) -> Iterator[tuple[str, str]]:
    """Each fault in a stretch of training, as (a key for it, its message)."""
    when = f"by step {summary['step']}"
    for column, rate in summary.items():
        layer = f"Layer {column[len(RATE) :]!r}"
        if column.startswith(RATE) and rate < SILENT:
            yield f"silent {layer}", (
                f"{layer} is silent {when}: its firing rate is {rate:.2%}, so the layers after it "
                f"learn nothing about the input. Try {_IF_SILENT}."
            )  # fmt: skip
        if column.startswith(RATE) and rate > SATURATED:
            yield f"saturated {layer}", (
                f"{layer} is saturated {when}: it fires on {rate:.0%} of steps, so its spikes "
                f"carry little information. Try {_IF_SATURATED}."
            )  # fmt: skip

    dropped = {c[len(DROPPED) :]: share for c, share in summary.items() if c.startswith(DROPPED)}
    for path, share in dropped.items():
        if share > MANY_DROPPED:
            yield f"dropped {path}", (
                f"Layer {path!r} dropped {share:.0%} of its spikes {when}, because its list was "
                "full. Try a larger capacity, or a higher threshold so that it fires less."
            )  # fmt: skip

    silent = [label for label, rate in class_rates.items() if rate < SILENT]
    if silent:
        yield "silent classes", (
            f"{_classes_are(silent)} silent {when}: those output neurons do not fire, so they "
            f"cannot win. Try {_IF_SILENT}, or a population of neurons for each class."
        )  # fmt: skip
    saturated = [label for label, rate in class_rates.items() if rate > SATURATED]
    if saturated:
        yield "saturated classes", (
            f"{_classes_are(saturated)} saturated {when}: those output neurons fire whatever the "
            f"input is. Try {_IF_SATURATED}."
        )  # fmt: skip


def _classes_are(labels: list[str]) -> str:
    listed = ", ".join(labels[:10]) + (", ..." if len(labels) > 10 else "")
    return f"Class {listed} is" if len(labels) == 1 else f"Classes {listed} are"


def broken_weights(net: nn.Module) -> str | None:
    """The cause to report if some weights are not finite."""
    broken = [name for name, weight in net.named_parameters() if not _checks.all_finite(weight)]
    if not broken:
        return None
    return (
        f"NaN or infinity has reached the weights {', '.join(broken)}, as happens when the "
        "learning rate is too high or a gradient overflows. Build the network again, and try a "
        "lower learning rate or a gentler surrogate."
    )


def bad_loss(value: float) -> str:
    """The cause to report if the loss alone is not finite."""
    return (
        f"The loss is {value}, though the data and weights are finite. Look for a division by "
        "zero or a log of zero in the loss, or lower the learning rate."
    )
