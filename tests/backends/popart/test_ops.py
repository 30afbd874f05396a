"""The real C++ in ops/ipu, compiled against the stand-in SDK, against the reference loop."""

import pytest
import torch

import snnkit as sk
from snnkit.backends import dynamics
from snnkit.backends.popart import ops
from tests.ipu.harness import assert_parity, drive, each
from tests.ipu.runtime import Node, PopartError

pytestmark = pytest.mark.slow

S = sk.surrogate
CURVES = [
    *(kind() for kind in dynamics.BUILT_IN),
    *(S.FastSigmoid(25), S.ATan(0.7), S.Sigmoid(25), S.Triangle(0.3), S.Boxcar(2.5)),
]
TOLERANCE = {torch.float32: 4e-6, torch.float16: 1e-3}  # float16 has one part in 1,024
DTYPES = pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
FIELDS = ("spikes", "membrane", "current")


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
    assert len(programs) == 2 * (len(similar_neurons()) - 1)  # beta is an input: two can share


SETTINGS = {
    "steps": 1, "has_current": 0, "has_self_weight": 0, "keeps_current": 1, "reset": 0,
    "detach_reset": 0, "learned": 0, "surrogate": 0, "parameter": 1e-7,
}  # fmt: skip


def node(sdk, x=(1, 2, 3), beta=(1,), **changes):
    attributes = {**SETTINGS, **changes}
    inputs = dict(enumerate(torch.zeros(shape) for shape in (x, 1, beta, 1, 1)))
    made = Node(sdk, {}, ops.DOMAIN, "Sequence", 1, attributes)
    return made.connect(inputs, range(2 + attributes["keeps_current"]))


@pytest.mark.parametrize("name", SETTINGS)
def test_every_setting_is_an_outline_attribute(stand_in, name):
    other = {"parameter": 2e-7, "keeps_current": 0}.get(name, SETTINGS[name] + 1)
    first, second = (
        n.outline.split("base ")[1] for n in (node(stand_in), node(stand_in, **{name: other}))
    )
    assert first != second and "revision=" in first


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"parameter": 25}, "must be a float above 0"),
        ({"steps": 5.0}, "steps must be an int"),
        ({"reset": 3}, "no reset number 3"),
        ({"surrogate": 6}, "no surrogate number 6"),
        ({"has_current": 1, "keeps_current": 0}, "needs keeps_current"),
        ({"x": (2, 2, 3), "steps": 3}, "steps or 1"),
        ({"beta": (2,)}, r"\[1\] or \[channels\]"),
    ],
)
def test_a_wrong_call_is_refused(stand_in, changes, message):
    with pytest.raises(PopartError, match=message):
        node(stand_in, **changes)


def test_a_plain_lif_takes_two_maps_a_step_forwards_and_one_backwards(poptorch):
    assert_parity(poptorch, each, [sk.LIF(0.9)], [drive(10, 2, 4)])
    assert [op.program_size for op in poptorch.executors[0].programs.values()] == [20, 10]
