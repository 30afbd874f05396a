"""The plain functions behind the widgets, which the code that a widget writes calls too."""

from snnkit.analysis.coding import break_even, coding_error, decoded, encoded, synaptic_cost
from snnkit.analysis.gradients import (
    bytes_per_step,
    descend,
    gradient_reach,
    saved_bytes,
    staircase,
    with_surrogate,
)
from snnkit.analysis.hearing import detectors, ear_spikes, lead_tuning, learn_delays
from snnkit.analysis.kernels import kernel_source
from snnkit.analysis.recording import record, scaled, silent_fraction, unpadded
from snnkit.analysis.responses import f_i_curve, nullclines, response, stimulus
from snnkit.analysis.samples import example_labels, example_lengths, examples, sequence_scaling
from snnkit.analysis.stepping import adjusted, follow, terms

__all__ = [
    "adjusted",
    "break_even",
    "bytes_per_step",
    "coding_error",
    "decoded",
    "descend",
    "detectors",
    "ear_spikes",
    "encoded",
    "example_labels",
    "example_lengths",
    "examples",
    "f_i_curve",
    "follow",
    "gradient_reach",
    "kernel_source",
    "lead_tuning",
    "learn_delays",
    "nullclines",
    "record",
    "response",
    "saved_bytes",
    "scaled",
    "sequence_scaling",
    "silent_fraction",
    "staircase",
    "stimulus",
    "synaptic_cost",
    "terms",
    "unpadded",
    "with_surrogate",
]
