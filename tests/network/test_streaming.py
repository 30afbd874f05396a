"""`step` on a small batch takes its own short way, which a user cannot tell from `run`."""

import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit.network import streaming
from tests.backends.cpu import parity
from tests.neurons.common import AdaptiveLIF

NEURONS = {
    "LIF": lambda: sk.LIF(0.9),
    "CubaLIF": lambda: sk.CubaLIF(0.5, 0.9, reset="zero", recurrent=-0.25),
    "LI": lambda: sk.LI(0.5),
    "learned": lambda: sk.LIF(torch.linspace(0.5, 0.9, 70), learn="beta"),
    "AdLIF": lambda: sk.AdLIF(70, gain=20.0),
    "recurrent": lambda: sk.LIF(0.9, recurrent=nn.Linear(70, 70)),
    "lists": lambda: sk.sparse.SpikeList(sk.LIF(0.9), capacity=5),
    "own": AdaptiveLIF,
}


def network(name="LIF"):
    torch.manual_seed(0)
    layers = nn.Flatten(), nn.Linear(12, 70), NEURONS[name](), nn.Linear(70, 3), sk.LI(0.5)
    return parity.exactly_summing(sk.Sequential(*layers), 2).double()


def stepped(net, x, state=None):
    outputs = []
    for now in x:
        assert streaming.has_fast_path(net, now, state)
        output, state = net.step(now, state)
        outputs.append(output)
    return torch.stack(outputs), state


@pytest.mark.parametrize("learning", [True, False])
@pytest.mark.parametrize("name", NEURONS)
def test_steps_give_the_outputs_states_and_gradients_of_one_run(name, learning):
    net, x = network(name), parity.events((9, 2, 3, 4), 0.5, torch.float64)
    trace = net.run(x)
    with torch.set_grad_enabled(learning):
        output, state = stepped(net, x)
    assert trace.layers["2"].output.any()
    torch.testing.assert_close((output, state), (trace.output, trace.state), rtol=1e-12, atol=1e-12)
    assert [type(s) for s in state.values()] == [type(s) for s in trace.state.values()]
    assert type(state) is type(trace.state) and output.requires_grad == learning
    if learning:
        weights = list(net.parameters())
        found, right = (torch.autograd.grad(y.sum(), weights) for y in (output, trace.output))
        torch.testing.assert_close(found, right, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("name", [name for name in NEURONS if name != "lists"])
def test_without_gradients_a_step_is_soon_one_kernel_for_each_neuron(name):
    net, x = network(name), torch.rand(70, 1, 3, 4).double()
    with torch.no_grad():
        _, state = stepped(net, x)
        with parity.kernel_calls() as called:
            net.step(x[1], state)
    assert called == ["neuron_forward"] * 2


def test_a_step_from_a_detached_state_still_reaches_what_the_neuron_learns():
    neuron, x = sk.LIF(0.9, learn="beta"), torch.ones(1, 1)
    state = sk.State(x, x, x)
    assert all(neuron.step(x, state)[1].membrane.requires_grad for _ in range(3))


@torch.no_grad()
def test_a_change_takes_effect_at_the_very_next_step():
    neuron, x = sk.LIF(0.9, learn="beta", recurrent=nn.Linear(3, 3)), torch.rand(2, 3) + 1
    changes = [
        lambda: neuron.settings["beta"].offset.data.add_(1),
        lambda: neuron.recurrent.weight.data.add_(1),
        lambda: setattr(neuron, "threshold", 0.5),
        lambda: setattr(neuron, "reset", "zero"),
        lambda: neuron.recurrent.register_forward_hook(lambda *given: -given[2]),
    ]
    state = neuron.step(x)[1]
    for change in changes:
        for _ in range(70):  # until its kernel is ready again
            before = neuron.step(x, state)[1]
        change()
        after = neuron.step(x, state)[1]
        torch.testing.assert_close(after, neuron.update(x, state)[1])
        assert not torch.equal(after.membrane, before.membrane)


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize("neuron", [sk.LIF(0.9), AdaptiveLIF()])
def test_the_state_shares_no_memory_with_the_input_or_the_output(neuron, alone):
    net, state = neuron if alone else sk.Sequential(neuron), None
    for _ in range(2):
        x = torch.full((1, 3), 2.0)
        output, state = net.step(x, state)
        fields = state if alone else state["0"]
        before = [field.clone() for field in fields]
        x.fill_(7), output.fill_(7)
        assert all(map(torch.equal, before, fields))


@torch.no_grad()
def test_odd_inputs_and_states_give_what_run_gives():
    net, x = sk.Sequential(sk.LIF(0.9)), 2 * torch.rand(4, 5)
    state = net.step(x)[1]
    strided = {"0": sk.State(*map(parity.scattered, state["0"]))}
    for now, given in [(parity.scattered(x), state), (x, strided), (x, state.to(torch.float64))]:
        output, after = net.step(now, given)
        right = net.run(now[None], given)
        torch.testing.assert_close((output, after), (right.output[0], right.state), rtol=0, atol=0)


@torch.no_grad()
def test_mistakes_are_explained():
    net, x = network(), torch.rand(2, 3, 4).double()
    state = net.step(x)[1]
    with pytest.raises(ValueError, match="For a new batch pass state=None"):
        net.step(x[:1], state)
    with pytest.raises(ValueError, match="a dict with the keys"):
        net.step(x, {"2": state["2"]})
    with pytest.raises(TypeError, match="is a named tuple of membrane"):
        net.step(x, {**state, "2": tuple(state["2"])})
    with pytest.raises(TypeError, match=r"state\.spikes must be a tensor"):
        net.step(x, {**state, "2": state["2"]._replace(spikes=None)})
    for given in (state, None):
        with pytest.raises(sk.NonFiniteError, match="The input of LIF must be finite"):
            net.step(x * float("inf"), given)


@pytest.mark.parametrize("learns_first", [True, False])
@pytest.mark.parametrize("name", NEURONS)
def test_a_state_may_be_reset_in_place_before_the_backward_pass(name, learns_first):
    net, x = network(name), parity.events((4, 2, 3, 4), 0.5, torch.float64)
    net[1].requires_grad_(learns_first)

    def episode():
        outputs, state = [], None
        for now in x:
            output, state = net.step(now, state)
            outputs.append(output)
            for field in state["2"]:
                if field is not None:
                    field[0] = 0
        return [torch.stack(outputs)]

    parity.assert_parity(episode, [w for w in net[1::2].parameters() if w.requires_grad])


@torch.no_grad()
def test_a_hook_that_works_in_place_leaves_the_state_alone():
    net, x = sk.Sequential(sk.LIF(0.9), nn.Identity()), torch.full((1, 3), 2.0)
    net[1].register_forward_hook(lambda _, __, spikes: spikes.zero_())
    output, state = stepped(net, x.expand(2, 1, 3))
    assert state["0"].spikes.all() and not output.any()


def test_a_subclass_steps_through_its_own_run():
    class Doubling(sk.LIF):
        def run(self, x, state=None, steps=None):
            return super().run(2 * x, state, steps)

    assert Doubling(0.9).step(torch.ones(1, 1))[1].membrane == 2


def test_a_layer_that_loses_the_batch_axis_is_named():
    with pytest.raises(ValueError, match="Flatten must keep the batch axis"):
        sk.Sequential(sk.LIF(0.9), nn.Flatten(0)).step(torch.rand(2, 3))
