"""The networks of the paper's Table I, and a recurrent one, with weights that make them fire."""

from __future__ import annotations

import copy
import inspect
import math
from typing import Callable, Sequence, Union

from torch import nn

from snnkit import _checks
from snnkit._random import seeded
from snnkit.functional.surrogate import Exponential
from snnkit.network import Sequential, Standardize, as_shape
from snnkit.neurons import LI, LIF, Recurrent, decay
from snnkit.neurons.adlif import AdLIF
from snnkit.neurons.built_in import Spiking

__all__ = ["csnn", "dsnn", "rsnn"]

MAX_WEIGHTS = 2**31  # in one layer; 8 GiB in float32
# Factors on torch's default weights, under which an AdLIF starts out silent.
_INPUT_GAIN, _SPIKE_GAIN = 4.0, 16.0
_PLAIN_SIZE = 0.25  # of an AdLIF's weights, for neurons that add up their input, not average it
_POOLINGS = {"max": nn.MaxPool2d, "average": nn.AvgPool2d}

NeuronChoice = Union[nn.Module, Callable[..., nn.Module], None]


def dsnn(
    widths: int | Sequence[int] = (1000,),
    *,
    input_shape: Sequence[int] = (1, 28, 28),
    classes: int = 10,
    population: int = 1,
    neuron: NeuronChoice = None,
    scaling: nn.Module | None = None,
    seed: int | None = None,
) -> Sequential:
    """The dense network, by default 784-1000-10.

    Args:
        widths: the size of each hidden layer.
        input_shape: the shape of one sample at one step.
        classes, population: the output layer has `population` neurons for each class.
        neuron: a neuron to copy for each layer, `LIF(beta=0.9)` by default; or a function that
            makes one, given the layer's width if it takes an argument.
        scaling: a first layer, such as `Standardize.from_data(data.train)`.
        seed: fixes the weights. By default they come from torch's global generator.

    >>> dsnn(widths=(256, 128), population=50)(torch.rand(8, 1, 28, 28), steps=1).shape
    torch.Size([1, 8, 500])
    """
    shape = as_shape("input_shape", input_shape)
    with seeded(seed):
        layers: list[nn.Module] = [nn.Flatten()]
        features = math.prod(shape)
        for width in as_shape("widths", widths):
            _check_size(features, width)
            layers += [nn.Linear(features, width), _make_neuron(neuron, width)]
            features = width
        layers += _read_out(features, classes, population, neuron)
        return _initialised(layers, scaling, shape)


def csnn(
    widths: int | Sequence[int] = (12, 64),
    *,
    input_shape: Sequence[int] = (1, 28, 28),
    classes: int = 10,
    population: int = 1,
    neuron: NeuronChoice = None,
    scaling: nn.Module | None = None,
    seed: int | None = None,
    kernel_size: int = 5,
    pooling: str = "max",
) -> Sequential:
    """The convolutional network, by default 5C12-MP2-5C64-MP2-10.

    Each stage is a convolution, 2 x 2 pooling and a neuron. `widths` are the stages' channel
    counts. `pooling` is "max", as in the paper, or "average", which `nir.export` needs. The other
    arguments are those of `dsnn`.

    >>> csnn(input_shape=(3, 32, 32))(torch.rand(8, 3, 32, 32), steps=5).shape
    torch.Size([5, 8, 10])
    """
    shape = as_shape("input_shape", input_shape)
    if len(shape) != 3:
        raise ValueError(
            f"csnn needs images, input_shape=(channels, height, width), got {shape}. "
            "For other inputs, use dsnn."
        )
    kernel_size = _checks.whole_number("kernel_size", kernel_size)
    pool = _POOLINGS[_checks.one_of("pooling", pooling, _POOLINGS)]
    with seeded(seed):
        layers: list[nn.Module] = []
        channels, *size = shape
        for width in as_shape("widths", widths):
            _check_size(channels * kernel_size**2, width)
            layers += [nn.Conv2d(channels, width, kernel_size), pool(2)]
            layers.append(_make_neuron(neuron, width))
            channels, size = width, [(side - kernel_size + 1) // 2 for side in size]
            if min(size) < 1:
                raise ValueError(
                    f"An input of {shape} shrinks to nothing under widths={widths} and "
                    f"kernel_size={kernel_size}. Use fewer stages or a smaller kernel."
                )
        layers.append(nn.Flatten())
        layers += _read_out(channels * math.prod(size), classes, population, neuron)
        return _initialised(layers, scaling, shape)


def rsnn(
    widths: int | Sequence[int] = (128, 128),
    *,
    input_shape: Sequence[int],
    classes: int,
    population: int = 1,
    neuron: NeuronChoice = None,
    dropout: float = 0.15,
    tau: float = 5.0,
    scaling: nn.Module | None = None,
    seed: int | None = None,
) -> Sequential:
    """A network for sequences: recurrent layers, and leaky integrators as its outputs.

    The neurons are `AdLIF` by default. Each layer's spikes return to it through an `nn.Linear`,
    and go on through `dropout`. An output is a moving average of its input over about `tau`
    steps. The other arguments are those of `dsnn`.

    >>> rsnn((36, 36), input_shape=(4,), classes=6)(torch.rand(100, 8, 4)).shape
    torch.Size([100, 8, 6])
    """
    shape = as_shape("input_shape", input_shape)
    if not 0 <= dropout < 1:
        raise ValueError(f"dropout is a share, from 0 to below 1, got {dropout}. Try 0.15.")
    beta = float(decay(_checks.positive("tau", tau)))
    outputs = _checks.whole_number("classes", classes)
    outputs *= _checks.whole_number("population", population)
    with seeded(seed):
        layers: list[nn.Module] = [nn.Flatten()] if scaling is None else [scaling, nn.Flatten()]
        features, gain = math.prod(shape), _INPUT_GAIN
        for width in as_shape("widths", widths):
            _check_size(max(features, width), width)
            cell = _make_neuron(_gentle_adlif if neuron is None else neuron, width)
            synapse, feedback = nn.Linear(features, width), nn.Linear(width, width, bias=False)
            if isinstance(cell, Spiking) and "gain" in cell.settings and (cell.gain == 1).all():
                cell.gain = cell.typical_input / AdLIF.typical_input
            size = 1.0 if isinstance(cell, Spiking) and "gain" in cell.settings else _PLAIN_SIZE
            synapse.weight.detach().mul_(gain * size)
            nn.init.orthogonal_(feedback.weight, gain=size)
            layers += [synapse, Recurrent(cell, feedback)]  # type: ignore[arg-type]
            layers += [nn.Dropout(dropout)] if dropout else []
            features, gain = width, _SPIKE_GAIN
        _check_size(features, outputs)
        layers += [nn.Linear(features, outputs), LI(beta), Standardize(0.0, 1 / (1 - beta))]
        return Sequential(*layers, input_shape=shape)


def _gentle_adlif(width: int) -> AdLIF:
    """Half of the usual surrogate, since gradients multiply around the recurrent loop."""
    return AdLIF(width, surrogate=Exponential(slope=5, height=0.5))


def _check_size(inputs: int, outputs: int) -> None:
    if inputs * outputs > MAX_WEIGHTS:
        raise ValueError(
            f"A layer would have {inputs:,} x {outputs:,} weights, and the limit is "
            f"{MAX_WEIGHTS:,}. Use smaller inputs or widths, or a smaller population."
        )


def _make_neuron(neuron: NeuronChoice, width: int) -> nn.Module:
    if neuron is None:
        return LIF(beta=0.9)
    if isinstance(neuron, nn.Module):
        return copy.deepcopy(neuron)
    if callable(neuron):
        parameters = inspect.signature(neuron).parameters.values()
        required = [p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
        if not required:
            return neuron()
        if len(required) == 1 and not isinstance(neuron, type):
            return neuron(width)
    raise TypeError(
        "neuron must be a neuron such as LIF(beta=0.9), or a function from a layer's width to one, "
        f"such as lambda n: LIF(0.9, recurrent=nn.Linear(n, n)); got {neuron!r}."
    )


def _read_out(inputs: int, classes: int, population: int, neuron: NeuronChoice) -> list[nn.Module]:
    outputs = _checks.whole_number("classes", classes)
    outputs *= _checks.whole_number("population", population)
    _check_size(inputs, outputs)
    return [nn.Linear(inputs, outputs), _make_neuron(neuron, outputs)]


def _initialised(
    layers: list[nn.Module], scaling: nn.Module | None, shape: Sequence[int]
) -> Sequential:
    """Draw weights under which a few neurons in a hundred fire at once, in every layer.

    torch's defaults leave currents far below the threshold, so deep or short runs stay silent.
    """
    for module in nn.ModuleList(layers).modules():
        # Its input is amplified in the neuron: a learning rate would hardly move large weights.
        if isinstance(module, Spiking) and "gain" in module.settings and (module.gain == 1).all():
            module.gain = gain = 3 * module.typical_input
            if isinstance(module.recurrent, nn.Module):  # which keeps the strength that it had
                for weight in module.recurrent.parameters():
                    weight.detach().div_(gain)
            elif module.recurrent is not None:
                module.recurrent = module.recurrent / gain
    synapses = [layer for layer in layers if isinstance(layer, (nn.Linear, nn.Conv2d))]
    for layer in synapses:
        # The typical size of an input: 1 if standardised, and 1/3 for pixels and sparse spikes.
        size = 1 if scaling is not None and layer is synapses[0] else 1 / 3
        if layer is synapses[-1]:
            spread, bias = 0.3, 0.5  # every class starts out firing
        elif isinstance(layer, nn.Conv2d):
            # Max pooling picks the largest of four currents, and an average evens them out.
            averaged = isinstance(layers[layers.index(layer) + 1], nn.AvgPool2d)
            spread, bias = 0.9 if averaged else 0.5, 0.0
        else:
            spread, bias = 0.8, -0.2
        fan_in = layer.weight[0].numel()
        nn.init.normal_(layer.weight, std=spread / size / math.sqrt(fan_in))
        if layer is synapses[-1] and fan_in > 1:
            layer.weight.detach().sub_(layer.weight.detach().mean(1, keepdim=True))
        if layer.bias is not None:
            nn.init.constant_(layer.bias, bias)
    return Sequential(*([] if scaling is None else [scaling]), *layers, input_shape=shape)
