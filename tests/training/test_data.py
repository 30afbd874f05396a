"""Whatever form the data comes in, training is the same."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, TensorDataset

import snnkit as sk
from snnkit.datasets import Data, Samples
from tests.training.tools import QUICK, blobs, network, same_weights, unwarned

NAMES = ["cat", "dog", "eel"]


class Pairs(Dataset):
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __len__(self):
        return len(self.y)

    def __getitem__(self, index):
        return self.x[index], self.y[index]


class Flow(IterableDataset):
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __iter__(self):
        return zip(self.x, self.y)


def text(y):
    return [NAMES[label] for label in y]


def frozen(array):
    array.flags.writeable = False
    return array


FORMS = {
    "arrays": lambda x, y: (x.numpy(), y.numpy()),
    "float64 and uint16": lambda x, y: (x.double().numpy(), y.numpy().astype("uint16")),
    "big-endian, read-only": lambda x, y: (x.numpy().astype(">f4"), frozen(y.numpy().copy())),
    "reversed strides": lambda x, y: (x.flip(0).numpy()[::-1], y.flip(0).numpy()[::-1]),
    "lists": lambda x, y: [x.tolist(), y.tolist()],
    "lists of tensors": lambda x, y: (list(x), list(y)),
    "needs gradient, sparse": lambda x, y: (x.to_sparse().requires_grad_(), y),
    "float labels": lambda x, y: (x, y.float()),
    "a column of labels": lambda x, y: (x, y[:, None]),
    "text": lambda x, y: (x, text(y)),
    "text array": lambda x, y: (x, np.array(text(y))),
    "bytes": lambda x, y: (x, np.array(text(y), "S")),
    "pandas": lambda x, y: (pd.DataFrame(x.numpy()), pd.Series(text(y), range(96, 0, -1))),
    "categories": lambda x, y: (x, pd.Series(text(y), dtype="category")),
    "list of samples": lambda x, y: list(zip(x, y.tolist())),
    "TensorDataset": TensorDataset,
    "Subset": lambda x, y: Subset(TensorDataset(x, y), range(len(y))),
    "Dataset of text": lambda x, y: Pairs(x.numpy(), text(y)),
    "Samples": Samples,
    "Data": lambda x, y: Data(Pairs(x, y), Pairs(x, y), 3, NAMES),
}


@pytest.fixture(scope="module")
def expected():
    net = network()
    sk.fit(net, blobs(), **QUICK)
    return net, sk.evaluate(net, blobs())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_weights_and_score(form, expected):
    net, data = network(), FORMS[form](*blobs())
    sk.fit(net, data, **QUICK)
    assert same_weights(net, expected[0]) and sk.evaluate(net, data) == expected[1]


LOADERS = {
    "DataLoader": lambda x, y: DataLoader(Pairs(x, y), 20),
    "text": lambda x, y: DataLoader(Pairs(x, text(y)), 20),
    "own batches": lambda x, y: DataLoader(Pairs(x.split(20), y.split(20)), None),
    "IterableDataset": Flow,
    "loader without a length": lambda x, y: DataLoader(Flow(x, y), 20),
}


@pytest.mark.parametrize("form", LOADERS)
def test_a_loader_keeps_its_own_order_and_batches(form):
    x, y = blobs(50)
    net, seen, data = network(), [], LOADERS[form](x, y)
    net.register_forward_pre_hook(lambda module, args: seen.append(args[0]))
    sk.fit(net, data, **{**QUICK, "batch_size": 20 if form == "IterableDataset" else 7})
    assert [len(batch) for batch in seen] == [20, 20, 10] * 2
    assert torch.equal(torch.cat(seen), x.repeat(2, 1))
    labels = text(y) if form == "text" else y
    assert sk.evaluate(net, data, batch_size=20) == sk.evaluate(net, (x, labels), batch_size=20)


def test_a_shuffling_loader_follows_the_seed_and_its_sampler():
    nets, loader = [network() for _ in range(3)], DataLoader(Pairs(*blobs()), 16, shuffle=True)
    for net, seed in zip(nets, (1, 1, 2)):
        sk.fit(net, loader, seed=seed, **QUICK)
    assert same_weights(*nets[:2]) and not same_weights(*nets[1:])
    part = DataLoader(Pairs(*blobs()), 16, sampler=range(40), drop_last=True)
    assert sk.fit(network(), part, **QUICK).epochs[0]["samples"] == 32


def test_text_labels_keep_their_numbers_when_a_class_is_absent():
    net, (x, y) = network(), blobs()
    sk.fit(net, (x, text(y)), **QUICK)
    assert net.trained_with["class_names"] == NAMES
    x, y = x[y > 0], y[y > 0]
    right = sk.evaluate(net, (x, y))
    assert sk.evaluate(net, (x, text(y))) == right
    assert sk.evaluate(net, (x, [f" {name.upper()}" for name in text(y)])) == right
    other_numbers = Samples(x, 2 - y)
    assert sk.evaluate(net, Data(other_numbers, other_numbers, 2, ["eel", "dog"])) == right
    with pytest.raises(ValueError, match=r"'fox' is not one of.*'cat', 'dog', 'eel'"):
        sk.evaluate(net, (x[:1], ["fox"]))
    with unwarned():
        sk.fit(net, (x, text(y)), **QUICK)
    assert net.trained_with["class_names"] == NAMES


def uneven(samples=24):
    x, y = blobs(samples)
    return [row.expand(3 + index * 7 % 5, 6).double() for index, row in enumerate(x)], y


@pytest.mark.parametrize("loss", ["count_cross_entropy", "rate_cross_entropy", "count_mse"])
@pytest.mark.parametrize("wrap", [lambda *pair: pair, Pairs, lambda *p: DataLoader(Pairs(*p), 24)])
def test_sequences_of_unequal_length_count_as_if_each_ran_alone(wrap, loss):
    (x, y), net, twin = uneven(), network().double(), network().double()
    spikes = [twin(sequence[:, None]) for sequence in x]
    losses = [getattr(sk.losses, loss)(s, y[i : i + 1], classes=3) for i, s in enumerate(spikes)]
    mean = torch.stack(losses).mean()
    mean.backward()
    accuracy = np.mean([sk.accuracy(s, y[i : i + 1], classes=3) for i, s in enumerate(spikes)])

    result = sk.evaluate(net, wrap(x, y), loss=loss)
    assert (result.loss, result.accuracy) == pytest.approx((mean.item(), accuracy), abs=1e-12)
    with unwarned():
        sk.Trainer(net, wrap(x, y), loss=loss).step()
    torch.testing.assert_close(net[1].weight.grad, twin[1].weight.grad, rtol=0, atol=1e-12)


class TonicLike:
    """A stand-in with the shape of Tonic's data sets, which are not torch's."""

    sensor_size = (3, 1, 2)
    target_transform = None

    def __init__(self, samples=48, last=9_000, transform=None):
        self.targets = [np.int64(index % 3) for index in range(samples)]
        self.last, self.transform, self.reads = last, transform, 0

    def __len__(self):
        return len(self.targets)

    def __getitem__(self, index):
        self.reads += 1
        times = np.arange(0, self.last - 1000 * (index % 2), 100)
        events = np.zeros(len(times), [("x", int), ("y", int), ("t", int), ("p", int)])
        events["t"], events["x"], events["p"] = times, index % 3, times // 100 % 2
        return self.transform(events) if self.transform else events, self.targets[index]


def to_frames(events):
    frames = np.zeros((events["t"].max() // 1000 + 1, 2, 1, 3), np.int16)
    frames[events["t"] // 1000, events["p"], events["y"], events["x"]] = 1
    return frames


def event_network():
    return sk.Sequential(*network())


def test_tonic_frames_train_without_a_pass_to_count_the_classes():
    net, data = event_network(), TonicLike(transform=to_frames)
    sk.Trainer(net, data)
    assert data.reads < 5
    sk.fit(net, data, epochs=8, batch_size=16, lr=0.01, progress=False)
    assert sk.evaluate(net, data).accuracy == 1
    with pytest.raises(ValueError, match="leave out steps=5"):
        sk.fit(net, data, steps=5)


def test_raw_tonic_events_are_binned_alike_in_training_and_evaluation():
    net = event_network()
    with unwarned():
        sk.fit(net, TonicLike(), epochs=1, progress=False)
    window = net.trained_with["layout"]["window"]
    assert window["duration"] == pytest.approx(0.008901)
    shorter = TonicLike(last=4_000)
    binned = sk.datasets.Recordings.from_dataset(shorter, **window)
    assert sk.evaluate(net, shorter) == sk.evaluate(net, binned)
    with pytest.raises(TypeError, match="ToFrame"):
        sk.evaluate(net, DataLoader(shorter, 4))


def test_a_time_first_loader_is_understood_or_refused():
    class TimeFirst:
        def __call__(self, samples):
            return torch.stack([x for x, _ in samples], 1), torch.stack([y for _, y in samples])

    x, y = blobs(20)
    data, collate = Pairs(x[:, None].expand(20, 5, 6), y), TimeFirst()
    with pytest.raises(ValueError, match=r"inputs \[5, 20, 6\] with 20 labels.*samples first"):
        sk.evaluate(network(), DataLoader(data, 20, collate_fn=collate))
    collate.batch_first = False  # as Tonic's PadTensors says of itself
    loader = DataLoader(data, 20, collate_fn=collate)
    assert sk.evaluate(network(), loader) == sk.evaluate(network(), (x, y), steps=5)


X, Y = blobs(12)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("digits", {}, r"got str\. Try datasets\.load"),
        (X, {}, "got Tensor"),
        ((Pairs(X, Y), Pairs(X, Y)), {}, "pass the second as validation="),
        ((X, Y[:5]), {}, r"got inputs \[12, 6\] and labels \[5\]"),
        ((X[:0], Y[:0]), {}, "no samples"),
        (((X * 255).byte(), Y), {}, "x / 255"),
        ((X.numpy().astype(str), Y), {}, "Inputs must be real numbers"),
        ((X, Y - 1), {}, "labels must lie from 0 to 1.*from -1"),
        ((X, [*text(Y)[:11], None]), {}, "None at position 11"),
        ((X, pd.Series([np.nan, *text(Y)[1:]])), {}, "nan at position 0"),
        ((X, text(Y)), {"classes": 6}, "the labels name 3 classes"),
        ((X, torch.eye(3)[Y]), {}, "argmax"),
        ((X, Y / 0), {}, "labels must be finite"),
        (TensorDataset(X, Y, Y), {}, "must be a pair.*tuple of 3"),
        ([{"x": 1}], {}, "must be a pair.*dict"),
        (([X[:2], X[:2, :3]], Y[:2]), {"steps": None}, r"shapes \(2, 3\) and \(2, 6\)"),
        (([X[:2], X[:0]], Y[:2]), {"steps": None, "classes": 3}, "A sample is empty"),
        (uneven(), {}, "leave out steps=6"),
        (Pairs([X[0], X[1, :3]], Y[:2]), {"classes": 3}, "steps=6 needs samples of one shape"),
        (uneven(), {"steps": None, "encode": "rate"}, "leave out encode='rate'"),
        (DataLoader(Pairs(X, Y), 4), {"validation": 0.2}, "cannot hold out part of a DataLoader"),
        (DataLoader(Pairs(X, Y), 50, drop_last=True), {}, "no batch.*drop_last"),
    ],
)
def test_bad_data_is_refused_by_name(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sk.fit(network(), data, **{**QUICK, **options})


def test_an_iterator_that_runs_dry_is_named():
    x, y = blobs()
    with pytest.raises(ValueError, match="again on each pass"):
        sk.fit(network(), Flow(iter(x), iter(y)), **QUICK)


def test_images_without_steps_are_not_taken_for_sequences_of_one_step():
    net = sk.Sequential(nn.Flatten(), nn.Linear(6, 3), sk.LIF(0.9))
    with pytest.raises(ValueError, match="pass steps=25"):
        sk.fit(net, (X.reshape(12, 1, 2, 3), Y))


def test_with_lengths_a_padded_batch_scores_as_in_evaluate():
    x, y = blobs(48)
    sequences = [row.expand(2 + 20 * (n % 2), 6) for n, row in enumerate(x)]
    lengths, net = [len(sequence) for sequence in sequences], network()
    sk.fit(net, (sequences, y), epochs=2, batch_size=16, progress=False)
    spikes = net(torch.nn.utils.rnn.pad_sequence(sequences))
    alone = [spikes[:length, [n]] for n, length in enumerate(lengths)]
    assert not torch.equal(
        sk.counts(spikes, classes=3), sk.counts(spikes, classes=3, lengths=lengths)
    )
    for function in (sk.counts, sk.predict):
        expected = torch.cat([function(part, classes=3) for part in alone])
        for given in (lengths, np.array(lengths), torch.tensor(lengths)):
            assert torch.equal(function(spikes, classes=3, lengths=given), expected)
    score = sk.evaluate(net, (sequences, y)).accuracy
    assert sk.accuracy(spikes, y, classes=3, lengths=lengths) == pytest.approx(score)


@pytest.mark.parametrize("lengths", [[5], [5, 6], [0, 5], [2.5, 5], [True, True], 5, [[5], [5]]])
def test_lengths_that_do_not_fit_are_refused(lengths):
    with pytest.raises(ValueError, match="lengths must be 2 whole numbers from 1 to 5"):
        sk.accuracy(torch.ones(5, 2, 3), torch.tensor([0, 1]), classes=3, lengths=lengths)
