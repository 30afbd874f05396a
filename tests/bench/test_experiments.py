"""Each experiment runs the points that it says, and the two protocols compute the same network."""

import inspect
import json
import statistics

import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit import backends, bench
from snnkit.bench import measure
from snnkit.bench.points import NEURONS
from tests.tools import require_module

DENSE = {"networks": "DSNN", "protocols": "fast"}


@pytest.mark.parametrize("neuron", NEURONS)
@pytest.mark.parametrize("build", [sk.models.dsnn, sk.models.csnn])
def test_the_protocols_agree_in_spikes_and_gradients(build, neuron):
    net = build((6, 8), neuron=NEURONS[neuron], scaling=sk.Standardize(0.5, 0.3)).double()
    x, weights = torch.rand(3, 1, 28, 28).double(), torch.randn(6, 3, 10).double()
    results = []
    for runner in (net, bench.StepByStep(net)):
        spikes = runner(x, steps=6)
        results.append((spikes, torch.autograd.grad((spikes * weights).sum(), net.parameters())))
    assert results[0][0].any()
    torch.testing.assert_close(*results)


def test_the_papers_protocol_is_snntorchs_loop():
    snn = require_module("snntorch")
    net, x = sk.models.dsnn(20), torch.rand(3, 1, 28, 28)
    first, second = (snn.Leaky(beta=0.9) for _ in range(2))
    u, v, outputs = first.reset_mem(), second.reset_mem(), []
    for _ in range(8):
        hidden, u = first(net[1](x.flatten(1)), u)
        spikes, v = second(net[3](hidden), v)
        outputs.append(spikes)
    assert spikes.any() and torch.equal(bench.StepByStep(net)(x, steps=8), torch.stack(outputs))


def test_step_by_step_takes_sequences_and_refuses_nesting():
    net, x = sk.Sequential(nn.Linear(4, 3), sk.LIF(0.9)).double(), torch.rand(5, 2, 4).double() * 4
    assert torch.equal(bench.StepByStep(net)(x), net(x))
    with pytest.raises(TypeError, match="no nesting"):
        bench.StepByStep(sk.Sequential(net))


def test_a_timed_step_is_forward_backward_and_update(tiny, monkeypatch):
    changed = []

    def timer(step, **options):
        net = inspect.getclosurevars(step).nonlocals["trainer"].net
        before = [weight.clone() for weight in net.parameters()]
        for _ in range(3):
            step()
        changed.extend(not a.equal(b) for a, b in zip(before, net.parameters()))
        return bench.Timing((0.5, 0.25, 1.0))

    monkeypatch.setattr(measure, "timer", timer)
    table = bench.batch([8], networks="dsnn", **tiny)
    assert changed == [True] * 8
    assert table[["images_per_second", "seconds", "repeats"]].values.tolist() == [[16, 0.5, 3]] * 2
    assert table.images_per_second_std[0] == pytest.approx(statistics.stdev([16, 32, 8]), 1e-5)


def test_every_row_says_where_it_came_from(tiny):
    table = bench.baseline(seed=3, name="mine", **tiny)
    assert table.protocol.tolist() == ["paper", "fast"] * 2
    assert table.backend.tolist() == ["reference", backends.default_name()] * 2
    assert table.architecture.unique().tolist() == ["256-1000-10", "5C12-MP2-5C64-MP2-10"]
    for row in table.itertuples():
        assert (row.origin, row.device, row.seed, row.status) == ("measured", "mine", 3, "ok")
        assert row.threads == torch.get_num_threads() and torch.__version__ in row.versions
        assert row.images_per_second == pytest.approx(128 / row.seconds, rel=1e-4)


def test_quick_says_that_it_uses_the_digits(capsys):
    table = bench.population([1], [(1, 1)], quick=True, seconds=0.001, **DENSE)
    assert set(table.data) == {"digits"}
    assert table.note[0] == "the shipped digits in place of CIFAR-10"
    assert "population: using the shipped digits in place of CIFAR-10" in capsys.readouterr().err


def test_flops_keeps_nominal_and_executed_apart(tiny):
    twin, paper, fast = bench.flops(networks="DSNN", **tiny).itertuples()
    assert (twin.network, twin.nominal_ops, twin.executed_ops) == ("DNN", 266_000, 266_000)
    assert paper.nominal_ops == paper.executed_ops == fast.nominal_ops == 25 * 266_000
    assert 256_000 < fast.executed_ops <= 256_000 + 25 * 10_000
    assert fast.tflops == pytest.approx(fast.nominal_ops * fast.images_per_second / 1e12, 1e-4)
    assert fast.tflops / fast.executed_tflops == pytest.approx(6_650_000 / fast.executed_ops, 1e-4)


def test_the_sweeps_build_what_their_rows_say(tiny, monkeypatch):
    def describe(sweep, trainer):
        layers = [m for m in trainer.net.modules() if isinstance(m, (nn.Linear, nn.Conv2d))]
        neuron = next(m for m in trainer.net.modules() if isinstance(m, sk.Neuron))
        sizes = [len(layer.weight) for layer in layers]
        task = trainer.task
        built = [sizes, type(neuron).__name__, neuron.learn, task.steps, task.precision.name]
        return {"source": json.dumps(built)}

    def built(table):
        return [json.loads(source) for source in table.source]

    monkeypatch.setattr(measure, "speed", describe)
    fast = {"protocols": "fast", **tiny}
    assert [b[0] for b in built(bench.width([7], [(2, 3)], **fast))] == [[7, 10], [2, 3, 10]]
    assert [b[1:3] for b in built(bench.neurons(networks="CSNN", **fast))] == [
        ["LIF", []],
        ["CubaLIF", []],
        ["LIF", ["recurrent"]],
    ]
    assert [b[4] for b in built(bench.precision(**fast))] == ["float32", "bfloat16"] * 2
    assert [(b[0][-1], *b[3:]) for b in built(bench.population([50], [(5, 2)], **fast))] == [
        *[(500, 1, "float32"), (500, 1, "bfloat16")] * 2,
        (20, 5, "float32"),
    ]


def test_a_precision_that_cannot_run_is_a_row(tiny, monkeypatch):
    monkeypatch.setattr(bench.experiments, "_precisions", lambda sweep: ("float32", "float16"))
    monkeypatch.setattr("snnkit.training.precision._can_run", lambda t, _: t == torch.float32)
    table = bench.precision(1, **DENSE, **tiny)
    assert table.status.tolist() == ["ok", "unsupported"] and "cannot run" in table.note[1]


def test_dynamics_divides_the_whole_step(tiny):
    table = bench.dynamics(networks="CSNN", **tiny)
    assert (table.neuron_seconds > 0).all()
    total = table.neuron_seconds + table.synapse_seconds
    assert total.tolist() == pytest.approx(table.seconds.tolist(), rel=1e-4)


def test_sparsity_holds_its_density_and_counts_what_lists_drop(tiny, monkeypatch):
    monkeypatch.setattr(bench.experiments, "WIDTH", 100)
    table = bench.sparsity([0.2], capacity=10, **tiny).set_index("synapses")
    exact = ["dense", "events"] if backends.default_name() == "cpu" else ["dense"]
    assert list(table.index) == [*exact, "lists"]
    assert table.firing_rate[exact].tolist() == pytest.approx([0.2] * len(exact), abs=0.02)
    assert table.dropped["lists"] > 0.2 and table.dropped[exact].isna().all()


def test_accuracy_is_that_of_fit_and_a_population_rescues_one_step(tiny):
    table = bench.accuracy([(1, 1), (1, 20)], seeds=[0, 1], width=64, epochs=3, **tiny)
    cells = bench.grid(table).set_index("population")
    assert cells.seeds.tolist() == [2, 2] and (cells.images_per_second > 0).all()
    assert cells.accuracy[20] == pytest.approx(table.accuracy[table.population == 20].mean())
    assert cells.accuracy_min[20] > cells.accuracy_max[1] and cells.tied[20] < cells.tied[1]
    examples = json.loads(table.votes[1])
    assert [label for label, _ in examples] == list(range(10))
    assert all(len(votes) == 10 and max(votes) <= 20 for _, votes in examples)

    data = tiny["data"]
    net = sk.models.dsnn(
        64, input_shape=(1, 16, 16), population=20, scaling=sk.Standardize.from_data(data), seed=1
    )
    sk.fit(net, data, steps=1, epochs=3, schedule="cosine", seed=1, progress=False)
    assert table.accuracy[3] == pytest.approx(sk.evaluate(net, data).accuracy, abs=1e-5)


def test_validation_never_looks_at_the_test_set(tiny):
    data = sk.datasets.Data(tiny["data"].train, None, classes=10)
    options = {**tiny, "data": data, "width": 32, "timed": False}
    row = bench.accuracy([(1, 20)], validation=0.1, **options).iloc[0]
    assert row.validation == 0.1 and row.accuracy > 0.3 and row.isna().images_per_second


def test_a_grid_does_not_average_unlike_runs():
    runs = bench.recorded("accuracy")
    runs.loc[0, "epochs"] = 1
    with pytest.raises(ValueError, match="differ in epochs"):
        bench.grid(runs)
    with pytest.raises(ValueError, match="no measured accuracy"):
        bench.grid(bench.published())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda **o: bench.run("speed", **o), "experiment must be one of"),
        (lambda **o: bench.baseline(protocols="slow", **o), "protocols must be one of"),
        (lambda **o: bench.baseline(device="tpu", **o), "device must be one of"),
        (lambda **o: bench.baseline(name=" ", **o), "some text"),
        (lambda **o: bench.batch([8, 0], **o), "batch_size must be at least 1"),
        (lambda **o: bench.baseline(seed=2**53 + 1, **o), "seed must be at most"),
        (lambda **o: bench.batch([], **o), "sizes is empty"),
        (lambda **o: bench.sparsity([5], **o), "such as 0.05"),
        (lambda **o: bench.accuracy((25, 1), **o), "cells must be pairs"),
    ],
)
def test_bad_options(tiny, call, message):
    with pytest.raises(ValueError, match=message):
        call(**tiny)
