"""`snnkit train`."""

# typer reads the annotations at run time, so they are spelled for Python 3.8.
import dataclasses
import io
import math
import re
import shlex
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, Dict, List, Optional, Union

import typer
from torch import nn
from typer import Option

import snnkit as sk
from snnkit import _checks, backends
from snnkit.checkpoint import file, networks
from snnkit.cli import _limits
from snnkit.datasets import public
from snnkit.functional.population import READOUTS
from snnkit.training import fitting, resuming
from snnkit.training.distributed import current_world
from snnkit.training.optimizers import DEFAULT_LR
from snnkit.training.recipe import FIT_OPTIONS, NETWORKS, NEURONS, SURROGATES, Recipe

Flags = Dict[str, Any]  # the command's options, by name

_DATA_FLAGS = ("label", "ignore", "decimal", "regression", "temporal", "image_size", "bins",
                "start", "duration", "sensor_size", "bands", "hop", "highest", "test_speaker",
                "group", "test_share", "seed")  # fmt: skip
_CHOICES: Dict[str, Any] = {
    "network": NETWORKS,
    "neuron": NEURONS,
    "surrogate": SURROGATES,
    "readout": READOUTS,
    "rule": ("bptt", "eprop", "truncated"),
}
_MAY_CHANGE = ("data", "root", "epochs", "batch_size", "device", "shard", "ignore")  # on resuming


def train(
    context: typer.Context,
    network: str = Option(
        "dsnn", help="dsnn (dense), csnn (convolutional) or rsnn (recurrent, for sequences)."
    ),
    widths: Optional[str] = Option(None, help="Each hidden layer's size, such as 128,128."),
    data: str = Option(
        "digits",
        "--data",
        "--dataset",
        help=", ".join(public.NAMES) + ", or your own file or folder.",
    ),
    root: Optional[str] = Option(None, help="Where data sets are kept, if not in DATASETS_DIR."),
    neuron: str = Option("lif", help=", ".join(NEURONS) + ". For rsnn the default is adlif."),
    beta: float = Option(0.9, help="The membrane's decay."),
    surrogate: str = Option("fast-sigmoid", help=", ".join(SURROGATES) + "."),
    steps: Optional[int] = Option(None, help="Time steps for each static sample. [default: 25]"),
    population: int = Option(1, help="Output neurons for each class."),
    readout: Optional[str] = Option(
        None, help=", ".join(READOUTS) + ". [default: count; softmax_sum for rsnn]"
    ),
    washout: Optional[int] = Option(None, help="The first steps of each sample, not to score."),
    rule: str = Option("bptt", help="How the gradient is found: bptt, eprop or truncated."),
    window: Optional[int] = Option(None, help="The steps that --rule truncated looks back over."),
    dropout: Optional[float] = Option(None, help="The share of an rsnn's spikes to drop."),
    tau: Optional[float] = Option(None, help="The steps that an rsnn's outputs average over."),
    encode: str = Option("direct", help="direct, rate or latency."),
    precision: str = Option("float32", help="float32, float64, float16 or bfloat16."),
    epochs: Optional[int] = Option(
        None, help="Passes over the training set. [default: 5, or more for little data]"
    ),
    batch_size: Optional[int] = Option(
        None, help="Samples for each update and process. [default: 128, or less for little data]"
    ),
    lr: float = Option(DEFAULT_LR, help="The learning rate, between warm-up and cosine decay."),
    clip: Optional[float] = Option(None, help="The gradient's largest norm. [rsnn's default: 1.5]"),
    validation: Optional[float] = Option(
        None, help="A share of the training set to hold out, and score after each epoch."
    ),
    patience: Optional[int] = Option(
        None, help="Stop after so many epochs without a lower validation loss, and keep the best."
    ),
    capacity: Optional[float] = Option(
        None, help="Train on spike lists of this length: a share of each layer, or a number."
    ),
    shard: bool = Option(
        False, "--shard", help="Give each process or IPU some of the layers. Needs --capacity."
    ),
    device: str = Option("cpu", help="cpu, cuda, mps, ipu or ipu-model."),
    seed: int = Option(0, help="Fixes the weights, the order of samples and the test split."),
    out: Optional[str] = Option(None, help="A file to save in, after each epoch and on Ctrl-C."),
    overwrite: bool = Option(False, "--overwrite", help="Let --out replace another network."),
    resume: Optional[str] = Option(None, help="Go on from such a file, with its flags."),
    label: Optional[List[str]] = Option(None, help="The column or array to predict."),
    ignore: Optional[List[str]] = Option(
        None, help="A column or array to leave out; may be repeated."
    ),
    decimal: Optional[str] = Option(None, help="'.' or ',', if a table could be read either way."),
    regression: bool = Option(False, "--regression", help="Labels are real values, not classes."),
    temporal: bool = Option(False, "--temporal", help="Each row or array entry is a sequence."),
    image_size: Optional[str] = Option(None, help="A side, or HEIGHTxWIDTH, to resize images to."),
    bins: Optional[int] = Option(None, help="Time steps to count events in. [default: 100]"),
    start: Optional[float] = Option(None, help="When the first bin starts, in seconds."),
    duration: Optional[float] = Option(None, help="How long all bins last, in seconds."),
    sensor_size: Optional[str] = Option(None, help="WIDTHxHEIGHTxPOLARITIES of an event sensor."),
    bands: Optional[int] = Option(None, help="Bands of pitch to hear sound in. [default: 32]"),
    hop: Optional[float] = Option(None, help="Seconds of sound for each step. [default: 0.01]"),
    highest: Optional[float] = Option(None, help="The highest pitch, in hertz. [default: 4000]"),
    test_speaker: Optional[str] = Option(None, help="A speaker of fsdd to hold out, such as theo."),
    group: Optional[str] = Option(
        None,
        help="Keep one subject's samples on one side of the split: a column or array, 'folder', or "
        "a pattern for file names such as '^[^_]+'.",
    ),
    test_share: Optional[float] = Option(
        None, help="How much to hold out, if the data has no test split. [default: 0.2]"
    ),
) -> None:
    """Train a network, and print its test accuracy."""
    flags: Flags = {k: list(v) if isinstance(v, tuple) else v for k, v in context.params.items()}
    del flags["out"], flags["overwrite"], flags["resume"]
    _limits.check(flags)
    for name, choices in _CHOICES.items():
        if flags[name] is not None:
            spelled = re.sub("[-_]", "_" if name == "readout" else "-", flags[name].lower())
            flags[name] = _checks.one_of(f"--{name}", spelled, choices)
    given = [k for k in flags if context.get_parameter_source(k).name != "DEFAULT"]  # type: ignore[union-attr]
    if resume is None:
        source: Union[Recipe, nn.Module] = _recipe(flags, given)
    else:
        saved = file.read(resume)
        flags = _resumed_flags(flags, given, resuming.run_in(saved, resume), resume)
        source = networks.restore(saved, resume, None)
    _rule(flags)  # to refuse it before any data is read
    out = out or resume
    if out is not None:
        file.check_replaceable(out, overwrite, resume, keep=(flags["data"],))
    with ExitStack() as quiet:
        if current_world().rank > 0:
            quiet.enter_context(redirect_stdout(io.StringIO()))
            quiet.enter_context(redirect_stderr(io.StringIO()))
        _run(flags, source, out, resume)


def _recipe(flags: Flags, given: List[str]) -> Recipe:
    chosen = {f.name: flags[f.name] for f in dataclasses.fields(Recipe) if f.name in given}
    if "widths" in chosen:
        chosen["widths"] = _sizes("widths", flags["widths"], "128,128")
    return Recipe(**chosen)


def _sizes(name: str, text: str, example: str) -> List[int]:
    sizes = re.split("[,x]", text.lower())
    if not all(size.strip().isdecimal() and int(size) for size in sizes):
        raise ValueError(
            f"--{name.replace('_', '-')} must be whole numbers from 1, joined by commas or x, such "
            f"as {example}; got {text!r}."
        )
    return [int(size) for size in sizes]


def _rule(flags: Flags) -> Union[str, sk.rules.Truncated]:
    """The learning rule that --rule and --window name."""
    name, window = flags["rule"].lower(), flags["window"]
    if (name == "truncated") != (window is not None):
        raise ValueError(
            "--rule truncated and --window go together, as in --rule truncated --window 50; got "
            f"--rule {name} with {'no' if window is None else 'a'} --window."
        )
    return name if window is None else sk.rules.Truncated(window)


def _with_lists(net: Any, flags: Flags) -> nn.Module:
    """`net` as --capacity and --shard ask for it."""
    capacity = flags["capacity"]
    if capacity is None and flags["shard"]:
        raise ValueError("--shard sends spike lists, so it needs their length: try --capacity 0.2.")
    if capacity is not None:
        is_number = capacity > 1 and capacity.is_integer()
        net = sk.sparse.convert(net, capacity=int(capacity) if is_number else capacity)
    return sk.sparse.Sharded(net) if flags["shard"] else net


def _resumed_flags(flags: Flags, given: List[str], run: file.Contents, path: str) -> Flags:
    before = run["notes"].get("flags")
    if before is None:
        raise ValueError(
            f"{path} was saved from Python, not by `snnkit train`, so its data and settings are "
            "unknown here. Resume it there, with fit(..., resume=path)."
        )
    for name in given:
        if name not in _MAY_CHANGE and flags[name] != before.get(name, flags[name]):
            raise ValueError(
                f"--{name.replace('_', '-')} is {flags[name]}, but {path} was trained with "
                f"{before[name]}. Leave it out: a resumed run keeps its flags."
            )
    return {**flags, **before, **{name: flags[name] for name in given}}


def _load_data(flags: Flags) -> sk.datasets.Data:
    options = {name: flags[name] for name in _DATA_FLAGS if flags[name] not in (None, [])}
    options["temporal"] = options["temporal"] or None
    if len(options.get("label", ())) == 1:
        options["label"] = options["label"][0]
    for name in {"image_size", "sensor_size"} & set(options):
        sizes = _sizes(name, options[name], "32x32")
        options[name] = sizes if len(sizes) > 1 else sizes[0]
    return sk.datasets.load(flags["data"], flags["root"], **options)


def _run(
    flags: Flags, source: Union[Recipe, nn.Module], out: Optional[str], resume: Optional[str]
) -> None:
    data, name = _load_data(flags), flags["data"]
    if isinstance(source, Recipe):
        filled = source.for_data(data)
        flags.update(
            {key: getattr(filled, key) for key in (*FIT_OPTIONS, "neuron", "dropout", "tau")}
        )
    if flags["root"] or not public.recognise(name):  # so that the run resumes from any folder
        key = "root" if flags["root"] else "data"
        flags[key] = str(Path(flags[key]).expanduser().absolute())
    net = _with_lists(source.build(data) if isinstance(source, Recipe) else source, flags)
    options = {
        key: flags[key] for key in (*FIT_OPTIONS, "washout", "validation", "patience", "precision")
    }
    trainer = sk.Trainer(
        net, data, rule=_rule(flags), device=flags["device"], resume=resume, **options
    )
    if trainer.steps_done > trainer.total_steps:
        reached = math.ceil(trainer.steps_done / trainer.steps_per_epoch)
        raise ValueError(
            f"--epochs is {flags['epochs']}, but {resume} has reached epoch {reached}. It counts "
            f"from the start of the run: pass {reached} or more, or leave it out."
        )
    trainer.notes["flags"] = flags

    processes, device = current_world().size, flags["device"]
    backend = "popart" if device.startswith("ipu") else backends.default_name(device)
    print(
        f"Training {flags['network']} ({sum(p.numel() for p in net.parameters()):,} weights) on "
        f"{name} ({len(data.train):,} samples), with the {backend} back end"
        + (f" in {processes} processes" if processes > 1 else "")
    )
    if resume is not None:
        print(f"Resuming after step {trainer.steps_done} of {trainer.total_steps}")
    try:
        fitting.run_to_end(trainer, out, progress=True)
    finally:  # on SIGTERM too
        if trainer.history.interrupted and out is not None and Path(out).expanduser().exists():
            print(f"To go on: snnkit train --resume {shlex.quote(out)}")
    if trainer.history.interrupted:
        raise typer.Exit(130)
    if out is not None:
        print(f"Saved in {out}")
    if isinstance(net, sk.sparse.Sharded) and processes > 1:
        sent = sum(current_world().gather(net.bytes_sent))
        print(f"The processes exchanged {sent:,} bytes of spike lists and their gradients")
    shared = {key: flags[key] for key in ("batch_size", "precision", "device", "seed")}
    result = sk.evaluate(net, data, **shared)
    if data.regression:
        print(f"Test error: {result.mae:.3g} on average, R squared {result.r2:.3f}")
    else:
        print(f"Test accuracy: {result.accuracy:.1%}")
