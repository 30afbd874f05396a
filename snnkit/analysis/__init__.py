"""The plain functions behind the widgets, which the code that a widget writes calls too."""

from snnkit.analysis.budget import digit_accuracies, digit_cost, digit_networks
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
from snnkit.analysis.plasticity import (
    correlated_spikes,
    cue_network,
    cue_task,
    cue_trainer,
    find_correlated,
    peak_bytes,
    rule_memory,
    stdp_window,
)
from snnkit.analysis.recording import record, scaled, silent_fraction, unpadded
from snnkit.analysis.responses import f_i_curve, nullclines, response, stimulus
from snnkit.analysis.samples import example_labels, example_lengths, examples, sequence_scaling
from snnkit.analysis.stepping import adjusted, follow, terms

__all__ = [
    "adjusted",
    "break_even",
    "bytes_per_step",
    "coding_error",
    "correlated_spikes",
    "cue_network",
    "cue_task",
    "cue_trainer",
    "decoded",
    "descend",
    "detectors",
    "digit_accuracies",
    "digit_cost",
    "digit_networks",
    "ear_spikes",
    "encoded",
    "example_labels",
    "example_lengths",
    "examples",
    "f_i_curve",
    "find_correlated",
    "follow",
    "gradient_reach",
    "kernel_source",
    "lead_tuning",
    "learn_delays",
    "nullclines",
    "peak_bytes",
    "record",
    "response",
    "rule_memory",
    "saved_bytes",
    "scaled",
    "sequence_scaling",
    "silent_fraction",
    "staircase",
    "stdp_window",
    "stimulus",
    "synaptic_cost",
    "terms",
    "unpadded",
    "with_surrogate",
]
