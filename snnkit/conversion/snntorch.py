"""From a model written with snnTorch to a `Sequential`. Nothing here imports snnTorch."""

from __future__ import annotations

import inspect
from contextlib import ExitStack
from typing import Any, Callable
from unittest.mock import patch

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import seeded
from snnkit.backends import backend
from snnkit.conversion.reading import PICKS, Call, Reader, ancestors, layers_to
from snnkit.functional import surrogate
from snnkit.network import Sequential
from snnkit.neurons import LIF, CubaLIF, Recurrent, stateful_in
from snnkit.neurons.ported import Ported

_SETTINGS = {
    "Leaky": ("beta", "threshold"),
    "Synaptic": ("alpha", "beta", "threshold"),
    "RLeaky": ("beta", "threshold", "V"),
    "RSynaptic": ("alpha", "beta", "threshold", "V"),
    "Lapicque": ("R", "C", "time_step", "threshold"),
    "Alpha": ("alpha", "beta", "threshold"),
}
# What a model may do with its last layer's outputs, to gather them over time.
_COLLECTING = {"stack", "cat", "setitem"}
_GATHERING = {*_COLLECTING, "unsqueeze", "transpose", "permute", "sum", "mean", "add", "div"}
_FORMS: list[Callable[[Tensor], Tensor]] = [
    *(lambda y: y, lambda y: y.transpose(0, 1), lambda y: y.sum(0), lambda y: y.mean(0)),
    *(lambda y: y[-1], lambda y: y[0]),  # the last step, or the first of a list
]
_DIFFER = (
    "differ between the model and its conversion. Its forward does more than pass each step "
    "through the same layers in turn. Move that out of it, or build an sk.Sequential by hand."
)
_STEPS = 8  # for which a model that takes a single step is compared


def from_snntorch(model: nn.Module, x: Tensor) -> Sequential:
    """The `Sequential` that computes what an snnTorch `model` does, and shares its parameters.

    `x` is an example of what `model` takes. Its `forward` may loop over time or take one step. The
    result is called as any network is, on `[T, B, ...]` or on `[B, ...]` with `steps=`, and gives
    the last layer's output at each step. It is compared with `model`, in spikes and gradients, and
    whatever differs or cannot be read is refused. `model` is left as it was.

    >>> import snntorch as snn
    >>> model = nn.Sequential(nn.Linear(4, 3), snn.Leaky(0.9, init_hidden=True))
    >>> from_snntorch(model, torch.rand(8, 4))(torch.rand(8, 4), steps=25).shape
    torch.Size([25, 8, 3])
    """
    reader, x = Reader(model), _checks.floats("x", x).detach()
    theirs = [module for module in model.modules() if hasattr(module, "spike_grad")]
    made: dict[nn.Module, Any] = {}

    def convert(call: Call) -> Any:
        if call.module not in theirs:
            return call.module
        if call.module in made.values():
            raise ValueError(f"{call.name} feeds itself. For recurrence, use RLeaky or RSynaptic.")
        neuron = _neuron(call, [c for c in reader.calls if c.module is call.module][-1])
        made[neuron] = call.module
        return neuron

    with ExitStack() as restore, torch.enable_grad(), seeded(0):
        for module in model.modules():  # snnTorch keeps states in attributes and in buffers
            restore.enter_context(patch.dict(vars(module)))
            restore.enter_context(patch.dict(module._buffers))
        training = model.training
        model.eval()
        last, result, steps, held = _run(reader, x, theirs)
        net = Sequential(*layers_to(last, convert), input_shape=steps[0].shape[1:])
        if not made:
            raise ValueError("This model's output comes from no snnTorch neuron. Try from_relu.")
        _compare(net.eval(), steps, result, made, reader)
        vars(net)["trained_with"] = {"steps": len(steps), "split": {}} if held else {}
        return net.train(training)  # the shared layers then get their own modes back


def _run(reader: Reader, x: Tensor, neurons: list[Any]) -> tuple[Call, Tensor, Any, bool]:
    """The last layer's call, the result, each step's input, and whether the model holds `x`."""
    parameters = [*inspect.signature(reader.model.forward).parameters.values()][1:]
    states = [None for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]

    def from_rest(inputs: Any) -> list[Call]:
        reader.calls.clear()
        for neuron in neurons:
            neuron.reset_mem()
        return [reader.run(now, *states) for now in inputs]

    try:
        (call,) = from_rest([x])
        is_sequence = any(type(c.module) is nn.Linear and c.value.dim() > 2 for c in reader.calls)
    except TypeError as error:
        raise TypeError(
            f"The model could not be called with x and {len(states)} states of None: {error}. Give "
            "any other argument of its forward, such as the number of steps, a default."
        ) from error
    except RuntimeError:  # it may take one step of x at a time
        is_sequence, (call,) = True, from_rest([x[0] if x.dim() > 2 else x])
    fired = [c for c in reader.calls if c.module in neurons and not c.index]
    count = sum(c.module is fired[0].module for c in fired)
    if count <= 1:
        steps = x if is_sequence else [x] * _STEPS
        calls = from_rest(steps)
        return calls[-1], torch.stack([call.value for call in calls]), steps, False

    result, gathering = call.value, _GATHERING
    while call.module is None and call.name in gathering:
        gathering = {"unsqueeze"} if call.name in _COLLECTING else gathering
        call = call.inputs[-1]
    path = ancestors(fired[0])
    pick = next((c for c in path if c.name in PICKS), None)
    if pick is None:
        return call, result, [x] * count, True
    # Time is on axis 1 if the model picked along that, or else swapped the axes first.
    swapped = any(c.name in ("transpose", "permute") for c in path)
    on_axis_1 = not torch.equal(pick.value, pick.inputs[0].value[0])
    return call, result, (x if swapped == on_axis_1 else x.transpose(0, 1))[:count], False


def _neuron(call: Call, latest: Call) -> nn.Module:
    """Our neuron for theirs: a built-in one where that has the same equations."""
    theirs: Any = call.module
    name = type(theirs).__name__
    options = {"inhibition": theirs.inhibition, "state_quant": theirs.state_quant}
    options["graded_spikes_factor"] = (theirs.graded_spikes_factor != 1).any()
    if name not in _SETTINGS or any(options.values()):
        raise ValueError(
            f"{call.name} is a {name} {' '.join(f'with {k}' for k in options if options[k])}, but "
            f"only plain {', '.join(_SETTINGS)} convert. Write it as an sk.Neuron."
        )
    loop = theirs.recurrent if getattr(theirs, "all_to_all", False) else None
    values = {key: getattr(theirs, key) for key in _SETTINGS[name] if key != "V" or loop is None}
    reset, gradient = theirs.reset_mechanism, _surrogate(theirs.spike_grad)
    neuron = Ported(
        name,
        reset,
        reset_delay=getattr(theirs, "reset_delay", True) or name == "RSynaptic",  # it ignores this
        memory=len(latest.inputs) > 1 or not any(isinstance(a, Tensor) for a in latest.args[1:]),
        output="membrane" if call.index else "spikes",
    )
    neuron.surrogate = gradient
    for key, value in values.items():
        neuron.share(key, value)
    usual = neuron.reset_delay and neuron.memory and neuron.output == "spikes"
    usual &= name not in ("Lapicque", "Alpha") and (reset != "zero" or name == "Leaky")
    fixed = all(not v.requires_grad and v.dim() <= (call.value.dim() == 2) for v in values.values())
    if not (usual and fixed and (theirs.threshold > 0).all()):
        return neuron if loop is None else Recurrent(neuron, loop)
    decays = [values[key].clamp(0, 1) for key in ("alpha", "beta") if key in values]
    how = {"reset": reset, "surrogate": gradient, "recurrent": values.get("V", loop)}
    return (CubaLIF if "alpha" in values else LIF)(*decays, threshold=theirs.threshold.data, **how)


def _surrogate(spike: Any) -> surrogate.Surrogate:
    """Ours for snnTorch's, by the node that it leaves in a graph; or else theirs, wrapped."""
    node = spike(torch.zeros(1, requires_grad=True)).grad_fn
    name = type(node).__name__[: -len("Backward")].replace("Estimator", "")
    if name in ("ATan", "FastSigmoid", "Sigmoid", "StraightThrough"):
        return getattr(surrogate, name)(*vars(node).values())

    @torch.enable_grad()
    def derivative(v: Tensor) -> Tensor:
        v = v.detach().requires_grad_()
        return torch.autograd.grad(spike(v).sum() + 0 * v.sum(), v)[0]

    return surrogate.Custom(derivative)


def _compare(net: Sequential, steps: Any, result: Tensor, made: dict, reader: Reader) -> None:
    """Refuse `net` unless it gives the model's spikes, result and gradients."""
    with backend("reference"):  # a step at a time, so that sums round as they did in the model
        ran = [net.step(steps[0])]
        for now in steps[1:]:
            ran.append(net.step(now, ran[-1][1]))
    output = torch.stack([output for output, _ in ran])
    alike = torch.ones(output.shape[1], dtype=torch.bool, device=output.device)
    for path, neuron in stateful_in(net):
        calls = [c for c in reader.calls if c.module is made[neuron] and not c.index]
        ours = [state[path].spikes for _, state in ran]
        for a, b in zip(ours, (call.value for call in calls)):
            alike &= a.shape == b.shape and (a == b).flatten(1).all(1)
        if alike.float().mean() < 0.9:  # rounding may flip a spike in a rare sample
            raise ValueError(f"The spikes of {calls[0].name} {_DIFFER}")

    mask = alike.reshape(-1, *[1] * (output.dim() - 2)).expand_as(output).to(output.dtype)
    forms = [(form(output), form(mask)) for form in _FORMS]
    pairs = [(y, m) for y, m in forms if y.shape == result.shape]
    pairs = [(y, m) for y, m in pairs if _close(result * m, y * m)]
    if not pairs:
        raise ValueError(f"The outputs, of shape {list(result.shape)}, {_DIFFER}")
    weights = {name: p for name, p in reader.model.named_parameters() if p.requires_grad}
    errors = torch.randn_like(result) * pairs[0][1]

    def gradients(y: Tensor) -> Any:
        everything = sum(0 * weight.sum() for weight in weights.values())
        return torch.autograd.grad((y * errors).sum() + everything, [*weights.values()])

    for name, *both in zip(weights, *map(gradients, (result, pairs[0][0]) if weights else ())):
        if not _close(*both):
            raise ValueError(f"The gradients of {name} {_DIFFER}")


def _close(theirs: Tensor, ours: Tensor) -> bool:
    known = theirs.isfinite()  # snnTorch's sigmoid gives NaN far below the threshold
    return not ((theirs - ours).abs()[known] > 1e-3 * theirs.nan_to_num(0, 0, 0).abs().max()).any()
