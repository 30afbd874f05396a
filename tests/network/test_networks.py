"""Networks, and the rules that keep time, batch and state from being confused silently."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import snnkit as sk
from tests.neurons.common import every_dtype, listed, skip_without_layers_in


class Block(nn.Module):
    """A user's own module around a neuron."""

    def __init__(self):
        super().__init__()
        self.synapse, self.neuron = sk.PerStep(nn.Linear(4, 4)), sk.LIF(0.9, threshold=0.2)

    def forward(self, x):
        return self.neuron(self.synapse(x))


class Noise(nn.Module):
    def forward(self, x):
        return x + torch.rand_like(x)


def convolutional():
    return sk.Sequential(
        sk.Standardize(0.1, 0.3),
        nn.Conv2d(1, 3, 3),
        nn.MaxPool2d(2),
        sk.LIF(0.9),
        nn.Flatten(),
        nn.Linear(27, 4),
        Block(),
        sk.Residual(nn.Linear(4, 4), sk.CubaLIF(0.5, 0.9)),
    ).double()


def test_a_network_equals_its_layers_applied_step_by_step():
    net, x = convolutional(), torch.rand(7, 2, 1, 8, 8, dtype=torch.float64)
    states = {}

    def advance(neuron, now):
        spikes, states[neuron] = neuron.step(now, states.get(neuron))
        return spikes

    for now, found in zip(x, net(x)):
        now = advance(net[3], net[2](net[1](net[0](now))))
        now = advance(net[6].neuron, net[6].synapse.layer(net[5](net[4](now))))
        assert torch.equal(found, now + advance(net[7][1], net[7][0](now)))
    assert net(x).any()


def test_steps_means_an_expanded_input():
    net, x = convolutional(), torch.rand(2, 1, 8, 8, dtype=torch.float64, requires_grad=True)
    held, expanded = net(x, steps=7), net(x.expand(7, *x.shape))
    assert torch.equal(held, expanded)
    sources, arriving = (x, *net.parameters()), torch.randn_like(held)
    assert_close(
        torch.autograd.grad(held, sources, arriving),
        torch.autograd.grad(expanded, sources, arriving),
    )


def hooked():
    layer = nn.Identity()
    layer.register_forward_hook(lambda _, inputs, output: Noise()(output))
    return layer


@pytest.mark.parametrize("make", [nn.Dropout, lambda: nn.Dropout(inplace=True), Noise, hooked])
def test_random_layers_redraw_at_each_step_of_a_held_input(make):
    x = torch.ones(2, 100)
    first, second = sk.Sequential(make(), sk.LI(0))(x, steps=2)
    assert not torch.equal(first, second)
    assert x.min() == x.max() == 1


def test_a_layer_whose_class_says_inplace_leaves_the_input_alone():
    class Doubling(nn.Module):
        inplace = True

        def forward(self, x):
            return x.mul_(2)

    net, x = sk.Sequential(Doubling(), sk.LI(0)), torch.ones(3, 2, 4)
    assert net(x).unique() == net.step(x[0])[0].unique() == 2
    assert x.unique() == 1


def test_batch_norm_pools_time_and_batch():
    norm, x = nn.BatchNorm1d(4, momentum=1), torch.randn(5, 3, 4)
    sk.Sequential(norm, sk.LIF(0.9))(x)
    assert_close(norm.running_var, x.flatten(0, 1).var(0))
    sk.Sequential(norm, sk.LIF(0.9))(x[0], steps=5)
    assert_close(norm.running_var, x[0].repeat(5, 1).var(0))


def test_in_eval_mode_chunks_equal_one_run_despite_dropout_and_batch_norm():
    net = sk.Sequential(nn.BatchNorm1d(4), nn.Dropout(), sk.LIF(0.9)).eval()
    x = torch.rand(8, 3, 4)
    first = net.run(x[:3])
    assert torch.equal(torch.cat([first.output, net.run(x[3:], first.state).output]), net(x))


@pytest.mark.parametrize("make", [Block, lambda: nn.Sequential(nn.Identity(), sk.LIF(0.9))])
def test_a_layer_that_contains_a_neuron_never_mixes_samples(make):
    net, x = sk.Sequential(make()).double(), torch.rand(9, 3, 4, dtype=torch.float64)
    assert torch.equal(net(x), torch.cat([net(sample) for sample in x.split(1, dim=1)], 1))
    assert torch.equal(net(x), net[0](x))


def test_a_trace_has_every_neuron_under_its_path():
    net, x = convolutional(), torch.rand(7, 2, 1, 8, 8, dtype=torch.float64)
    trace = net.run(x)
    assert list(trace.layers) == list(trace.state) == ["3", "6.neuron", "7.1"]
    assert torch.equal(trace.output, net(x))
    assert torch.equal(trace.spikes, trace.layers["7.1"].spikes)
    assert torch.equal(trace.output, trace.spikes + trace.layers["6.neuron"].spikes)
    assert torch.equal(trace.state["3"].membrane, trace.layers["3"].membrane[-1])
    trace.layers["3"].membrane.sum().backward()
    assert net[1].weight.grad.any()


def test_a_neuron_used_twice_has_two_states():
    neuron = sk.LI(0.5)
    net = sk.Sequential(neuron, neuron)
    _, state = net.step(torch.ones(1, 1))
    _, state = net.step(torch.ones(1, 1), state)
    assert {path: s.membrane.item() for path, s in state.items()} == {"0": 1.5, "1": 2}


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda self, x: self.neuron(self.neuron(x)), "'0.neuron'.*called twice"),
        (lambda self, x: self.neuron.run(x).output, "'0.neuron'.*its own run or step"),
        (lambda self, x: sk.LIF(0.9)(x), "LIF that is not one of its submodules"),
    ],
)
def test_neurons_that_run_cannot_follow_are_refused_by_name(forward, message):
    net, x = sk.Sequential(type("Odd", (Block,), {"forward": forward})()), torch.rand(5, 3, 4)
    assert net(x).shape == x.shape
    with pytest.raises(ValueError, match=message):
        net.run(x)


@pytest.mark.parametrize(
    ("shape", "steps", "hint"),
    [
        ((8, 1, 6, 6), None, "pass steps="),
        ((5, 8, 1, 6, 6), 5, "leave out steps="),
        ((8, 36), 5, "Reshape the input"),
    ],
)
def test_input_shape_catches_a_wrong_layout(shape, steps, hint):
    net = sk.Sequential(nn.Flatten(), nn.Linear(36, 2), sk.LIF(0.9), input_shape=(1, 6, 6))
    with pytest.raises(ValueError, match=hint):
        net(torch.rand(shape), steps=steps)


def test_a_trained_network_catches_forgotten_steps_without_an_input_shape():
    net, x = sk.Sequential(nn.Flatten(), nn.Linear(36, 2), sk.LIF(0.9)), torch.rand(4, 1, 6, 6)
    net[1].bias.detach().fill_(0.7), net[1].weight.detach().zero_()
    sk.Trainer(net, (x, torch.arange(4) % 2), steps=3).step()
    with pytest.raises(ValueError, match="pass steps="):
        net(x)
    assert torch.equal(net(x.expand(3, *x.shape)), net(x, steps=3))


def test_layers_are_never_changed():
    layers = nn.ModuleList([nn.Linear(4, 4), sk.LIF(0.9), nn.Linear(4, 4), sk.LIF(0.9)])
    before = copy.deepcopy(layers.state_dict())
    net = sk.Sequential(*layers)
    net(torch.rand(5, 3, 4)).sum().backward()
    assert list(net) == list(layers)
    assert_close(layers.state_dict(), before, rtol=0, atol=0)


def test_a_slice_is_a_network():
    net, x = convolutional(), torch.rand(2, 1, 8, 8, dtype=torch.float64)
    assert torch.equal(net[4:](net[:4](x, steps=5)), net(x, steps=5))


def test_residual_adds_its_input_and_checks_the_shape():
    assert listed(sk.Residual(sk.LI(0.5))(torch.ones(1, 1), steps=2)) == [2, 2.5]
    with pytest.raises(ValueError, match=r"\[5, 3, 4\].*\[5, 3, 1\]"):
        sk.Residual(nn.Linear(4, 1), sk.LIF(0.9))(torch.rand(5, 3, 4))


def test_a_shortcut_projects_the_input_and_is_not_one_of_the_layers(tmp_path):
    shortcut = sk.Sequential(nn.Linear(4, 3), sk.LI(0.5))
    block, x = sk.Residual(nn.Linear(4, 3), nn.Tanh(), shortcut=shortcut), torch.rand(6, 2, 4)
    block.append(sk.LIF(0.9))
    del block[1]
    assert list(block) == [block[0], block[-1]] and block.shortcut is shortcut
    assert torch.equal(block(x), sk.Sequential(*block)(x) + shortcut(x))
    first = block.run(x[:2])
    assert set(first.layers) == {"1", "shortcut.1"} and first.spikes is first.layers["1"].spikes
    assert_close(block.step(x[2], first.state)[0], block(x)[2])
    sk.save(block, tmp_path / "block.safetensors")
    assert torch.equal(sk.load(tmp_path / "block.safetensors")(x[0], steps=4), block(x[0], steps=4))
    with pytest.raises(TypeError, match="shortcut must be a layer"):
        sk.Residual(nn.Tanh(), shortcut=torch.tanh)


def test_per_step_refuses_neurons():
    with pytest.raises(ValueError, match="needs the time axis"):
        sk.PerStep(Block())


@pytest.mark.parametrize(
    ("layer", "error", "message"),
    [
        (nn.Flatten(0), ValueError, "Flatten must keep the batch axis"),
        (nn.AdaptiveMaxPool1d(2, True), TypeError, "AdaptiveMaxPool1d must return one tensor"),
    ],
)
def test_layers_that_break_the_layout_are_named(layer, error, message):
    with pytest.raises(error, match=message):
        sk.Sequential(layer, sk.LIF(0.9))(torch.rand(5, 3, 4))


@every_dtype
def test_a_network_runs_and_learns_in_every_dtype(dtype):
    skip_without_layers_in(dtype)
    neuron = sk.LIF(0.9, learn="beta", recurrent=nn.Linear(16, 16))
    net = sk.Sequential(nn.Linear(8, 16), neuron, nn.Linear(16, 4), sk.LIF(0.9)).to(dtype)
    spikes = net(torch.rand(20, 5, 8) < 0.5)
    assert spikes.dtype == dtype
    sk.losses.count_cross_entropy(spikes, torch.tensor([0, 1, 0, 1, 1]), classes=2).backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in net.parameters())


def test_under_autocast_spikes_are_narrow_and_membranes_wide():
    net = sk.Sequential(nn.Linear(8, 16), sk.LIF(0.9), nn.Linear(16, 4), sk.LIF(0.9))
    with torch.autocast("cpu", torch.bfloat16):
        trace = net.run(torch.rand(5, 8), steps=6)
    assert (trace.output.dtype, trace.membrane.dtype) == (torch.bfloat16, torch.float32)
