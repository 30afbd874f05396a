"""Delays against a loop over synapses, in chunks, through a file, and as they learn."""

import itertools

import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit.analysis import learn_delays
from snnkit.backends.cpu import library, linear
from snnkit.network.lags import steer
from tests.tools import require

LAYERS = {"Delay": lambda: sk.Delay(70, 9), "DelayedLinear": lambda: sk.DelayedLinear(70, 33, 9)}
INPUTS = {
    "sparse": lambda *shape: (torch.rand(shape) < 0.03).float(),
    "crowded": lambda *shape: (torch.rand(shape) < 0.6).float(),
    "graded": lambda *shape: (torch.rand(shape) < 0.03) * torch.randn(shape),
    "dense": torch.randn,
}
each_layer = pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
each_input = pytest.mark.parametrize("draw", INPUTS.values(), ids=INPUTS)


def late(x, lag):
    return torch.cat([x.new_zeros(lag, *x.shape[1:]), x])[: len(x)]


def by_hand(layer, x):
    shifted = torch.stack([late(x, lag) for lag in range(layer.longest + 1)], -1)
    picks = nn.functional.one_hot(layer.delay.round().long(), layer.longest + 1).to(x.dtype)
    if isinstance(layer, sk.Delay):
        return (shifted * picks).sum(-1)
    return torch.einsum("tbik,oik,oi->tbo", shifted, picks, layer.weight) + layer.bias


@each_layer
@each_input
@pytest.mark.parametrize("steps", [1, 4, 60])
def test_outputs_and_gradients_follow_the_equation(make, draw, steps):
    layer, x = make().double(), draw(steps, 5, 70).double().requires_grad_()
    ours, expected = layer(x), by_hand(layer, x)
    assert torch.equal(ours, layer.eval()(x))
    torch.testing.assert_close(ours, expected)
    sources = [x, *(p for name, p in layer.named_parameters() if name != "delay")]
    grad_output = torch.randn_like(ours)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, sources, grad_output) for y in (ours, expected))
    )


@each_input
def test_the_fast_products_have_the_gradients_of_the_convolution(draw, monkeypatch):
    layer, x = sk.DelayedLinear(130, 96, 3).double(), draw(200, 16, 130).double().requires_grad_()
    grad_output, sources = torch.randn(200, 16, 96).double(), [x, *layer.parameters()]
    with sk.backend("reference"):
        expected = torch.autograd.grad(layer(x), sources, grad_output)
    calls, run = set(), linear._run
    monkeypatch.setattr(linear, "_run", lambda name, *args: (calls.add(name), run(name, *args)))
    torch.testing.assert_close(torch.autograd.grad(layer(x), sources, grad_output), expected)
    if library.problem() is None:
        assert ("linear_forward" in calls) == (draw is INPUTS["sparse"])
        assert ("linear_weight_gradient" in calls) == (draw in (INPUTS["sparse"], INPUTS["graded"]))


@each_layer
def test_second_derivatives_follow_the_equation(make):
    layer, x = make().double(), torch.randn(12, 2, 70).double().requires_grad_()
    sources = [x, *(p for name, p in layer.named_parameters() if name != "delay")]

    def second(y):
        (of_x,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
        return torch.autograd.grad(of_x.square().sum(), sources)

    torch.testing.assert_close(second(layer(x)), second(by_hand(layer, x)))


def test_one_delay_learns_as_a_synapse_of_weight_one_does():
    one, many = sk.Delay(4, 6), sk.DelayedLinear(4, 4, 6)
    many.weight.data, many.delay.data = torch.eye(4), one.delay.data.repeat(4, 1)
    x, grad_output = torch.randn(2, 30, 3, 4)
    one(x).backward(grad_output)
    many(x).backward(grad_output)
    torch.testing.assert_close(one.delay.grad, many.delay.grad.diag())


def test_a_straight_line_gets_its_slope_away_from_its_lowest_end():
    found = steer(torch.arange(23.0), (5 - 3 * torch.arange(25.0)).expand(23, 25))
    torch.testing.assert_close(found, torch.full_like(found, -3))


def test_random_slopes_do_not_drive_delays_from_the_ends_of_their_range():
    torch.manual_seed(0)
    delay = nn.Parameter(24 * torch.rand(1000))
    optimizer = torch.optim.Adam([delay], lr=0.1)
    for _ in range(200):
        delay.grad = steer(delay.data.clamp_(0, 24), torch.randn(1000, 1) * torch.arange(25))
        optimizer.step()
    assert ((delay - 12).abs() > 10.5).float().mean() > 0.06  # an eighth start there


def starts_within_a_step(longest):
    """Every best lag, with each start beside it."""
    lags = range(longest + 1)
    pairs = [(best, start) for best in lags for start in lags if abs(best - start) <= 1]
    return torch.tensor(pairs).T


@pytest.mark.parametrize("longest", [1, 2, 12])
@pytest.mark.parametrize("loss", ["distance", "overlap"])
@pytest.mark.parametrize("dense", [False, True], ids=["Delay", "DelayedLinear"])
def test_from_within_a_step_a_delay_arrives_and_stays(longest, loss, dense):
    best, start = starts_within_a_step(longest)
    layer = sk.Delay(len(best), longest)
    if dense:
        layer = sk.DelayedLinear(1, len(best), longest, bias=False)
        layer.weight.requires_grad_(False).fill_(1)
    layer.delay.data.copy_(start.reshape(layer.delay.shape))
    optimizer = torch.optim.Adam([layer.delay], lr=0.1)
    for update in range(100):
        x = (torch.rand(60, 16, 1) < 0.1).float()
        output = layer(x if dense else x.expand(-1, -1, len(best)))
        target = torch.cat([late(x, lag) for lag in best.tolist()], -1)
        optimizer.zero_grad()
        ((output - target).square() if loss == "distance" else -output * target).mean().backward()
        optimizer.step()
        assert update < 60 or torch.equal(layer.lags.flatten(), best)


@pytest.mark.slow
def test_the_sound_locator_arrives_and_stays_from_every_start_within_a_step():
    for start in itertools.product((9, 10, 11), (5, 6, 7), (1, 2, 3)):
        for delays in list(learn_delays(start, beta=0.3, updates=40))[15:]:
            assert [round(delay) for delay in delays] == [10, 6, 2], start


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_narrow_format_changes_no_lag(dtype):
    layer = sk.DelayedLinear(2, 2, 3000)
    layer.delay.data = torch.tensor([[257.0, 2049.0], [2.5001, 3.4999]])
    assert layer.to(dtype).lags.tolist() == [[257, 2049], [3, 3]] and layer.weight.dtype == dtype
    if dtype == torch.float16:
        require(torch.__version__ >= "2.2", "A torch with float16 convolutions on a CPU")
    layer(torch.rand(4, 1, 2).to(dtype)).sum().backward()
    assert layer.delay.grad.isfinite().all()


@pytest.mark.parametrize("make", [lambda n: sk.Delay(2, n), lambda n: sk.DelayedLinear(2, 2, n)])
def test_memory_grows_in_proportion_to_the_longest_delay(make):
    x = torch.rand(20, 4, 2, requires_grad=True)
    peaks = [sk.analysis.peak_bytes(lambda n=n: make(n)(x).sum().backward()) for n in (100, 1000)]
    assert peaks[1] < 11 * peaks[0]


@each_layer
def test_a_changed_delay_takes_effect_at_the_next_step(make):
    layer, x = make(), torch.rand(12, 2, 70)
    state = layer.run(x[:-1]).state
    layer.step(x[-1], state)
    layer.delay.data.copy_(layer.delay.detach().flip(-1))
    torch.testing.assert_close(layer.step(x[-1], state)[0], by_hand(layer, x)[-1])


@each_layer
@each_input
def test_steps_and_chunks_equal_the_whole_to_the_bit(make, draw):
    net, x = sk.Sequential(make()), draw(60, 5, 70)
    state, outputs = None, []
    for frame in x[:12]:
        output, state = net.step(frame, state)
        outputs.append(output[None])
    for chunk in x[12:].split([3, 30, 15]):
        trace = net.run(chunk, state.detach())
        state = trace.state
        outputs.append(trace.output)
    exact = {"rtol": 0, "atol": 0} if library.problem() is None else {}
    torch.testing.assert_close(torch.cat(outputs), net(x), **exact)


@each_layer
def test_gradients_cross_from_chunk_to_chunk(make):
    layer, x = make().double(), torch.randn(20, 2, 70).double().requires_grad_()
    first = layer.run(x[:7])
    joined = torch.cat([first.output, layer.run(x[7:], first.state).output])
    sources = [x, *layer.parameters()]
    gradients = (torch.autograd.grad(y.square().sum(), sources) for y in (joined, layer(x)))
    torch.testing.assert_close(*gradients)


def test_delays_find_lags_that_are_far_away_and_stay_in_range():
    torch.manual_seed(0)
    layer, wanted = sk.Delay(4, 20), [20, 0, 3, 11]
    layer.delay.data = torch.tensor([0.0, 20.0, 17.0, 11.0])
    x = (torch.rand(80, 16, 4) < 0.1).float()
    target = torch.stack([late(x[..., i], lag) for i, lag in enumerate(wanted)], -1)
    optimizer = torch.optim.Adam(layer.parameters(), lr=0.3)
    for _ in range(200):
        optimizer.zero_grad()
        (layer(x) - target).square().mean().backward()
        optimizer.step()
    assert layer.lags.tolist() == wanted
    layer.delay.data = torch.tensor([-5.0, 99.0, 0.4, 19.6])
    assert layer.lags.tolist() == [0, 20, 0, 20]
    layer(x)
    assert layer.delay.tolist()[:2] == [0, 20]


def test_channels_of_images_are_delayed_whole():
    layer, x = sk.Delay(2, 3), torch.randn(6, 2, 2, 4, 5)
    layer.delay.data = torch.tensor([3.0, 1.0])
    assert torch.equal(layer(x), torch.stack([late(x[:, :, 0], 3), late(x[:, :, 1], 1)], 2))


@each_layer
def test_what_is_kept_for_backward_does_not_multiply_steps_by_lags(make):
    kept, x = [], torch.rand(10_000, 1, 70, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
        make()(x)
    assert 0 < sum(t.numel() for t in kept) < 3.1 * x.numel()


def test_a_saved_network_needs_no_into(tmp_path):
    net = sk.Sequential(
        sk.Delay(5, 3),
        sk.DelayedLinear(5, 8, 7),
        sk.LIF(0.5),
        sk.DelayedLinear(8, 2, 2, bias=False),
    )
    sk.save(net, tmp_path / "net.safetensors")
    back, x = sk.load(tmp_path / "net.safetensors"), 4 * torch.rand(30, 2, 5)
    assert torch.equal(back(x), net(x)) and repr(back) == repr(net) and back[3].bias is None


@each_layer
def test_mistakes_are_named(make):
    layer = make()
    with pytest.raises(ValueError, match=r"expects \[time, batch, 70\], got \[5, 2, 3\]"):
        layer(torch.rand(5, 2, 3))
    with pytest.raises(ValueError, match=r"last inputs, \[3, 9, 70\]; got \[2, 9, 70\]"):
        layer.step(torch.rand(3, 70), layer.step(torch.rand(2, 70))[1])
    layer.delay.data[0] = float("nan")
    with pytest.raises(sk.NonFiniteError, match="delay must be finite"):
        layer(torch.rand(5, 2, 70))
    with pytest.raises(ValueError, match="longest must be at least 1"):
        sk.Delay(3, 0)


@each_layer
def test_the_state_of_a_padded_batch_is_at_each_samples_own_end(make):
    layer, samples = make(), [torch.rand(steps, 70) for steps in (3, 14, 11)]
    each = torch.cat([layer.run(x[:, None]).state for x in samples])
    assert torch.equal(layer.run(sk.pad(samples)).state, each)


def test_explain_names_the_kernel():
    (row,) = sk.explain(sk.DelayedLinear(4, 3, 2), torch.rand(5, 2, 4))
    assert row.backend == ("torch" if library.problem() else "cpu")
