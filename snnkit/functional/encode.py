"""Turn values into spikes, or into rates for them. Results keep the input's dtype and device."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.functional.sequences import Sequences, like, time_first

__all__ = ["delta", "latency", "rate", "spectrogram", "tuning_curves"]

_WINDOW = 0.032  # seconds of sound in one step of a spectrogram
_DECIBELS = 70  # from its loudest value down to silence


def _intensities(encoder: str, x: Tensor) -> Tensor:
    x = _checks.floats(f"The input of encode.{encoder}", x).detach()
    if x.numel() and _checks.is_readable(x):
        _checks.finite(f"The input of encode.{encoder}", x)
        low, high = float(x.min()), float(x.max())
        if low < 0 or high > 1:
            scaling = "x / 255" if low >= 0 and high <= 255 else "(x - low) / (high - low)"
            raise ValueError(
                f"encode.{encoder} expects values in [0, 1], got values from {low:g} to {high:g}. "
                f"Scale them first, for example with {scaling}."
            )
    return x


def rate(x: Tensor, steps: int, *, generator: torch.Generator | None = None) -> Tensor:
    """At each step, fire with probability `x`. Maps `[...]` in [0, 1] to `[steps, ...]`.

    >>> rate(torch.tensor([0.0, 1.0]), steps=3).sum(0)
    tensor([0., 3.])
    """
    x = _intensities("rate", x)
    shape = (_checks.whole_number("steps", steps), *x.shape)
    dtype = _checks.compute_dtype(x.dtype)
    draws = torch.rand(shape, dtype=dtype, device=x.device, generator=generator)
    return (draws < x).to(x.dtype)


def latency(x: Tensor, steps: int) -> Tensor:
    """Fire once, at step round((1 - x)(steps - 1)), and never for 0. Maps to `[steps, ...]`.

    >>> latency(torch.tensor([1.0, 0.5]), steps=5).argmax(0)
    tensor([0, 2])
    """
    x = _intensities("latency", x)
    steps = _checks.whole_number("steps", steps)
    when = torch.round((1 - x.to(_checks.compute_dtype(x.dtype))) * (steps - 1))
    clock = torch.arange(steps, device=x.device).reshape(steps, *[1] * x.dim())
    return ((clock == when) & (x > 0)).to(x.dtype)


def delta(x: Tensor, threshold: float) -> Tensor:
    """Give 1 or -1 when a signal `[T, ...]` is `threshold` above or below the last emitted level.

    The level starts at `x[0]` and moves by one threshold with each spike, so
    `x[0] + threshold * spikes.cumsum(0)` follows the signal, and slow drifts are not lost.

    >>> delta(torch.tensor([0.0, 0.3, 0.6, 0.9, 0.0]), threshold=0.5)
    tensor([ 0.,  0.,  1.,  0., -1.])
    """
    if isinstance(x, Sequences):
        encoded = delta(time_first(x)[0], threshold)
        return like(x, encoded.transpose(0, 1) if x.batch_first else encoded)
    x = _checks.floats("The input of encode.delta", x).detach()
    threshold = _checks.positive("threshold", threshold)
    if x.dim() == 0 or len(x) == 0:
        raise ValueError(f"encode.delta expects a signal [time, ...], got shape {list(x.shape)}.")
    _checks.finite("The input of encode.delta", x)

    signal = x.to(_checks.compute_dtype(x.dtype))
    level, spikes = torch.zeros_like(signal[0]), []
    for height in (signal - signal[0]) / threshold:
        gap = height - level
        spikes.append(gap.sign() * (gap.abs() >= 1 - 1e-5))  # so that 0.3 - 0.2 reaches 0.1
        level = level + spikes[-1]
    return torch.stack(spikes).to(x.dtype) + 0  # adding 0 turns -0 into 0


def tuning_curves(x: Tensor, neurons: int, *, low: float = 0, high: float = 1) -> Tensor:
    """The population code of a real value. Maps `[...]` to rates in [0, 1], `[..., neurons]`.

    Preferred values are evenly spaced from `low` to `high`. Each neuron's rate is a Gaussian
    around its own, with that spacing as standard deviation. Pass the result to `rate`.

    >>> tuning_curves(torch.tensor([0.0, 0.5]), neurons=5).argmax(-1)
    tensor([0, 2])
    """
    given, x = x, _checks.floats("The input of encode.tuning_curves", x)
    _checks.finite("The input of encode.tuning_curves", x)
    neurons = _checks.whole_number("neurons", neurons, least=2)
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"low must be below high, and both finite; got low={low}, high={high}.")
    dtype = _checks.compute_dtype(x.dtype)
    preferred = torch.linspace(low, high, neurons, dtype=dtype, device=x.device)
    distance = (x.unsqueeze(-1) - preferred) * (neurons - 1) / (high - low)
    return like(given, torch.exp(-(distance**2) / 2).to(x.dtype))


def spectrogram(
    sound: Tensor,
    sample_rate: float,
    *,
    bands: int = 32,
    hop: float = 0.01,
    highest: float = 4000,
) -> Tensor:
    """How loud each band of pitch is over time. Maps `[samples]` to `[steps, bands]` in [0, 1].

    There is a step every `hop` seconds, which hears the 32 ms around it (or two hops, if that is
    more). The bands are evenly spaced on the mel scale, up to `highest` hertz. 1 is the loudest
    value and 0 lies 70 dB or more below it, so neither the volume nor the sample rate matters.
    The channels of a sound `[samples, channels]` are heard together.

    >>> tone = torch.sin(2 * torch.pi * 1000 * torch.arange(8000) / 16000)
    >>> levels = spectrogram(tone, 16000)
    >>> levels.shape, int(levels[25].argmax())
    (torch.Size([50, 32]), 14)
    """
    sound = _checks.floats("The input of encode.spectrogram", sound).detach()
    sample_rate, hop = _checks.positive("sample_rate", sample_rate), _checks.positive("hop", hop)
    bands, highest = _checks.whole_number("bands", bands), _checks.positive("highest", highest)
    if sound.dim() not in (1, 2) or sound.numel() == 0 or sound[0].numel() > len(sound):
        raise ValueError(
            "encode.spectrogram expects one sound, [samples] or [samples, channels], got shape "
            f"{list(sound.shape)}. Put time first."
        )
    if hop * sample_rate < 1:
        raise ValueError(
            f"hop is {hop:g} s, less than one sample at {sample_rate:g} Hz. Give hop in seconds "
            "and sample_rate in hertz."
        )
    _checks.finite("The input of encode.spectrogram", sound)

    signal = sound.to(_checks.compute_dtype(sound.dtype)).reshape(len(sound), -1).T
    signal = signal - signal.mean(1, keepdim=True)  # a microphone's offset is not sound
    signal = signal / signal.abs().max().clamp(min=1e-30)
    width = max(2, round(max(_WINDOW, 2 * hop) * sample_rate))
    frames = torch.nn.functional.pad(signal, (width // 2, width)).unfold(1, width, 1)
    steps = max(1, round(len(sound) / (hop * sample_rate)))
    centres = (torch.arange(steps, dtype=torch.float64) * hop * sample_rate).round().long()
    window = torch.hann_window(width).to(signal)
    narrowest = 700 * math.expm1(math.log1p(highest / 700) / (bands + 1))  # in hertz
    size = max(2 * width, math.ceil(sample_rate / max(narrowest, 1)))  # so that no band is empty
    filters = _mel_filters(torch.fft.rfftfreq(size, 1 / sample_rate), bands, highest).to(signal)
    chunks = centres.split(256)  # so that a long sound's spectra are never all in memory
    spectra = (torch.fft.rfft(frames[:, at] * window, size) for at in chunks)
    power = torch.cat([spectrum.abs().square().sum(0) @ filters for spectrum in spectra])
    decibels = 10 * torch.log10(power / power.max().clamp(min=1e-30))
    return (1 + decibels / _DECIBELS).clamp(min=0).to(sound.dtype)


def _mel_filters(hertz: Tensor, bands: int, highest: float) -> Tensor:
    """`[frequencies, bands]`: triangles that each reach to their neighbours' peaks."""
    position = torch.log1p(hertz / 700) / math.log1p(highest / 700) * (bands + 1)
    return (1 - (position[:, None] - torch.arange(1, bands + 1)).abs()).clamp(min=0)
