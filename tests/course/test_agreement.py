"""A check and its widget give the same verdict on the answers that students write."""

import numpy as np
import pytest
import torch

import snnkit as sk
from snnkit import analysis
from snnkit.widgets import EncoderExplorer, MembraneStepper, SurrogateComparison
from tests.course.answers import run
from tests.widgets.driving import check_code

LIF = "def lif_step({}):\n    {u} = {b} * {u} + {x} - {t} * {z}\n    return {u}, float({u} > {t})"


def lif(u="u", x="x", z="z", b="beta", t="threshold", order=None):
    return LIF.format(order or ", ".join([u, x, z, b, t]), u=u, x=x, z=z, b=b, t=t)


CUBA = """def cuba_step(v, current, x, z, a, b, theta):
    current = a * current + x
    v = b * v + current - theta * z
    return v, current, int(v > theta)"""


@pytest.mark.parametrize(
    "code",
    [
        lif(t="theta"),
        lif(u="u_prev"),
        lif(u="v", x="i"),
        lif(b="alpha"),
        lif("mem", "current", "spike", "decay", "theta"),
        lif(order="x, u, z, threshold, beta"),
        lif(t="theta", order="u, z, x, beta, theta"),
        lif(t="theta", order="u, x, z, beta=0.9, theta=1.0"),
        lif(order="u, x, z, *, beta, threshold, note=None"),
        lif().replace("return u,", "return round(u, 6),"),
        lif().replace("float(u > threshold)", "(u > threshold).float()"),
        lif().replace("u, float(u > threshold)", "np.array([u, np.heaviside(u - threshold, 0)])"),
        CUBA,
    ],
)
def test_a_right_step_is_right_for_both(code):
    name, kind = ("cuba_step", "current-based") if code is CUBA else ("lif_step", "LIF")
    update = run(code, np=np)[name]
    assert sk.course.check(name, update).passed
    widget = MembraneStepper(update=update, inputs=range(2, 12), threshold=1.3)
    for shown in (kind, "side by side"):
        widget.set(kind=shown)
        assert "matches the reference at every step" in widget.text


def test_a_step_with_a_fixed_threshold_is_wrong_for_both():
    update = run(lif().replace("u > threshold", "u > 1"))["lif_step"]
    assert not sk.course.check("lif_step", update)
    assert "first differs" in MembraneStepper(update=update, threshold=1.5).text


@pytest.mark.parametrize("weight", [0.1, 0.2, 0.25, 0.05])
def test_rounding_at_the_threshold_does_not_make_a_right_step_wrong(weight):
    update = run(lif())["lif_step"]
    widget = MembraneStepper(update=update, beta=1, weight=weight, inputs=range(30))
    assert "matches the reference" in widget.text


def test_firing_at_the_threshold_is_not_excused_as_rounding():
    update = run(lif().replace(">", ">="))["lif_step"]
    widget = MembraneStepper(update=update, beta=1, weight=0.5, inputs=range(30))
    assert "first differs at step 1: z" in widget.text


@pytest.mark.parametrize(
    ("update", "membrane"),
    [
        (lambda u, x, z, beta, v: beta * u + x + v * z, [2, 6]),
        (lambda u, x, beta, gain=3: beta * u + gain * x, [6, 9]),
        (lambda x, u: torch.clamp(u + x, max=3), [2, 3]),
        (lambda *given: given[0] + given[1], [2, 4]),
    ],
)
def test_follow_gives_a_function_what_it_names(update, membrane):
    state = analysis.follow(update, torch.full((2,), 2.0), beta=0.5, threshold=1, v=3)
    assert state.membrane.tolist() == membrane


@pytest.mark.parametrize(
    ("encoder", "is_right"),
    [
        (lambda x, n: np.random.default_rng(0).random((n, *x.shape)) < x.numpy(), True),
        (lambda x, steps: [torch.bernoulli(x) for _ in range(steps)], True),
        (lambda x, steps: torch.bernoulli(x.repeat(steps, 1, 1)), False),
    ],
)
def test_an_encoder_is_drawn_if_it_passes(encoder, is_right):
    result, widget = sk.course.check("rate_code", encoder), EncoderExplorer(encoder=encoder)
    assert result.passed == ("failed" not in widget.text) == is_right
    assert is_right or "exactly two axes" in result.message
    check_code(widget)


def test_a_derivative_in_numpy_races_under_its_own_names():
    race = SurrogateComparison(derivative=lambda u, k: (1 + k * np.abs(u.numpy())) ** -2.0, slope=3)
    race.step(2)
    assert race.histories["yours"].loss == pytest.approx(race.histories["fast sigmoid"].loss, 1e-3)
    check_code(race)


def stub(v):
    raise NotImplementedError("to do")


@pytest.mark.parametrize(
    ("derivative", "status", "words"),
    [
        (lambda v: (1 + v.abs()) ^ 2, "error", "written **, not ^"),
        (lambda v: torch.nn.functional.softplus(v.bool()), "error", "failed with"),
        (lambda v: 1 / ... * v, "unfinished", "not finished"),
        (stub, "unfinished", "not finished"),
    ],
)
def test_an_error_and_a_gap_are_told_apart_by_both(derivative, status, words):
    result = sk.course.check("spike_backward", lambda gradient, v, slope: derivative(v))
    assert result.status == status
    assert words in SurrogateComparison(derivative=derivative).text
