"""Counts, accuracy and losses, which all pool a population by one rule."""

import functools
import math

import pytest
import torch
from torch.testing import assert_close

import snnkit as sk
from tests.neurons.common import every_dtype, listed

LOSSES = [sk.losses.count_cross_entropy, sk.losses.rate_cross_entropy, sk.losses.count_mse]
every_loss = pytest.mark.parametrize("loss", LOSSES)
every_score = pytest.mark.parametrize("score", [*LOSSES, sk.accuracy])


def test_a_class_owns_a_contiguous_block():
    spikes = torch.tensor([[[1.0, 1, 0, 0, 0, 1]], [[0.0, 1, 0, 0, 1, 0]]])
    assert listed(sk.counts(spikes, classes=3)) == [3, 0, 2]
    assert listed(sk.predict(spikes, classes=3)) == [0]


@every_dtype
def test_counts_are_exact_in_every_dtype(dtype):
    assert sk.counts(torch.ones(301, 1, 7, dtype=dtype), classes=1).item() == 2107


@pytest.mark.parametrize(("label", "right"), [(0, 0.5), (1, 0), (2, 0.5)])
def test_a_tie_is_shared_and_predicts_nothing(label, right):
    spikes = torch.tensor([[[1.0, 0, 1]]])
    assert sk.accuracy(spikes, torch.tensor([label]), classes=3) == right
    assert listed(sk.predict(spikes, classes=3)) == [-1]


def test_silence_scores_chance():
    assert sk.accuracy(torch.zeros(5, 3, 8), torch.zeros(3, dtype=torch.long), classes=4) == 0.25


def test_nan_is_not_scored():
    with pytest.raises(sk.NonFiniteError):
        sk.accuracy(torch.full((1, 1, 2), math.nan), torch.tensor([0]), classes=2)


@every_score
@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        ([[0], [1], [2]], ValueError, r"shape \[3\].*\[3, 1\].*flatten"),
        ([0, 1], ValueError, r"\[time, batch, outputs\]"),
        ([0, 1, 7], ValueError, "from 0 to 2.*from 0 to 7"),
        ([0, 1, -100], ValueError, "from 0 to 2"),
        ([0.0, 1.0, 2.0], TypeError, r"labels.long\(\)"),
    ],
)
def test_bad_labels_are_refused(score, labels, error, message):
    with pytest.raises(error, match=message):
        score(torch.eye(3)[None], torch.tensor(labels), classes=3)


@every_score
@pytest.mark.parametrize(
    ("shape", "message"),
    [((0, 2, 4), "at least one"), ((2, 4), r"\[time, batch"), ((5, 2, 3), "3 outputs.*2 classes")],
)
def test_bad_spikes_are_refused(score, shape, message):
    with pytest.raises(ValueError, match=message):
        score(torch.ones(shape), torch.tensor([0, 1]), classes=2)


@every_score
def test_classes_must_be_given(score):
    with pytest.raises(TypeError, match="classes"):
        score(torch.ones(5, 1, 500), torch.tensor([0]))


@every_loss
def test_a_loss_prefers_the_population_that_accuracy_does(loss):
    spikes = torch.tensor([0.0, 0, 1, 1, 0, 0]).repeat(4, 1, 1).requires_grad_()
    values = [loss(spikes, torch.tensor([label]), classes=3) for label in range(3)]
    assert values[1] < values[0] and values[0] == values[2]
    values[0].backward()
    assert (spikes.grad[..., :2] < 0).all() and (spikes.grad[..., 2:4] > 0).all()


@pytest.mark.parametrize(
    ("loss", "right"),
    [
        (sk.losses.count_cross_entropy, math.log(1 + math.exp(2 / math.sqrt(2 * 2)))),
        (functools.partial(sk.losses.count_cross_entropy, scale=1), math.log(1 + math.exp(2))),
        (sk.losses.rate_cross_entropy, (math.log(1 + math.exp(2)) + math.log(2)) / 2),
        (sk.losses.count_mse, (3**2 + (1 - 4) ** 2) / 2 / 2),
    ],
)
@every_dtype
def test_the_value_of_each_loss(loss, right, dtype):
    spikes = torch.tensor([[[1, 1, 0, 0]], [[1, 0, 0, 1]]], dtype=dtype)
    value = loss(spikes, torch.tensor([1], dtype=torch.uint8), classes=2)
    assert value.item() == pytest.approx(right)


def test_count_targets_are_fractional():
    rates = {"correct_rate": 0.8, "incorrect_rate": 0.2}
    value = sk.losses.count_mse(torch.zeros(1, 1, 2), torch.tensor([0]), classes=2, **rates)
    assert value.item() == pytest.approx((0.8**2 + 0.2**2) / 2)


@every_loss
def test_off_the_cpu_a_loss_reads_no_values(loss):
    labels = torch.zeros(2, dtype=torch.long, device="meta")
    assert loss(torch.ones(5, 2, 4, device="meta"), labels, classes=2).shape == ()


def test_silent_and_busy_neurons_do_not_cancel_in_the_regulariser():
    spikes = torch.tensor([0.0, 1.0]).repeat(10, 3, 1)
    assert_close(sk.losses.firing_rate(spikes, target=0.5), torch.tensor(0.25))
    with pytest.raises(ValueError, match="spikes per step"):
        sk.losses.firing_rate(spikes, target=20)
