"""`snnkit train`."""

# typer reads the annotations at run time, so they are spelled for Python 3.8.
from typing import Any, Optional

import typer
from torch import nn
from typer import Option

import snnkit as sk
from snnkit import _checks, backends
from snnkit.training.optimizers import DEFAULT_LR

NETWORKS: Any = {"dsnn": sk.models.dsnn, "csnn": sk.models.csnn}
NEURONS = ("lif", "cuba", "recurrent")
SURROGATES = {
    "fast-sigmoid": sk.surrogate.FastSigmoid,
    "atan": sk.surrogate.ATan,
    "sigmoid": sk.surrogate.Sigmoid,
    "triangle": sk.surrogate.Triangle,
    "boxcar": sk.surrogate.Boxcar,
    "straight-through": sk.surrogate.StraightThrough,
}


def _choice(flag: str, value: str, choices: Any) -> str:
    return _checks.one_of(flag, value.lower().replace("_", "-"), choices)


def _neuron(kind: str, surrogate: str, beta: float) -> nn.Module:
    gradient = SURROGATES[_choice("--surrogate", surrogate, SURROGATES)]()
    kind = _choice("--neuron", kind, NEURONS)
    if kind == "cuba":
        return sk.CubaLIF(0.5, beta, surrogate=gradient)
    if kind == "recurrent":
        return sk.LIF(beta, surrogate=gradient, recurrent=0.0, learn="recurrent")
    return sk.LIF(beta, surrogate=gradient)


def train(
    network: str = Option("dsnn", help="dsnn (dense) or csnn (convolutional)."),
    data: str = Option(
        "digits", "--data", "--dataset", help="digits, mnist, fashion-mnist, cifar10, or a folder."
    ),
    root: Optional[str] = Option(None, help="Where data sets are kept, if not in DATASETS_DIR."),
    neuron: str = Option("lif", help="lif, cuba (current-based) or recurrent (a self-weight)."),
    beta: float = Option(0.9, help="The membrane's decay."),
    surrogate: str = Option("fast-sigmoid", help=", ".join(SURROGATES) + "."),
    steps: Optional[int] = Option(None, help="Time steps for each static sample. [default: 25]"),
    population: int = Option(1, help="Output neurons for each class."),
    encode: str = Option("direct", help="direct, rate or latency."),
    precision: str = Option("float32", help="float32, float64, float16 or bfloat16."),
    epochs: int = Option(5, help="Passes over the training set."),
    batch_size: int = Option(128, help="Samples for each update."),
    lr: float = Option(DEFAULT_LR, help="The learning rate, between warm-up and cosine decay."),
    device: str = Option("cpu", help="cpu, cuda or mps."),
    seed: int = Option(0, help="Fixes the weights and the order of samples."),
) -> None:
    """Train one of the paper's networks, and print its test accuracy."""
    build = NETWORKS[_choice("--network", network, NETWORKS)]
    prototype = _neuron(neuron, surrogate, beta)
    loaded = sk.datasets.load(data, root)
    if steps is None and not loaded.temporal:
        steps = 25
    net = build(
        input_shape=loaded.train[0][0].shape[1 if loaded.temporal else 0 :],
        classes=loaded.classes,
        population=population,
        neuron=prototype,
        scaling=sk.Standardize.from_data(loaded.train) if encode == "direct" else None,
        seed=seed,
    )
    print(
        f"Training {network} ({sum(p.numel() for p in net.parameters()):,} weights) on {data} "
        f"({len(loaded.train):,} samples), with the {backends.default_name(device)} back end"
    )
    shared: Any = {"steps": steps, "encode": encode, "precision": precision, "seed": seed}
    history = sk.fit(
        net, loaded, epochs=epochs, batch_size=batch_size, lr=lr, device=device, **shared
    )
    result = sk.evaluate(net, loaded, batch_size=batch_size, **shared)
    print(f"Test accuracy: {result.accuracy:.1%}")
    if history.interrupted:
        raise typer.Exit(130)
