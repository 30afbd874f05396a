"""`snnkit predict`."""

# typer reads the annotations at run time, so they are spelled for Python 3.8.
import csv
import io
import re
import sys
from contextlib import closing
from pathlib import Path
from typing import List, Optional, Sequence, Tuple, Union

import torch
from torch import Tensor, nn
from typer import Argument, Option

from snnkit import _files, checkpoint, datasets
from snnkit.checkpoint import file, trained_with
from snnkit.cli import _limits
from snnkit.datasets import public
from snnkit.datasets.matching import match
from snnkit.functional.population import winners
from snnkit.training.batches import Batch, DataInfo, IndexedSplit
from snnkit.training.engine import choose_device
from snnkit.training.evaluation import for_each_batch, open_engine
from snnkit.training.objectives import scores
from snnkit.training.options import Options
from snnkit.training.sources import batch_at
from snnkit.training.task import Task

Rows = List[Sequence[Union[str, float]]]

_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?![0-9.]+$)|[\t\r]")


def predict(
    network: str = Argument(..., help="A file from `snnkit train --out` or snnkit.save."),
    data: str = Argument(
        ...,
        help="A table, .npz, image, sound, recording or folder; or a data set's name, for its test "
        "set.",
    ),
    out: Optional[str] = Option(None, help="A CSV file to write, in place of printing."),
    overwrite: bool = Option(False, "--overwrite", help="Let --out replace other answers."),
    decimal: Optional[str] = Option(None, help="'.' or ',', if a table could be read either way."),
    steps: Optional[int] = Option(None, help="Time steps, if not as in training."),
    classes: Optional[int] = Option(None, help="The number of classes, if the file lacks it."),
    batch_size: int = Option(128, help="Samples to run at once."),
    device: str = Option("cpu", help="cpu, cuda, mps, ipu or ipu-model."),
    seed: int = Option(0, help="Fixes random encoding."),
    root: Optional[str] = Option(None, help="Where data sets are kept, if not in DATASETS_DIR."),
) -> None:
    """Apply a saved network to new data, and print its answers as CSV."""
    _limits.check({"steps": steps, "classes": classes, "batch_size": batch_size, "seed": seed})
    if out is not None:
        file.check_writable(out, keep=(network, data))
    net = checkpoint.load(network)
    trained = trained_with(net)
    if not trained and classes is None:
        raise ValueError(
            f"{network} was not trained with fit, so it does not say how to run it. Pass "
            "--classes, and --steps for static samples."
        )
    inputs = _read(data, root, net, decimal)
    options = Options(steps=steps, classes=classes, batch_size=batch_size, device=device, seed=seed)
    answers = _answers(net, inputs, options)
    header, keys = _row_keys(inputs.names, answers)
    names, values = trained.get("class_names"), torch.vstack(answers)
    if trained.get("classes") or classes:
        columns, cells = ["class"], _class_cells(values, None if classes else names, header[-1])
    else:
        columns, cells = names or [f"output {n}" for n in range(values.shape[1])], values.tolist()
    rows = [(*header, *columns), *((*key, *row) for key, row in zip(keys, cells))]

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([map(_as_text, row) for row in rows])
    if out is None:
        print(text.getvalue(), end="")
    else:
        # Excel reads UTF-8 only after a byte order mark.
        encoding = "utf-8" if text.getvalue().isascii() else "utf-8-sig"
        table = text.getvalue().encode(encoding, "backslashreplace")
        _check_replaceable(out, table, overwrite)
        with _files.replacing(out) as draft:
            draft.write_bytes(table)
        print(f"Wrote the answers for {len(inputs):,} samples to {out}")


def _check_replaceable(out: str, new: bytes, overwrite: bool) -> None:
    """Refuse to lose a file. `overwrite` allows that of earlier answers, going by their header."""
    path = Path(out).expanduser()
    old = path.read_bytes() if path.is_file() else b""
    if old in (b"", new):
        return
    first, header = (text.splitlines()[0].decode("utf-8-sig", "replace") for text in (old, new))
    if first not in (header, "sample,class"):
        raise FileExistsError(
            f"{out} exists and does not hold answers like these, so it is not replaced. Name "
            "another file, or delete this one first."
        )
    if not overwrite:
        raise FileExistsError(
            f"{out} already holds other answers. Name another file, or pass --overwrite."
        )


def _read(
    data: str, root: Optional[str], net: nn.Module, decimal: Optional[str]
) -> datasets.Inputs:
    layout = trained_with(net).get("layout") or {}
    if public.recognise(data):
        return datasets.Inputs(match(datasets.load(data, root), trained_with(net), "score").test)
    if not layout and getattr(net, "input_shape", None):
        layout = {"shape": list(net.input_shape)}  # type: ignore[arg-type]
    return datasets.load_inputs(data, layout, decimal=decimal)


def _answers(net: nn.Module, inputs: datasets.Inputs, options: Options) -> List[Tensor]:
    """Each sample's scores or predictions, with a row for each step if it was trained so."""
    trained = trained_with(net)
    label_shape = [1] * (1 if trained.get("classes") else 2) if trained.get("each_step") else []
    lengths = torch.zeros(len(inputs)) if inputs.lengths is None else inputs.lengths
    order = lengths.argsort(stable=True)  # as a batch is sorted, so that it keeps its order

    def fetch(at: Tensor) -> Batch:  # the labels are placeholders, whose shape alone matters
        return batch_at(inputs.samples, at)._replace(targets=at.new_zeros(len(at), *label_shape))

    info = DataInfo(temporal=inputs.temporal or None)
    split = IndexedSplit(info, inputs.samples, fetch, order, options.batch_size)
    task = Task(net, split, choose_device(net, options.device), options)
    if task.world.size > 1:
        raise ValueError("snnkit predict runs in one process. Start it without torchrun.")

    def read(batch: Batch, output: Tensor) -> Sequence[Tensor]:
        answers = scores(net, output.cpu(), classes=options.classes, lengths=batch.steps)
        if answers.dim() == 3 and batch.steps is not None:
            return [own[:n] for own, n in zip(answers, batch.steps.lengths)]
        return answers.unbind()

    with closing(open_engine(task, split)) as engine:
        prepared = split.prepared(task.prepare_inputs, task.device)
        found = [row for rows in for_each_batch(task, engine, prepared, read) for row in rows]
    return [found[index] for index in order.argsort().tolist()]


def _class_cells(values: Tensor, names: Optional[List[str]], unit: str) -> Rows:
    chosen = winners(values).tolist()
    if ties := chosen.count(-1):
        note = f"{ties:,} of {len(chosen):,} {unit}s ended in a tie, and have no class."
        print(note, file=sys.stderr)
    return [["" if c < 0 else names[c] if names else c] for c in chosen]


def _row_keys(samples: List[str], answers: List[Tensor]) -> Tuple[List[str], Rows]:
    """The first columns' names and cells: a row for each sample, or for each of its steps."""
    if answers[0].dim() == 1:
        return ["sample"], [(sample,) for sample in samples]
    steps = zip(samples, map(len, answers))
    return ["sample", "step"], [(sample, step) for sample, count in steps for step in range(count)]


def _as_text(value: Union[str, float]) -> str:
    """A cell. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return f"{value:.7g}"
