"""The real C++ in ops/ipu, compiled against the stand-in SDK, against the reference loop."""

import re
from typing import NamedTuple

import pytest
import torch

import snnkit as sk
from snnkit import _files
from snnkit.backends import dynamics
from snnkit.backends.popart import code, ops
from tests.ipu.harness import assert_parity, drive, each
from tests.ipu.runtime import Node, PopartError

pytestmark = pytest.mark.slow

S = sk.surrogate
CURVES = [
    *(kind() for kind in dynamics.SURROGATES),
    *(S.FastSigmoid(25), S.ATan(0.7), S.Sigmoid(25), S.Triangle(0.3), S.Boxcar(2.5)),
]
TOLERANCE = {torch.float32: 4e-6, torch.float16: 1e-3}  # float16 has one part in 1,024
DTYPES = pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
FIELDS = ("spikes", "membrane", "current")


class Level(NamedTuple):
    membrane: torch.Tensor


class IntegrateAndFire(sk.Neuron):
    def initial_state(self, x):
        return Level(torch.zeros_like(x))

    def update(self, x, state):
        spikes = sk.surrogate.ATan()(state.membrane + x - 1)
        return spikes, Level(state.membrane + x - spikes.detach())


def make(cuba, recurrent, per_channel, **keywords):
    def value(centre):
        return torch.linspace(centre - 0.1, centre + 0.1, 3) if per_channel else centre

    learn = ["beta", "threshold", *["alpha"] * cuba, *["recurrent"] * recurrent]
    keywords = {"learn": learn, "threshold": value(0.9), **keywords}
    keywords["recurrent"] = value(-0.3) if recurrent else None
    return (
        sk.CubaLIF(value(0.6), value(0.8), **keywords) if cuba else sk.LIF(value(0.8), **keywords)
    )


@DTYPES
@pytest.mark.parametrize("curve", CURVES, ids=str)
def test_spike_op(poptorch, curve, dtype):
    v = torch.cat([torch.randn(40), torch.tensor([0, 1e-7, -1e-7, 0.5, -0.5, 1, 300, -300])])
    (spikes,) = assert_parity(
        poptorch, lambda _, v: [curve(v.to(dtype))], [], [v], tolerance=TOLERANCE[dtype]
    )
    assert spikes.dtype == dtype and spikes[40] == 0 and spikes[41] == 1
    assert poptorch.executors[0].custom_ops == ["Spike"]


@DTYPES
@pytest.mark.parametrize("detach", [True, False], ids=["detached", "attached"])
@pytest.mark.parametrize("reset", dynamics.RESETS)
@pytest.mark.parametrize("recurrent", [False, True], ids=["forward", "recurrent"])
@pytest.mark.parametrize("cuba", [False, True], ids=["LIF", "CubaLIF"])
def test_fused_op_with_everything_learned(poptorch, cuba, recurrent, reset, detach, dtype):
    def function(layers, x, *state):
        trace = layers[1].run(x.to(dtype), sk.State(*state))
        return [layers[0](x.to(dtype)), *(trace.fields[name] for name in FIELDS)]

    layers = [make(cuba, recurrent, wide, reset=reset, detach_reset=detach) for wide in (0, 1)]
    state = [drive(2, 3, 2), drive(2, 3, 2), (drive(2, 3, 2) > 0.5).float()]
    inputs = [drive(7, 2, 3, 2), *state]
    spikes, *_ = assert_parity(poptorch, function, layers, inputs, tolerance=TOLERANCE[dtype])
    assert 0 < spikes.float().mean() < 1
    assert poptorch.executors[0].custom_ops == ["Sequence"] * 2


@pytest.mark.parametrize("curve", CURVES, ids=str)
def test_fused_op_with_each_surrogate(poptorch, curve):
    assert_parity(poptorch, each, [sk.LIF(0.9, surrogate=curve)], [drive(9, 2, 5)])


@pytest.mark.parametrize("cuba", [False, True])
@pytest.mark.parametrize("field", FIELDS)
def test_outputs_that_never_reach_the_loss(poptorch, field, cuba):
    def function(layers, x):
        return [layers[0].run(x).fields[field]]

    assert_parity(poptorch, function, [make(cuba, False, True)], [drive(4, 2, 3)])


@DTYPES
@pytest.mark.parametrize("steps", [1, 6])
@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (2, 1, 4), (2, 3, 2, 2)], ids=str)
def test_held_input_and_awkward_shapes(poptorch, shape, steps, dtype):
    def function(layers, x):
        return [layer(x.to(dtype), steps=steps) for layer in layers]

    layers = [make(True, True, shape[1] == 3), sk.LIF(0.5), sk.LI(0.8, learn="beta")]
    assert_parity(poptorch, function, layers, [drive(*shape)], tolerance=TOLERANCE[dtype])


@pytest.mark.parametrize("unused", ["membrane", "spikes", "state"])
def test_a_field_that_reaches_the_loss_without_a_gradient_stops_nothing(poptorch, unused):
    def function(layers, x):
        head = layers[0].run(x)
        if unused == "state":
            return [head.spikes, layers[0].run(x, head.state.detach()).spikes]
        return [value.detach() if name == unused else value for name, value in head.fields.items()]

    assert_parity(poptorch, function, [make(False, False, True)], [drive(4, 2, 3)])


class Everything(IntegrateAndFire):
    """Uses each instruction, and its input's value on the way back."""

    def update(self, x, state):
        u = 0.5 * state.membrane.tanh() + x.sin() * x.cos() - (-x.abs()).exp() + x.floor() / 8
        u = u + (1 + x * x).log().sqrt() + x.sigmoid()
        u = torch.where(((x > 0.1) & (x <= 1)) | ~(x.floor() == -1), u, -u)
        return sk.surrogate.Exponential()(u - 1), state._replace(membrane=u)


def test_the_test_neuron_has_every_instruction_and_python_numbers_them_as_cpp_does():
    graph = Everything()._trace(torch.zeros(1, 1, 1)).graph
    assert {node[0] for node in graph.forward.nodes}.issuperset(code.INSTRUCTIONS)
    header = (_files.shipped("ops") / "kinds.h").read_text().partition("enum class Instruction")[2]
    assert tuple(re.findall(r"\w+", header.lower())) == code.INSTRUCTIONS


NEURONS = {
    "AdLIF": lambda: sk.AdLIF(3),
    "ALIF": lambda: sk.ALIF(0.9, 0.8, 0.5, learn=("beta", "rho")),
    "Izhikevich": sk.Izhikevich,
    "Resonator": lambda: sk.Resonator(3),
    "own": IntegrateAndFire,
    "every instruction": Everything,
    "custom surrogate": lambda: sk.LIF(0.9, surrogate=S.Custom(lambda v: torch.exp(-v * v))),
}


@pytest.mark.parametrize("name", NEURONS)
def test_any_neuron_is_one_op(poptorch, name):
    neuron = NEURONS[name]()
    x = 2 * neuron.typical_input * drive(12, 2, 3)
    (spikes,) = assert_parity(poptorch, each, [neuron], [x], tolerance=TOLERANCE[torch.float32])
    assert 0 < spikes.mean() < 1 and poptorch.executors[0].custom_ops == ["Sequence"]


def test_equality_does_not_fire(poptorch):
    x = torch.tensor([0.5, 0.5, 0.5]).reshape(3, 1, 1)
    (spikes,) = assert_parity(poptorch, each, [sk.LIF(1.0)], [x])
    assert spikes.flatten().tolist() == [0, 0, 1]


def test_float16_keeps_its_decay_and_state_wide(poptorch):
    def function(layers, x):
        return [layers[0].run(x.half(), steps=300).membrane]

    layer = sk.LIF(0.9999, threshold=1e6).half()
    (membrane,) = assert_parity(poptorch, function, [layer], [torch.ones(1, 1)], tolerance=1e-3)
    assert membrane[-1].item() == pytest.approx((1 - 0.9999**300) / 0.0001, rel=1e-4)


def similar_neurons():
    """Of one shape, and each with one setting of its own, so that outlining could confuse them."""
    return [
        sk.LIF(0.9),
        sk.LIF(0.5),
        sk.LIF(0.9, reset="zero"),
        sk.LIF(0.9, detach_reset=False),
        sk.LIF(0.9, recurrent=0.4),
        sk.LIF(0.9, surrogate=S.Triangle(1)),
        sk.LIF(0.9, surrogate=S.FastSigmoid(5)),
        sk.CubaLIF(0.5, 0.9),
    ]


def test_only_ops_with_equal_settings_share_their_code(poptorch):
    assert_parity(poptorch, each, similar_neurons(), [drive(6, 2, 4)])
    programs = poptorch.executors[0].programs
    assert len(programs) == 2 * (len(similar_neurons()) - 2)  # beta and the slope are inputs


SETTINGS = {
    "steps": [1], "fields": [1], "stored": [0], "shown": [1], "reads_x": [0],
    "forward": [0, 0, 0, 0], "forward_results": [0], "backward": [0, 0, 0, 0],
    "backward_results": [0, 0],
}  # fmt: skip


def node(sdk, x=(1, 3), given=(2, 3), outputs=1, **changes):
    inputs = dict(enumerate(torch.zeros(shape) for shape in (x, given, 1)))
    made = Node(sdk, {}, ops.DOMAIN, "Sequence", 1, {**SETTINGS, **changes})
    return made.connect(inputs, range(outputs))


@pytest.mark.parametrize("name", SETTINGS)
def test_every_setting_is_an_outline_attribute(stand_in, name):
    other = {name: [SETTINGS[name][0] + 1, *SETTINGS[name][1:]]}
    other.update({"stored": [0, 0]} if name == "shown" else {})
    first, second = (n.outline.split("base ")[1] for n in (node(stand_in), node(stand_in, **other)))
    assert f"{name}={other[name][0]} " in second and first != second and "revision=" in first


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"steps": 5}, "steps must be a list of ints"),
        ({"x": (2, 3), "steps": [3]}, "steps or 1"),
        ({"given": (2, 4)}, r"fields \+ settings, cells"),
    ],
)
def test_a_wrong_call_is_refused(stand_in, changes, message):
    with pytest.raises(PopartError, match=message):
        node(stand_in, **changes)


@pytest.mark.parametrize(
    "attributes, message",
    [({"parameter": 25}, "must be a float above 0"), ({"surrogate": 6}, "no surrogate number 6")],
)
def test_a_wrong_surrogate_is_refused(stand_in, attributes, message):
    made = Node(
        stand_in, {}, ops.DOMAIN, "Spike", 1, {"surrogate": 0, "parameter": 1.0, **attributes}
    )
    with pytest.raises(PopartError, match=message):
        made.connect({0: torch.zeros(2)}, [0])


def test_each_pass_is_one_compute_set_spread_over_all_tiles(poptorch):
    assert_parity(poptorch, each, [sk.LIF(0.9)], [drive(10, 6, 1472)])
    programs = poptorch.executors[0].programs.values()
    assert [op.program_size for op in programs] == [1, 1]
    for op in programs:  # tile 0 also has the code
        assert op.usage.held[1:].min() == op.usage.held[1:].max() > 0
