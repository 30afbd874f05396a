"""Three learning rules on the cue task."""

from __future__ import annotations

import functools

import numpy as np

from snnkit.analysis import plasticity
from snnkit.plot.marks import Bars, Dots, Line, Mark, Panel, Rule
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE
from snnkit.training import Trainer, rules
from snnkit.widgets.base import View
from snnkit.widgets.controls import Value, checkbox, choice
from snnkit.widgets.player import Player

_BLOCK, _UPDATES, _RECENT = 15, 200, 30
_COLORS = {"BPTT": BLUE, "truncated": PURPLE, "e-prop": ORANGE}
_INPUTS = {"left": GREEN, "right": GREEN, "question": INK, "noise": GREY}  # ten of each
_memory = functools.lru_cache(maxsize=64)(plasticity.rule_memory)


class RuleRace(Player):
    """Train one network by BPTT, truncated BPTT and e-prop, and see the memory that each needs.

    Args:
        values: where the controls start: the `steps` that a trial is cut into, the `window` of
            truncation, and whether the neuron `adapts`.

    >>> print(RuleRace().text)
    This trial has more cues on the ...
    """

    title = "Race of the learning rules"
    _tick_interval = 100

    def __init__(self, **values: Value) -> None:
        controls = {
            "steps": choice("steps in a trial", (45, 90, 180, 360), 90),
            "window": choice("window (steps)", (5, 15, 45, 90), 15),
            "adapts": checkbox("adaptation", True),
        }
        super().__init__(controls, values, buttons={"Reset": self._reset}, objects={})

    def _rules(self) -> dict[str, str | rules.Rule]:
        truncated = rules.Truncated(self.values["window"])
        return {"BPTT": "bptt", "truncated": truncated, "e-prop": rules.EProp(_BLOCK)}

    def _changed(self, names: set[str]) -> None:
        steps, adapts = self.values["steps"], self.values["adapts"]
        self._trainers: dict[str, Trainer] = {
            name: plasticity.cue_trainer(rule, steps, adapts=adapts)
            for name, rule in self._rules().items()
        }

    def _reset(self) -> None:
        self.pause()
        self._changed(set())

    def _updates(self) -> int:
        return self._trainers["e-prop"].steps_done

    def _advance(self) -> bool:
        for trainer in self._trainers.values() if self._updates() < _UPDATES else ():
            trainer.step()
        return self._updates() < _UPDATES

    def _view(self) -> View:
        steps = self.values["steps"]
        data = plasticity.cue_task(steps)
        x, label = data.test[0]
        at, inputs = x.nonzero().T
        groups = [
            Dots(at[inputs // 10 == n], inputs[inputs // 10 == n], color=color, size=3)
            for n, color in enumerate(_INPUTS.values())
        ]
        trial = Panel(groups, "One trial", "step", xlim=(-1, steps), ylim=(-1, 40), height=150)
        trial.yticks = {10 * n + 4.5: name for n, name in enumerate(_INPUTS)}

        errors = {name: _errors(trainer) for name, trainer in self._trainers.items()}
        curves: list[Mark] = [Rule(y=50.0, label="guessing")]
        curves += [Line(range(1, len(y) + 1), y, name, _COLORS[name]) for name, y in errors.items()]
        learning = Panel(curves, "Learning", "update", "error (%)", ylim=(0, 100))
        learning.xlim = (0, _UPDATES)

        sizes = [_memory(rule, steps) / 1e6 for rule in self._rules().values()]
        texts = [f"{size:.1f}" for size in sizes]
        bars = Bars(range(3), sizes, color=list(_COLORS.values()), texts=texts)
        memory = Panel([bars], "Peak memory (measured)", "", "MB", ylim=(0, 1.2 * max(8, *sizes)))
        memory.xticks = dict(enumerate(_COLORS))
        learning.height = memory.height = 170

        memory_of = "tire for seconds" if self.values["adapts"] else "forget within 100 ms"
        side = data.class_names[label]
        lines = [f"This trial has more cues on the {side}. The neurons {memory_of}."]
        if self._updates():
            scores = ", ".join(f"{name} {y[-1]:.0f}%" for name, y in errors.items())
            recent = counted(min(self._updates(), _RECENT), "update")
            lines.append(f"Errors on new trials, in the last {recent}: {scores}.")
        return View([[trial], [learning, memory]], lines)

    def _code(self) -> str:
        steps, window, adapts = self.values.values()
        return f"""
_, (trial, learning, memory) = sk.plot.subplots(1, 3)
for first in range(0, 40, 10):
    at, inputs = analysis.cue_task({steps}).test[0][0][:, first : first + 10].nonzero().T
    trial.plot(at, first + inputs, ".")

rules = ["bptt", sk.rules.Truncated({window}), sk.rules.EProp(block={_BLOCK})]
for rule in rules:
    trainer = analysis.cue_trainer(rule, steps={steps}, adapts={adapts})
    wrong = torch.tensor([100 - 100 * trainer.step()["accuracy"] for _ in range({self._updates()})])
    learning.plot([wrong[: n + 1][-{_RECENT}:].mean() for n in range(len(wrong))])
memory.bar({list(_COLORS)}, [analysis.rule_memory(rule, {steps}) / 1e6 for rule in rules])
"""


def _errors(trainer: Trainer) -> list[float]:
    """After each update, the per cent of recent trials that were wrong. None is seen twice."""
    wrong = 100 - 100 * np.array(trainer.history.accuracy)
    return [wrong[: n + 1][-_RECENT:].mean() for n in range(len(wrong))]
