"""`snnkit predict`."""

# typer reads the annotations at run time, so they are spelled for Python 3.8.
import csv
import io
import re
import sys
from contextlib import closing
from pathlib import Path
from typing import Any, List, Optional

import torch
from torch import Tensor, nn
from typer import Argument, Option

from snnkit import _checks, _files, checkpoint, datasets
from snnkit.checkpoint import file
from snnkit.datasets import public
from snnkit.functional.population import predict as winners
from snnkit.training.batches import Batch
from snnkit.training.evaluation import as_trained, outputs
from snnkit.training.splits import About, Indexed

_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?![0-9.]+$)|[\t\r]")


def predict(
    network: str = Argument(..., help="A file from `snnkit train --out` or snnkit.save."),
    data: str = Argument(
        ...,
        help="A table, .npz, image, recording or folder; or a data set's name, for its test set.",
    ),
    out: Optional[str] = Option(None, help="A CSV file to write, in place of printing."),
    decimal: Optional[str] = Option(None, help="'.' or ',', if a table could be read either way."),
    steps: Optional[int] = Option(None, help="Time steps, if not as in training."),
    classes: Optional[int] = Option(None, help="The number of classes, if the file lacks it."),
    batch_size: int = Option(128, help="Samples to run at once."),
    device: str = Option("cpu", help="cpu, cuda, mps, ipu or ipu-model."),
    seed: int = Option(0, help="Fixes random encoding."),
) -> None:
    """Apply a saved network to new data, and print its answers as CSV."""
    if out is not None:
        file.check_writable(out, keep=(network, data))
    net = checkpoint.load(network)
    trained = getattr(net, "trained_with", {})
    if not trained and classes is None:
        raise ValueError(
            f"{network} was not trained with fit, so it does not say how to run it. Pass "
            "--classes, and --steps for static samples."
        )
    inputs = _read(data, net, decimal)
    batch_size = _checks.whole_number("--batch-size", batch_size)
    answers = _answers(net, inputs, steps, batch_size, seed, classes=classes, device=device)
    names = trained.get("class_names")
    if trained.get("classes") or classes:
        rows = _class_rows(inputs.names, answers, names if names and not classes else None)
    else:
        rows = _value_rows(inputs.names, answers, names)

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([map(_as_text, row) for row in rows])
    if out is None:
        print(text.getvalue(), end="")
    else:  # Excel reads UTF-8 only after a byte order mark
        encoding = "utf-8" if text.getvalue().isascii() else "utf-8-sig"
        with _files.replacing(out) as draft:
            draft.write_bytes(text.getvalue().encode(encoding, "backslashreplace"))
        print(f"Wrote the answers for {len(inputs):,} samples to {out}")


def _read(data: str, net: nn.Module, decimal: Optional[str]) -> datasets.Inputs:
    layout = getattr(net, "trained_with", {}).get("layout") or {}
    if public.recognise(data) and not Path(data).exists():
        window = {k: v for k, v in layout.get("window", {}).items() if k != "sensor_size"}
        test = datasets.load(data, **window).test
        return datasets.Inputs(test, [str(index) for index in range(len(test))])
    if not layout and getattr(net, "input_shape", None):
        layout = {"shape": list(net.input_shape)}  # type: ignore[arg-type]
    return datasets.load_inputs(data, layout, decimal=decimal)


def _answers(
    net: nn.Module,
    inputs: datasets.Inputs,
    steps: Optional[int],
    batch_size: int,
    seed: int,
    **options: Any,
) -> Tensor:
    """`[N, classes]` mean outputs, or the values of a regression."""
    each_step = getattr(net, "trained_with", {}).get("each_step")

    def fetch(at: Tensor) -> Batch:  # the labels are placeholders, whose shape alone matters
        return Batch(inputs[at], at.new_zeros((len(at), 1, 1) if each_step else len(at)))

    split = Indexed(About(temporal=inputs.temporal or None), fetch, torch.arange(len(inputs)))
    task, engine = as_trained(
        net, split, steps, None, batch_size, seed, loss=None, precision=None, **options
    )
    if task.team.size > 1:
        raise ValueError("snnkit predict runs in one process. Start it without torchrun.")
    with closing(engine):
        batches = outputs(task, engine, task.ready(split), batch_size, seed)
        return torch.cat([task.answers(output).cpu() for _, output in batches])


def _class_rows(samples: List[str], answers: Tensor, names: Optional[List[str]]) -> List[Any]:
    chosen = winners(answers[None], classes=answers.shape[1]).tolist()
    if -1 in chosen:
        print(
            f"{chosen.count(-1):,} of {len(chosen):,} samples ended in a tie, and have no class.",
            file=sys.stderr,
        )
    labels = ["" if c < 0 else names[c] if names else c for c in chosen]
    return [("sample", "class"), *zip(samples, labels)]


def _value_rows(samples: List[str], answers: Tensor, names: Optional[List[str]]) -> List[Any]:
    names = names or [f"output {index}" for index in range(answers.shape[-1])]
    values = zip(samples, answers.tolist())
    if answers.dim() == 2:
        return [("sample", *names), *((sample, *row) for sample, row in values)]
    rows = [(sample, step, *row) for sample, rows in values for step, row in enumerate(rows)]
    return [("sample", "step", *names), *rows]


def _as_text(value: Any) -> str:
    """A cell. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return f"{value:.7g}"
