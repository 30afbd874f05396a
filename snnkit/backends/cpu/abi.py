"""The structures of `ops/cpu/abi.h`, which documents them."""

from __future__ import annotations

from ctypes import POINTER, Structure, c_double, c_int64, c_void_p

OPERATIONS = (
    "neuron_forward",
    "neuron_backward",
    "scan",
    "linear_forward",
    "linear_weight_gradient",
    "linear_listed_gradient",
    "readout_forward",
    "readout_backward",
    "recurrent_forward",
    "recurrent_backward",
    "list_spikes",
    "conv_forward",
    "conv_input_gradient",
    "conv_weight_gradient",
    "few_rows_forward",
    "few_rows_weight_gradient",
    "find_step",
)


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class FindCall(Structure):
    _fields_ = (("digest", c_int64), ("step", c_void_p))


class Field(Structure):
    _fields_ = (
        *_fields(c_void_p, "initial sequence initial_gradient"),
        *_fields(c_int64, "held carried kept"),
    )


class Setting(Structure):
    _fields_ = (("values", c_void_p), *_fields(c_int64, "count inner"), ("gradient", c_void_p))


class Layer(Structure):
    _fields_ = (
        *_fields(c_int64, "steps batch neurons held"),
        ("step", c_void_p),
        *_fields(c_int64, "field_count output setting_count learns traced reads_input"),
        ("fields", POINTER(Field)),
        ("settings", POINTER(Setting)),
        ("numbers", POINTER(c_double)),
        *_fields(c_void_p, "x x_gradient"),
    )


class Tally(Structure):
    _fields_ = _fields(c_int64, "fired dropped non_finite")


class Events(Structure):
    _fields_ = (*_fields(c_int64, "rows width"), *_fields(c_void_p, "bits values"))


class ScanCall(Structure):
    _fields_ = (("events", Events), *_fields(c_int64, "limit count binary"))


class Synapses(Structure):
    _fields_ = (
        ("outputs", c_int64),
        *_fields(c_void_p, "weight bias output input_gradient weight_gradient bias_gradient"),
    )


class LinearCall(Structure):
    _fields_ = (("events", Events), ("synapses", Synapses))


class Extent(Structure):
    _fields_ = _fields(c_int64, "y x")


class ConvCall(Structure):
    _fields_ = (
        ("events", Events),
        ("synapses", Synapses),
        ("channels", c_int64),
        *_fields(Extent, "image kernel stride padding window pooled"),
        ("winners", c_void_p),
        ("by_events", c_int64),
    )


class ReadoutCall(Structure):
    _fields_ = (
        ("layer", Layer),
        ("synapses", Synapses),
        ("tally", Tally),
    )


class RecurrentCall(Structure):
    _fields_ = (
        ("layer", Layer),
        *_fields(c_void_p, "weight bias first drive"),
        ("binary", c_int64),
    )


class ListCall(Structure):
    _fields_ = (
        ("layer", Layer),
        ("capacity", c_int64),
        ("gradient_threshold", c_double),
        ("membrane", c_int64),
        *_fields(c_void_p, "listed passed"),
        ("tally", Tally),
    )
