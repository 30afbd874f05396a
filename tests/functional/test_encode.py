import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import snnkit as sk
from tests.neurons.common import every_dtype, listed

ENCODERS = {
    "rate": lambda x: sk.encode.rate(x, 5),
    "latency": lambda x: sk.encode.latency(x, 5),
    "delta": lambda x: sk.encode.delta(x, 0.1),
    "tuning_curves": lambda x: sk.encode.tuning_curves(x, 5),
}
every_encoder = pytest.mark.parametrize("encoder", ENCODERS.values(), ids=list(ENCODERS))


@every_encoder
@every_dtype
def test_dtype_and_device_are_kept(encoder, dtype):
    x = torch.rand(3, 4).to(dtype)
    assert encoder(x).dtype == dtype
    assert encoder(x.to("meta")).is_meta


@every_encoder
def test_nan_and_raw_pixels_are_refused(encoder):
    with pytest.raises(sk.NonFiniteError):
        encoder(torch.tensor([0.5, float("nan")]))
    with pytest.raises(TypeError, match="x / 255"):
        encoder(torch.tensor([1, 128, 255], dtype=torch.uint8))


@pytest.mark.parametrize("encoder", [sk.encode.rate, sk.encode.latency])
def test_values_out_of_range_are_refused_with_the_scaling(encoder):
    with pytest.raises(ValueError, match=r"from 1 to 255.*x / 255"):
        encoder(torch.tensor([1.0, 128, 255]), 5)
    with pytest.raises(ValueError, match=r"from -0.5 to 1.*\(x - low\)"):
        encoder(torch.tensor([-0.5, 1]), 5)
    with pytest.raises(ValueError, match="steps must be at least 1"):
        encoder(torch.ones(2), 0)


@every_dtype
def test_rate_fires_with_the_given_probability(dtype):
    x, steps = torch.tensor([0, 0.0005, 0.25, 0.9, 1]).to(dtype), 200_000
    found, right = sk.encode.rate(x, steps).double().mean(0), x.double()
    assert ((found - right).abs() <= 4 * (right * (1 - right) / steps).sqrt()).all()


def test_rate_follows_its_generator():
    def draw(seed):
        generator = torch.Generator().manual_seed(seed)
        return sk.encode.rate(torch.full((50,), 0.5), 4, generator=generator)

    assert torch.equal(draw(1), draw(1)) and not torch.equal(draw(1), draw(2))


@pytest.mark.parametrize("neighbour", [0.0, 1.0])
def test_latency_has_a_fixed_scale(neighbour):
    spikes = sk.encode.latency(torch.tensor([0.5, neighbour]), 25)
    assert listed(spikes[:, 0].nonzero()) == [12]


@given(st.floats(0, 1), st.integers(1, 300))
def test_latency_fires_once_and_never_for_zero(value, steps):
    spikes = sk.encode.latency(torch.tensor([value], dtype=torch.float64), steps)
    right = [round((1 - value) * (steps - 1))] if value else []
    assert listed(spikes.flatten().nonzero()) == right


@pytest.mark.parametrize("sign", [1, -1])
def test_delta_follows_a_slow_ramp(sign):
    spikes = sk.encode.delta(sign * torch.linspace(0, 1, 21), threshold=0.1)
    assert listed(spikes) == [0] + [0, sign] * 10


@given(st.lists(st.floats(-0.1, 0.1), min_size=1, max_size=50))
def test_delta_can_be_decoded_to_within_a_threshold(changes):
    signal = 3 + torch.tensor(changes, dtype=torch.float64).cumsum(0)
    spikes = sk.encode.delta(signal, threshold=0.1)
    assert set(listed(spikes)) <= {-1, 0, 1}
    assert (signal[0] + 0.1 * spikes.cumsum(0) - signal).abs().max() < 0.1


def test_tuning_curves_peak_at_evenly_spaced_values():
    rates = sk.encode.tuning_curves(torch.tensor([[-2.0, 2.0]]), 3, low=-2, high=6)
    assert rates.shape == (1, 2, 3)
    assert listed(rates) == pytest.approx([1, 0.60653, 0.13534, 0.60653, 1, 0.60653], abs=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sk.encode.delta(x, 0), "threshold must be finite and above 0"),
        (lambda x: sk.encode.delta(x[:0], 1), r"signal \[time"),
        (lambda x: sk.encode.tuning_curves(x, 1), "neurons must be at least 2"),
        (lambda x: sk.encode.tuning_curves(x, 3, low=1, high=1), "low must be below high"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.ones(3))


@pytest.mark.parametrize("sample_rate", [8000, 22050])
def test_a_spectrogram_shows_pitch_time_and_loudness(sample_rate):
    top = 2595 * math.log10(1 + 4000 / 700)
    low, high = (700 * (10 ** (top * (band + 1) / 33 / 2595) - 1) for band in (10, 25))
    t = torch.arange(3 * sample_rate, dtype=torch.float64) / sample_rate
    volume = torch.where(t < 1, 1.0, 0.1)  # 20 dB down
    sound = volume * torch.sin(2 * math.pi * torch.where(t < 2.8, low, high) * t)
    levels = sk.encode.spectrogram(sound, sample_rate)
    assert levels.shape == (300, 32) and levels.dtype == torch.float64
    assert (levels[:279].argmax(1) == 10).all() and (levels[282:].argmax(1) == 25).all()
    assert levels[[50, 150], 10].tolist() == pytest.approx([1, 1 - 20 / 70], abs=1e-3)
    assert not sk.encode.spectrogram(0 * sound, sample_rate).any()


@pytest.mark.parametrize(
    "sound, sample_rate, message",
    [
        (torch.ones(2, 800), 8000, "Put time first"),
        (torch.ones(0), 8000, "expects one sound"),
        (torch.ones(800), 8, "sample_rate in hertz"),
        (torch.full((800,), math.nan), 8000, "NaN"),
    ],
    ids=range(4),
)
def test_a_spectrogram_refuses_what_is_no_sound(sound, sample_rate, message):
    with pytest.raises(ValueError, match=message):
        sk.encode.spectrogram(sound, sample_rate)


@pytest.mark.parametrize(("bands", "highest"), [(512, 4000), (64, 300)])
def test_narrow_bands_all_hear_white_noise(bands, highest):
    levels = sk.encode.spectrogram(torch.randn(8000), 8000, bands=bands, highest=highest)
    assert levels.amax(0).min() > 0.5
