"""Spike lists under the PopTorch double, against their form on the CPU."""

import pytest
import torch
from torch import nn

import snnkit as sk
from tests.ipu.harness import Probe, drive, each, on_double
from tests.ipu.test_fit import assert_like_cpu, column, samples, small

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")]


@pytest.mark.parametrize("gradient_threshold", [0.9, 0.2, None])
@pytest.mark.parametrize("capacity", [1, 4, 1.0])
@pytest.mark.parametrize("cuba", [False, True])
def test_outputs_and_gradients_are_the_cpus(poptorch, cuba, capacity, gradient_threshold):
    thresholds = torch.linspace(0.4, 1.1, 12)
    keywords = {"threshold": thresholds, "learn": ("beta", "threshold")}
    neuron = sk.CubaLIF(0.5, 0.8, **keywords) if cuba else sk.LIF(0.9, **keywords)
    dense = sk.Sequential(nn.Linear(6, 12), neuron, nn.Linear(12, 3))
    net = sk.sparse.convert(dense, capacity=capacity, gradient_threshold=gradient_threshold)
    arguments = poptorch, each, [net], [2 * drive(6, 3, 6)]

    outputs, gradients = on_double(*arguments, name_scopes=False)
    cpu = Probe(*arguments)
    wanted, loss = cpu(None)
    torch.testing.assert_close(outputs, wanted)
    torch.testing.assert_close(gradients, torch.autograd.grad(loss, list(cpu.parameters())))
    executor = poptorch.executors[0]
    used = {
        str(function).split(".")[1]
        for function, *_ in executor.graph.calls
        if "aten." in str(function)
    }
    assert executor.custom_ops == ["Sequence"] and {"topk", "gather", "index_select"} <= used


def test_training_and_its_share_of_dropped_spikes(poptorch):
    history, wanted = assert_like_cpu(sk.sparse.convert(small(), capacity=3), samples(24))
    assert min(column(wanted, "dropped.1")) > 0
    assert column(history, "dropped.1") == pytest.approx(column(wanted, "dropped.1"))
