"""The loss on overflow, and the schedule of the second threshold."""

import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit.backends.cpu import library
from snnkit.checkpoint import file
from snnkit.neurons.recording import Request
from snnkit.neurons.temporal import simulate
from tests.tools import require
from tests.training.tools import blobs, network

pytestmark = pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
RUN = {"steps": 6, "epochs": 4, "batch_size": 8, "lr": 0.02, "precision": "float64"}
OFF = {"overflow": 0, "list_warmup": 0}


def lists():
    return sk.sparse.convert(network(), capacity=2)


def fit(net, **options):
    return sk.fit(net, blobs(32), progress=False, **{**RUN, **options})


@pytest.mark.parametrize("record", ["rates", "traces"])
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_overflow_is_drops_for_each_slot_and_pushes_down_every_neuron_of_a_full_step(
    backend, record
):
    require(backend != "cpu" or library.problem() is None, "the compiled kernels")
    #                   two too many          just full             room left
    x = torch.tensor([[[2.0, 1.5, 3.0, 1.1], [2.0, 0.5, 1.2, 0.0], [2.0, 0.95, 0.0, 0.0]]])
    net = sk.Sequential(sk.sparse.SpikeList(sk.LIF(0.9), capacity=2), nn.Linear(4, 3))
    with sk.backend(backend):
        _, [(_, found)] = simulate(net, x.requires_grad_(), None, Request(record))
    assert found.overflow.item() == pytest.approx(2 / (3 * 50))  # a short list counts as 50
    wanted = sk.surrogate.FastSigmoid().derivative(x - 1) * torch.tensor([[1], [1], [0]]) / 150
    torch.testing.assert_close(torch.autograd.grad(found.overflow, x)[0], wanted)


def test_by_default_a_network_learns_to_drop_fewer_spikes():
    dropped = [fit(lists(), epochs=25, **o).epochs[-1]["dropped.2"] for o in ({}, {"overflow": 0})]
    assert dropped[0] < dropped[1] / 2


def test_a_layer_that_starts_far_over_its_lists_is_not_silenced():
    data = sk.datasets.load("digits")
    dense = sk.models.dsnn(scaling=sk.Standardize.from_data(data.train), seed=0)
    net = sk.sparse.convert(dense, capacity=0.05)
    history = sk.fit(net, data, steps=5, epochs=1, progress=False)
    assert max(v for k, v in history.steps[0].items() if k.startswith("dropped")) > 0.5
    assert sk.evaluate(net, data).accuracy > 0.7


def test_a_long_list_counts_its_own_slots():
    trace = sk.sparse.SpikeList(sk.LIF(0.9), capacity=80).run(torch.full((1, 3, 100), 2.0))
    assert trace.overflow.item() == pytest.approx(20 / 80)


@pytest.mark.parametrize(("capacity", "epochs"), [(0.05, 1), (0.02, 5)])
def test_the_aids_do_not_silence_short_lists_or_a_short_run(capacity, epochs):
    data, scores = sk.datasets.load("digits"), []
    for aids in ({}, {"overflow": 0, "list_warmup": 0}):
        net = sk.sparse.convert(sk.models.dsnn((200, 200), seed=0), capacity=capacity)
        sk.fit(net, data, steps=10, epochs=epochs, progress=False, **aids)
        scores.append(sk.evaluate(net, data).accuracy)
    assert scores[0] > scores[1] - 0.1 > 0.3


def test_the_second_threshold_halves_its_gap_and_is_put_back():
    net, seen = lists(), []
    net[1].register_forward_hook(lambda *_: seen.append(net[2].gradient_threshold))
    fit(net, epochs=10, list_warmup=0.5)
    wanted = [0.9 - 100.9 / 2 ** (step // 2) for step in range(20)] + [0.9] * 20
    assert seen == pytest.approx(wanted) and net[2].gradient_threshold == 0.9


def test_a_silent_layer_learns_only_with_the_schedule():
    for warmup, learns in ((None, True), (0, False)):
        net = lists()
        net[1].bias.data.fill_(-10)
        before = net[1].weight.double()
        fit(net, optimizer="sgd", list_warmup=warmup)
        assert torch.equal(net[1].weight, before) != learns


@pytest.mark.parametrize("released", [False, True])
def test_a_run_resumes_as_it_began_even_one_saved_without_these_options(tmp_path, released):
    path, whole, net = tmp_path / "run", lists(), lists()
    options = OFF if released else {"overflow": 0.5, "list_warmup": 0.5}
    fit(whole, **options)
    trainer = sk.Trainer(lists(), blobs(32), **RUN, **options)
    trainer.step()
    trainer.save(path)
    if released:
        contents = file.read(path)
        del contents["run"]["settings"]["overflow"], contents["run"]["settings"]["list_warmup"]
        file.write(path, contents)
    with pytest.raises(ValueError, match=r"cannot be resumed: overflow was 0.[05], and is now 2"):
        fit(lists(), resume=path, overflow=2)
    trainer = sk.Trainer(lists(), blobs(32), resume=path, **RUN)
    trainer.step()
    trainer.save(path)
    fit(net, resume=path)
    torch.testing.assert_close(net.state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "options", [{"overflow": -1}, {"overflow": "1"}, {"list_warmup": 2}, {"list_warmup": True}]
)
def test_bad_options(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        fit(lists(), **options)
