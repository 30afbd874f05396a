"""What a neuron accepts takes effect, or is refused by name."""

import copy
import gc
import pickle
import weakref

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import snnkit as sk
from snnkit.neurons.izhikevich import KINDS
from tests.neurons.common import AdaptiveLIF

pytestmark = pytest.mark.usefixtures("both_back_ends")


class Floored(sk.LIF):
    def update(self, x, state):
        membrane = (self.beta * state.membrane + x - state.spikes.detach()).clamp(min=-1)
        spikes = self.surrogate(membrane - 1)
        return spikes, sk.State(membrane, x, spikes)


class Inheriting(sk.LIF):
    def update(self, x, state):
        return super().update(x, state)


class OwnFeedback(Floored):
    def update(self, x, state):
        return super().update(x + self.recurrent(state.spikes), state)


def positive_synapse():
    synapse = nn.Linear(4, 4, bias=False)
    nn.init.uniform_(synapse.weight, 0, 0.2)
    return synapse


@pytest.mark.parametrize("kind", [Floored, Inheriting, OwnFeedback])
def test_a_subclass_is_recurrent_once_whether_or_not_its_update_says_so(kind):
    synapse, x = positive_synapse(), torch.rand(20, 3, 4)
    neuron, right = kind(0.9, recurrent=synapse), sk.LIF(0.9, recurrent=synapse)(x)
    assert torch.equal(neuron(x), right) and not torch.equal(right, sk.LIF(0.9)(x))
    assert_close(*(torch.autograd.grad(y.sum(), synapse.weight) for y in (neuron(x), right)))
    state = None
    for now, spikes in zip(x, right):
        found, state = neuron.step(now, state)
        assert torch.equal(found, spikes)


def test_a_subclass_gets_its_self_weight():
    x = torch.rand(20, 3, 4)
    assert torch.equal(Floored(0.9, recurrent=0.5)(x), sk.LIF(0.9, recurrent=0.5)(x))


@pytest.mark.parametrize(
    "option",
    [{"threshold": 2.0}, {"reset": "zero"}, {"detach_reset": False}, {"learn": "threshold"}],
)
def test_an_argument_that_update_never_reads_is_refused(option):
    x, (name,) = torch.rand(5, 3, 4), option
    Inheriting(0.9, **option)(x)
    wrapped = sk.Recurrent(Floored(0.9, **option), nn.Linear(4, 4))
    for neuron in (Floored(0.9, **option), wrapped):
        net = sk.Sequential(nn.Linear(4, 4), neuron, nn.Linear(4, 2))
        for call, given in ((neuron, x), (net, x), (net.step, x[0])):
            with pytest.raises(ValueError, match=f"Floored was given {name}=.* never reads"):
                call(given)


def test_so_is_one_that_is_assigned_later():
    neuron, x = Floored(0.9, learn="beta"), torch.rand(5, 3, 4)
    neuron(x)
    neuron.threshold = 0.5
    with pytest.raises(ValueError, match="never reads threshold"):
        neuron(x)
    with pytest.raises(ValueError, match="ALIF has no choice of reset"):
        sk.ALIF(0.9, 0.9, 1.0).reset = "zero"


@pytest.mark.parametrize(
    ("neuron", "name"),
    [
        (sk.LI(0.9), "threshold"),
        (sk.LI(0.9), "recurrent"),
        (sk.LIF(0.9), "alpha"),
        (sk.AdLIF(2), "beta"),
    ],
)
def test_a_setting_that_only_other_neurons_have_cannot_be_assigned(neuron, name):
    with pytest.raises(
        ValueError, match=f"has no choice of {name}, so {name}=0.5 would do nothing"
    ):
        setattr(neuron, name, 0.5)


def test_finding_that_out_has_no_side_effect():
    class Counting(Floored):
        def update(self, x, state):
            self.seen.append(0)
            self.total += 1
            return super().update(x, state)

    neuron = Counting(0.9, recurrent=0.5)
    neuron.seen, neuron.total = [], torch.zeros(())
    neuron(torch.rand(5, 3, 4))
    assert len(neuron.seen) == neuron.total == 5


def test_a_decay_for_each_feature_of_tokens_must_say_so():
    beta, x = torch.tensor([0.0, 1.0]), torch.ones(1, 2, 2)
    with pytest.raises(ValueError, match=r"shape \[1, 2\].*\[2, 1\]"):
        sk.LI(beta)(x, steps=3)
    assert sk.LI(beta[None])(x, steps=3)[-1, 0].tolist() == [[1, 3], [1, 3]]
    assert sk.LI(beta[:, None], learn=())(x, steps=3)[-1, 0].tolist() == [[1, 1], [3, 3]]
    with pytest.raises(ValueError, match="beta has 2 values"):
        sk.LI(beta[None])(x[0], steps=3)


def test_a_decay_for_each_channel_is_never_spread_over_the_width():
    beta, x = torch.tensor([0.1, 0.9]), torch.rand(5, 3, 2, 2, 2)
    assert torch.equal(Inheriting(beta)(x), sk.LIF(beta)(x))
    with pytest.raises(ValueError, match=r"along the width.*self\.setting\('beta', x\)"):
        Floored(beta)(x)


def test_such_a_decay_is_saved(tmp_path):
    net = sk.Sequential(sk.LIF(torch.tensor([[0.3, 0.9]]), learn="beta"))
    sk.save(net, tmp_path / "net.safetensors")
    x = torch.rand(9, 3, 2, 2)
    assert torch.equal(sk.load(tmp_path / "net.safetensors")(x), net(x))


@pytest.mark.parametrize("dt", [0.5, 1.0, 2.0])
def test_izhikevich_is_silent_under_any_inhibition(dt):
    currents = torch.tensor([[-20.0, -60.0, -250.0, -1e4]])
    for kind in KINDS:
        assert not sk.Izhikevich(kind, dt=dt)(currents, steps=60).any()
    settled = sk.Izhikevich(dt=dt).run(currents, steps=int(400 / dt)).membrane[-1]
    assert_close(settled, -60 - 5 * (4 - currents).sqrt(), rtol=1e-3, atol=0)  # dv/dt = du/dt = 0


def test_a_cast_changes_nothing_that_is_counted_in_steps():
    neuron = AdaptiveLIF()
    neuron.register_buffer("wait", torch.tensor(301.0))
    neuron.strength.data.fill_(0.999)
    net = sk.Sequential(nn.Linear(1, 1), neuron, sk.ALIF(0.9, 0.9, 0.0, refractory=301)).bfloat16()
    assert neuron.wait == 301 and neuron.strength == 0.999 and net[0].weight.dtype == torch.bfloat16
    spikes = net[2](torch.full((1, 1), 5.0).bfloat16(), steps=303)
    assert spikes.flatten().nonzero().flatten().tolist() == [0, 302]


@pytest.mark.parametrize("stored", [False, True])
def test_a_recurrent_gradient_is_summed_in_float32(stored):
    synapse = nn.Linear(4, 4).to(torch.bfloat16 if stored else torch.float32)
    nn.init.zeros_(synapse.weight), nn.init.zeros_(synapse.bias)
    neuron = sk.LIF(0.0, reset="none", recurrent=synapse)
    with torch.autocast("cpu", torch.bfloat16, enabled=not stored):
        membrane = neuron.run(torch.full((1, 4), 2.0), steps=513).membrane
    membrane.sum().backward()
    assert (synapse.weight.grad == 512).all()  # in bfloat16, 256 + 1 is 256


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: sk.LIF(0.9, learn="threshold"), r"LIF\.threshold"),
        (lambda: sk.LIF(0.9, recurrent=nn.Linear(4, 4)), r"LIF\.recurrent\.weight"),
        (AdaptiveLIF, r"AdaptiveLIF\.strength"),
    ],
)
@torch.no_grad()
def test_nan_in_what_a_neuron_learns_is_refused(make, name):
    net, x = sk.Sequential(nn.Linear(4, 4), make(), nn.Linear(4, 2)), torch.rand(3, 2, 4)
    state = net.step(x[0], net.step(x[0])[1])[1]
    net(x)
    next(net[1].parameters()).data.view(-1)[0] = torch.nan
    for call in (lambda: net(x), lambda: net.run(x), lambda: net.step(x[0], state)) * 2:
        with pytest.raises(sk.NonFiniteError, match=name):
            call()


def test_a_delay_is_no_recurrent_synapse():
    with pytest.raises(ValueError, match="a DelayedLinear remembers earlier steps"):
        sk.LIF(0.9, recurrent=sk.DelayedLinear(4, 4, 3))


def test_a_parametrised_neuron_that_has_run_is_copied_without_its_traces():
    neuron, x = AdaptiveLIF(), torch.rand(20, 3, 4)
    nn.utils.parametrize.register_parametrization(neuron, "strength", nn.Softplus())
    right = neuron(x).detach()
    other = copy.deepcopy(neuron)
    assert torch.equal(other(x), right)
    other.parametrizations.strength.original.data.fill_(9)
    assert torch.equal(neuron(x), right) and other(x).sum() < right.sum()


def test_a_neuron_that_has_run_is_copied_and_freed_as_any_module_is():
    neuron, x = sk.LIF(0.9, recurrent=nn.Linear(4, 4)), torch.rand(5, 3, 4)
    right = neuron(x).detach()
    for other in (copy.copy(neuron), copy.deepcopy(neuron), pickle.loads(pickle.dumps(neuron))):
        assert torch.equal(other(x), right)
        other.reset = "none"
        assert torch.equal(neuron(x), right) and not torch.equal(other(x), right)
    gc.disable()
    try:
        alive, neuron = weakref.ref(neuron), None
        assert alive() is None
    finally:
        gc.enable()
