"""A batch keeps its lengths through whatever keeps its samples and steps."""

import copy
import io

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close
from torch.utils.data import DataLoader, Subset, TensorDataset

import snnkit as sk

SAMPLES = [torch.rand(length, 3) - 2 for length in (2, 4, 3)]


def saved_and_loaded(x):
    file = io.BytesIO()
    torch.save(x, file)
    file.seek(0)
    return torch.load(file)


@pytest.mark.parametrize(
    ("change", "lengths"),
    [
        (lambda x: torch.relu(1 - x).double()[..., :2], [2, 4, 3]),
        (lambda x: x.permute(1, 0, 2), [2, 4, 3]),
        (lambda x: x[[2, 0]], [3, 2]),
        (lambda x: x[torch.tensor([False, True, True]), 1:], [3, 2]),
        (lambda x: x.transpose(0, 1)[:3, 1:], [3, 3]),
        (lambda x: x.flip(0), [3, 4, 2]),
        (lambda x: x.split(2)[1], [3]),
        (lambda x: torch.cat([x, x[:1]]), [2, 4, 3, 2]),
        (lambda x: torch.cat([x, x], dim=2), [2, 4, 3]),
        (lambda x: sk.encode.tuning_curves(x, 4).flatten(2), [2, 4, 3]),
        (lambda x: sk.encode.delta(x, 0.1), [2, 4, 3]),
        (lambda x: sk.Standardize(0.5, 2.0)(x), [2, 4, 3]),
        (lambda x: sk.pad([x[2], x[0]]), [3, 2]),
        (lambda x: F.pad(x, (1, 1)), [2, 4, 3]),
        (lambda x: F.pad(x, (0, 0, 0, 5), value=1.0), [2, 4, 3]),
        (lambda x: F.pad(x.transpose(0, 1), (0, 0, 0, 0, 2, 1)), [4, 6, 5]),
        (lambda x: F.pad(x, (0, 0, 0, -1)), [2, 3, 3]),
        (lambda x: F.pad(sk.pad([x[1, :4] + 0] * 2), (0, 0, 0, 3)), [4, 4]),
        (lambda x: torch.stack([x, x], -1).softmax(2).reshape(3, 4, 6), [2, 4, 3]),
        (lambda x: torch.einsum("btf, fk -> btk", x, torch.ones(3, 2)), [2, 4, 3]),
        (copy.deepcopy, [2, 4, 3]),
        (saved_and_loaded, [2, 4, 3]),
        (lambda x: x[0], None),
        (lambda x: x[:, 1], None),
        (lambda x: x[x < 0], None),
    ],
)
def test_lengths_follow_the_samples(change, lengths):
    changed = change(sk.pad(SAMPLES))
    assert (changed.lengths.tolist() if isinstance(changed, sk.Sequences) else None) == lengths


@pytest.mark.parametrize(
    "reduce",
    [
        *(lambda x: x.sum(0), lambda x: x.mean(dim=0), lambda x: x.max(0).values, lambda x: x[-1]),
        *(lambda x: (-x).amin(0), lambda x: x.argmax(0), lambda x: x.logsumexp(0)),
        *(lambda x: x.std(0), lambda x: x.var(0, unbiased=False, keepdim=True)[0]),
        *(lambda x: (x > -2).any(0), lambda x: (x < -2).all(0), lambda x: (-9 * x).long().amin(0)),
        *(lambda x: x.max(-1).values.mean(0), lambda x: x[-2, ..., 1]),
    ],
)
def test_what_is_taken_over_time_passes_over_the_padding(reduce):
    x = (sk.pad(SAMPLES) - 1).transpose(0, 1)
    assert_close(reduce(x), torch.stack([reduce(sample - 1) for sample in SAMPLES]))


def test_what_is_taken_over_all_steps_and_samples_passes_over_the_padding():
    x, real = sk.pad(SAMPLES), torch.cat(SAMPLES)
    for reduce in (torch.std, lambda x: (-x).min(), lambda x: F.mse_loss(x, torch.ones(x.shape))):
        assert_close(reduce(x), reduce(real))
    assert_close(x.transpose(0, 1).std((0, 1)), real.std(0))


def test_the_last_step_is_indexed_as_any_other():
    x, last = sk.pad(SAMPLES), torch.stack([sample[-1] for sample in SAMPLES])
    output = x.transpose(0, 1)
    assert_close([output[-1, 0], output[-1, :, 2], x[:, -1]], [last[0], last[:, 2], last])
    assert_close([x[0, -1], x[..., -1].lengths], [last[0], x.lengths])


def test_steps_that_cannot_be_told_from_padding_are_refused():
    x = sk.pad(SAMPLES)
    with pytest.raises(ValueError, match="Sample 0 ends before these steps"):
        x[:, -2:].mean(1)
    with pytest.raises(ValueError, match="padding before some of their steps"):
        sk.LIF(0.9)(x.flip(1))


@pytest.mark.parametrize(
    "change",
    [
        *(torch.flatten, lambda x: x.flatten(1), lambda x: x.reshape(-1, 3), lambda x: x[None]),
        *(lambda x: x.transpose(1, 2), lambda x: x.unsqueeze(0), lambda x: x.repeat(1, 2, 1)),
        *(lambda x: x.softmax(1), lambda x: x.sort(1), lambda x: x.median(1), torch.norm),
        *(lambda x: torch.stack([x, x, x]), lambda x: torch.einsum("btf->bf", x)),
        *(lambda x: F.pad(x, (0, 0, 0, 0, 0, 1)), lambda x: nn.BatchNorm1d(4)(x)),
        lambda x: torch.einsum("btf,bsf->bts", x, x),
    ],
)
def test_what_would_mix_padding_with_data_is_refused(change):
    with pytest.raises(ValueError, match=r"padding of these sequences.*\.plain\(\)"):
        change(sk.pad(SAMPLES))
    whole = [SAMPLES[1]] * 3
    assert_close(change(sk.pad(whole)), change(torch.stack(whole)))


def test_one_sample_of_an_output_has_only_its_own_steps():
    output = sk.pad(SAMPLES).transpose(0, 1) + 1
    for number, sample in enumerate(SAMPLES):
        assert torch.equal(output[:, number], sample + 1)
        assert torch.equal(output[1:, number, 0], sample[1:, 0] + 1)
        assert torch.equal(output.unbind(1)[number], sample + 1)


def test_a_summary_of_sequences_is_a_static_sample():
    x = sk.pad([torch.rand(3, 3), torch.rand(3, 3)])
    for static in (x.mean(1), x[..., 0]):
        assert sk.LIF(0.9)(static, steps=5).shape == (5, 2, 3)


def test_lengths_outlive_torchs_own_data_sets_and_loaders():
    torch.manual_seed(0)
    net, x, y = sk.Sequential(nn.Linear(3, 3), sk.LI(0.9)), sk.pad(SAMPLES), torch.arange(3)
    pairs = TensorDataset(x, y)
    for data in (DataLoader(pairs, 3), Subset(pairs, [0, 1, 2]), next(iter(DataLoader(pairs, 3)))):
        assert sk.evaluate(net, data, readout="last") == sk.evaluate(net, (x, y), readout="last")
        assert sk.cost(net, data).updates == 9
        assert_close(net(data)[-1], net(x)[-1])
        assert_close(sk.Standardize.from_data(data).mean, torch.cat(SAMPLES).mean(0))
    assert torch.stack(list(x)[::-1], 1).lengths.tolist() == [3, 4, 2]


def test_a_signal_is_encoded_along_its_own_time_axis():
    spikes = sk.encode.delta(sk.pad(SAMPLES), 0.1)
    assert_close(spikes.unpadded(), [sk.encode.delta(sample, 0.1) for sample in SAMPLES])


@pytest.mark.parametrize("name", ["count_cross_entropy", "rate_cross_entropy", "count_mse"])
def test_a_loss_is_the_mean_of_the_samples_own(name):
    loss, labels = getattr(sk.losses, name), torch.tensor([0, 2, 1])
    alone = [loss(x[:, None], y[None], classes=3) for x, y in zip(SAMPLES, labels)]
    assert_close(loss(sk.pad(SAMPLES) + 0, labels, classes=3), torch.stack(alone).mean())


def test_van_rossum_passes_over_the_padding():
    alone = [sk.losses.van_rossum(x[:, None], 0 * x[:, None] + 1) for x in SAMPLES]
    x = sk.pad(SAMPLES)
    assert_close(sk.losses.van_rossum(x, 0 * x + 1), torch.stack(alone).mean())
