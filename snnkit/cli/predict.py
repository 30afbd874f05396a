"""`snnkit predict`."""

# typer reads the annotations at run time, so they are spelled for Python 3.8.
import csv
import io
import re
import sys
from contextlib import closing
from pathlib import Path
from typing import Dict, List, Optional, Sequence, Tuple, Union

import torch
from torch import Tensor, nn
from typer import Argument, Option

from snnkit import _files, checkpoint, datasets
from snnkit.checkpoint import TrainedWith, file, trained_with
from snnkit.cli import _limits
from snnkit.datasets import public
from snnkit.functional.population import winners
from snnkit.training.batches import Batch
from snnkit.training.dispatch import open_engine
from snnkit.training.engine import choose_device
from snnkit.training.evaluation import outputs
from snnkit.training.splits import DataInfo, IndexedSplit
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
    splits = _by_length(inputs, batch_size, trained)
    task = Task(net, splits[0], choose_device(net, device), steps, classes)
    if task.world.size > 1:
        raise ValueError("snnkit predict runs in one process. Start it without torchrun.")
    found: Dict[int, Tensor] = {}
    with closing(open_engine(device, task, splits[0], seed)) as engine:
        for split in splits:
            batches = outputs(task, engine, task.prepare(split), seed)
            scores = torch.cat([task.objective.answers(output).cpu() for _, output in batches])
            found.update(zip(split.indices.tolist(), scores))
    answers = [found[index] for index in range(len(inputs))]
    header, places = _places(inputs.names, answers)
    names, scores = trained.get("class_names"), torch.vstack(answers)
    if trained.get("classes") or classes:
        columns, cells = ["class"], _class_cells(scores, None if classes else names, header[-1])
    else:
        columns, cells = names or [f"output {n}" for n in range(scores.shape[1])], scores.tolist()
    rows = [(*header, *columns), *((*place, *row) for place, row in zip(places, cells))]

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([map(_as_text, row) for row in rows])
    if out is None:
        print(text.getvalue(), end="")
    else:
        _check_replaceable(out, header=text.getvalue().partition("\n")[0])
        # Excel reads UTF-8 only after a byte order mark.
        encoding = "utf-8" if text.getvalue().isascii() else "utf-8-sig"
        with _files.replacing(out) as draft:
            draft.write_bytes(text.getvalue().encode(encoding, "backslashreplace"))
        print(f"Wrote the answers for {len(inputs):,} samples to {out}")


def _check_replaceable(out: str, header: str) -> None:
    """Refuse to replace a file that is neither empty nor earlier answers, going by its header."""
    path = Path(out).expanduser()
    if path.is_file() and path.stat().st_size:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            first = stream.readline(len(header) + 20).rstrip("\n")
        if first not in (header, "sample,class"):
            raise FileExistsError(
                f"{out} exists and does not hold answers like these, so it is not replaced. Name "
                "another file, or delete this one first."
            )


def _read(
    data: str, root: Optional[str], net: nn.Module, decimal: Optional[str]
) -> datasets.Inputs:
    layout = trained_with(net).get("layout") or {}
    if public.recognise(data) and not Path(data).exists():
        window = {k: v for k, v in layout.get("window", {}).items() if k != "sensor_size"}
        options = {**window, **layout.get("sound", {}), "test_speaker": layout.get("test_speaker")}
        test = datasets.load(data, root, **options).test
        return datasets.Inputs(test, [str(index) for index in range(len(test))])
    if not layout and getattr(net, "input_shape", None):
        layout = {"shape": list(net.input_shape)}  # type: ignore[arg-type]
    return datasets.load_inputs(data, layout, decimal=decimal)


def _by_length(
    inputs: datasets.Inputs, batch_size: int, trained: TrainedWith
) -> List[IndexedSplit]:
    """The inputs in groups of one length, so that no answer depends on padding."""
    label_shape = [1] * (1 if trained.get("classes") else 2) if trained.get("each_step") else []

    def fetch(at: Tensor) -> Batch:  # the labels are placeholders, whose shape alone matters
        return Batch(inputs[at], at.new_zeros(len(at), *label_shape))

    info = DataInfo(temporal=inputs.temporal or None)
    lengths = torch.zeros(len(inputs)) if inputs.lengths is None else inputs.lengths
    groups = (torch.where(lengths == length)[0] for length in lengths.unique())
    return [IndexedSplit(info, fetch, group, batch_size=batch_size) for group in groups]


def _class_cells(scores: Tensor, names: Optional[List[str]], unit: str) -> Rows:
    chosen = winners(scores).tolist()
    if ties := chosen.count(-1):
        note = f"{ties:,} of {len(chosen):,} {unit}s ended in a tie, and have no class."
        print(note, file=sys.stderr)
    return [["" if c < 0 else names[c] if names else c] for c in chosen]


def _places(samples: List[str], answers: List[Tensor]) -> Tuple[List[str], Rows]:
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
