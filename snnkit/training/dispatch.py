"""Choose the engine for a task."""

from __future__ import annotations

import torch

from snnkit.training.engine import ENGINES, Engine, TorchEngine
from snnkit.training.pipeline import PipelineEngine
from snnkit.training.splits import Split
from snnkit.training.task import Task


def open_engine(device: str | torch.device | None, task: Task, split: Split, seed: int) -> Engine:
    """The engine for the device that the user named."""
    name = str(device)
    if name in ENGINES:
        return ENGINES[name](name, task, split, seed)
    return TorchEngine(task) if task.world == task.processes else PipelineEngine(task)
