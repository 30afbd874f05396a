"""`Samples` of sequences of unequal length."""

import numpy as np
import pytest
import torch

import snnkit as sk
from snnkit.datasets import Data, Samples

LENGTHS = [3, 9, 5, 5, 7, 4]
LABELS = torch.arange(6) % 2


@pytest.fixture
def sequences():
    return [3 * torch.rand(length, 2) for length in LENGTHS]


def test_one_sample_has_its_own_length_and_a_batch_is_padded(sequences):
    samples = Samples([x.numpy() for x in sequences], LABELS)
    assert samples.temporal and samples.sample_shape == (9, 2)
    assert samples.lengths.tolist() == LENGTHS and torch.equal(samples[-1][0], sequences[-1])
    x, y = samples[[2, 0]]
    assert x.shape == (2, 5, 2) and torch.equal(x[1, :3], sequences[0]) and not x[1, 3:].any()
    assert y.tolist() == [0, 0]
    odd = samples.subset(LABELS == 1)
    assert odd.lengths.tolist() == [9, 5, 4] and torch.equal(odd[2][0], sequences[5])
    assert samples.subset([2, 3]).temporal and len(samples.subset(slice(0))) == 0


@pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
def test_they_train_and_score_like_a_plain_list(sequences):
    samples, pair = Samples(sequences, LABELS), (sequences, LABELS)
    results = []
    for data in (pair, samples, Data(samples, samples, classes=2)):
        net = sk.models.dsnn(8, input_shape=(2,), classes=2, seed=0)
        sk.fit(net, data, epochs=2, batch_size=4, progress=False)
        scores = sk.evaluate(net, data)
        results.append((net.state_dict(), scores.loss, scores.accuracy))
    for result in results[1:]:
        torch.testing.assert_close(result, results[0], rtol=0, atol=0)


def test_a_list_of_equal_tensors_is_stacked():
    samples = Samples([torch.ones(4, 2)] * 3, [0, 1, 0])
    assert samples[:][0].shape == (3, 4, 2) and samples.lengths is None and not samples.temporal


@pytest.mark.parametrize(
    "shapes, message",
    [([(3, 2), (4, 5)], "only in their length"), ([(3, 2), (4, 2), (5, 2)], "one label for each")],
)
def test_refusals(shapes, message):
    with pytest.raises(ValueError, match=message):
        Samples([torch.ones(shape) for shape in shapes], [0, 1])


@pytest.mark.parametrize("labels", [["a", "b"], np.array(["a", "b"]), [0, None], [[0], [0, 1]]])
def test_labels_that_are_not_numbers_are_refused_with_a_remedy(labels):
    with pytest.raises(TypeError, match=r"labels that are numbers.*\(inputs, labels\)"):
        Samples(torch.ones(2, 3), labels)
