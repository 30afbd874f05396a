"""The plain functions behind the widgets, which their views call."""

# ruff: noqa: F401
from snnkit.analysis.answers import attempt, first_difference, follow, numbers_of
from snnkit.analysis.budget import digit_accuracies, digit_cost, digit_networks
from snnkit.analysis.coding import (
    break_even,
    code_of,
    coding_error,
    decoded,
    encoded,
    synaptic_cost,
)
from snnkit.analysis.gradients import (
    bytes_per_step,
    descend,
    gradient_reach,
    saved_bytes,
    staircase,
    with_surrogate,
)
from snnkit.analysis.hearing import detectors, ear_spikes, lead_tuning, learn_delays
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
from snnkit.analysis.printing import equations, kernel_source
from snnkit.analysis.recording import quiet_step, record, scaled, silent_fraction, unpadded
from snnkit.analysis.responses import (
    drive,
    f_i_curve,
    nullclines,
    rates_in,
    response,
    state_of,
    stimulus,
    terms,
)
from snnkit.analysis.samples import (
    Examples,
    digits,
    example_labels,
    example_lengths,
    examples,
    sequence_scaling,
)
from snnkit.analysis.tuning import adjusted, channels, settings, threshold_of, tunables

__all__ = [name for name, it in list(globals().items()) if callable(it)]
