"""A neuron's traced step in print: as equations with one step's numbers, or as a kernel."""

from __future__ import annotations

import collections
import math
from typing import Any, Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit import _checks
from snnkit.analysis.responses import drive
from snnkit.analysis.tuning import adjusted, channels, check_neuron, tunables
from snnkit.backends import reference, tracer
from snnkit.backends import source as cpp
from snnkit.backends.graph import INPUTS
from snnkit.backends.triton import source as triton
from snnkit.neurons import Neuron, Trace, as_sequence

_SYMBOLS = {"membrane": "u", "current": "i", "spikes": "z", "recurrent": "v"}
_SYMBOLS.update(alpha="α", beta="β", rho="ρ", threshold="θ")
# Each operator's sign, and how tightly it binds.
_OPERATORS = {"or": ("or", 0), "and": ("and", 1), "gt": (">", 2), "ge": ("≥", 2), "eq": ("is", 2)}
_OPERATORS.update(add=("+", 3), sub=("−", 3), mul=("×", 4), div=("/", 4))
_TORCH = {"and": "logical_and", "or": "logical_or", "float32": "clone"}  # where its name differs


def equations(neuron: Neuron, x: Tensor, t: int) -> list[str]:
    """Step `t` of the `response` to the input `[T]`: a line for each field of the state.

    A neuron whose step cannot be traced lists its state.

    >>> equations(sk.LI(0.5), torch.ones(2), 1)
    ['u[1] = β·u[0] + x[1] = 0.50 × 1.00 + 1.00 = 1.50']
    """
    trace = drive(neuron, x)
    x = x[:, None, None].expand(-1, 1, channels(neuron))
    step = tracer.trace(neuron, x)
    if isinstance(step, str):
        state = ", ".join(f"{k}[{t}] = {number(_first(it[t]))}" for k, it in trace.fields.items())
        return [f"x[{t}] = {number(_first(x[t]))}  gives  {state}", f"It has no equations: {step}."]
    return _Printer(neuron, step, x, trace, t).lines()


def kernel_source(neuron: Neuron, x: Tensor | None = None, language: str = "c++") -> str:
    """The "c++" or "triton" code of one step of `neuron` and its gradient. It needs no compiler.

    Pass an input `x`, `[T, B, ...]`, if the step depends on its shape or dtype. For a neuron that
    cannot be compiled, a ValueError names the line.

    >>> print(kernel_source(sk.LI(0.9)))
    struct Step {...
    """
    check_neuron(neuron)
    _checks.one_of("language", language, ("c++", "triton"))
    if x is None:
        held = next(iter([*neuron.parameters(), *neuron.buffers()]), torch.empty(0))
        x = torch.zeros(1, 1, channels(neuron), device=held.device)
    x, _ = as_sequence(neuron, x, None, torch.get_default_dtype())
    step = tracer.trace(neuron, x.to(_checks.wide(x.dtype)))
    if isinstance(step, str):
        raise ValueError(f"{type(neuron).__name__} has no kernel: {step}.")
    return cpp.step(step.graph) if language == "c++" else triton.module(step.graph)


def number(value: float, decimals: int = 2) -> str:
    """A number with a real minus sign."""
    return f"{round(value, decimals) + 0:.{decimals}f}".replace("-", "−")


def _first(values: Any) -> float:
    return float(torch.as_tensor(values).detach().flatten()[0])


def _input_names(neuron: Neuron, step: tracer.Step, x: Tensor) -> dict[tuple[str, int], str]:
    """The setting that each input of the step is, found in a copy whose settings all differ."""
    ranges = [(k, it) for k, it in tunables(neuron).items() if isinstance(it.value, float)]
    shares = [(n + math.pi / 4) / len(ranges) for n in range(len(ranges))]
    marked = {k: it.low + share * (it.high - it.low) for (k, it), share in zip(ranges, shares)}
    other = tracer.trace(adjusted(neuron, **marked), x)
    if isinstance(other, str) or other.graph.program != step.graph.program:
        return {}
    return {
        (kind, n): name
        for kind, values in (("setting", other.settings), ("number", other.numbers))
        for n, value in enumerate(values)
        for name in marked
        if math.isclose(_first(value), marked[name], rel_tol=1e-5)
    }


class _Printer:
    """`names` has the nodes that are written by name, and `values` the number at every node."""

    def __init__(self, neuron: Neuron, step: tracer.Step, x: Tensor, trace: Trace, t: int) -> None:
        self.nodes, results = step.graph.forward
        fields = [k for k, dtype in step.dtypes._asdict().items() if dtype is not None]
        rest = reference.resting_state(neuron, x[0])
        before = [trace.fields[k][t - 1] if t else getattr(rest, k) for k in fields]
        current, now, earlier = x[t], f"[{t}]", f"[{t - 1}]".replace("-", "−")
        settings = _input_names(neuron, step, x)
        taken = {*fields, *settings.values()}
        short = {k: k if _SYMBOLS.get(k, k) in taken else _SYMBOLS[k] for k in taken}
        inputs = {key: short[name] for key, name in settings.items()}
        inputs.update({("before", n): short[k] + earlier for n, k in enumerate(fields)})
        inputs["x", 0] = f"x{now}"
        if step.feedback:
            current = current + F.linear(before[step.feedback.field], *step.feedback[1:])
            inputs["x", 0] = f"(x{now} + R({inputs['before', step.feedback.field]}))"
        given = {"x": [current], "before": before, "setting": step.settings, "number": step.numbers}

        self.names: dict[int, str] = {}
        self.values: dict[int, float] = {}
        self.whole: set[int | None] = set()  # the spikes
        for place, (kind, *operands) in enumerate(self.nodes):
            if kind == "setting" and operands[0] >= len(step.settings):  # a random draw
                self.names[place], self.values[place] = "noise", math.nan
            elif kind in INPUTS:
                own = operands[0] if kind == "literal" else given[kind][operands[0]]
                self.values[place] = _first(own)
                if (kind, *operands) in inputs:
                    self.names[place] = inputs[kind, operands[0]]
                if kind == "before" and operands[0] == step.graph.output and step.graph.fires:
                    self.whole.add(place)
        self.spike = results[step.graph.output] if step.graph.fires else None
        self.whole.add(self.spike)

        # A field has a line, unless it only feeds another. So has a long part that is used again.
        uses = collections.Counter(n for kind, *it in self.nodes if kind not in INPUTS for n in it)
        after = [trace.fields[k][t] for k in fields] + [trace.output[t]]
        self.defined: list[int] = []
        for place, (kind, *_) in enumerate(self.nodes):
            field = results.index(place) if place in results else None
            if kind in INPUTS:
                continue
            kept = field in (*step.graph.carried, step.graph.output)
            if field is not None and (kept or not uses[place]):
                self.names[place] = [*(short[k] for k in fields), "output"][field] + now
                self.values[place] = _first(after[field])
            elif uses[place] > 1 and len(self._text(place, self.names.get, "·")) > 24:
                if math.isnan(value := self._value(place, self.values.get)):
                    continue
                self.values[place] = value
                self.names[place] = f"y{sum(it[0] == 'y' for it in self.names.values()) + 1}"
            else:
                continue
            self.defined.append(place)

    def _value(self, place: int, known: Callable[[int], float | None], top: bool = True) -> Any:
        """The node's value, from the `known` values of the nodes below it."""
        kind, *operands = self.nodes[place]
        if not top and known(place) is not None:
            return torch.tensor(known(place), dtype=torch.float64)
        values = [self._value(n, known, top=False) for n in operands]
        result = getattr(torch, _TORCH.get(kind) or kind)(*values)
        return float(result) if top else result

    def _text(self, place: int, word: Any, times: str, bound: int = 0, top: bool = True) -> str:
        """The node as a formula, with brackets if it binds less tightly than `bound`."""
        kind, *operands = self.nodes[place]

        def part(n: int, bound: int = 0) -> str:
            return self._text(n, word, times, bound, top=False)

        if kind in INPUTS or (not top and place in self.names):
            text = word(place) or f"{self.values[place]:.4g}".replace("-", "−")
            return f"({text})" if text[0] == "−" and bound else text
        if kind == "where":
            mask, chosen, otherwise = operands
            test, *compared = self.nodes[mask]
            if [self.nodes[n] for n in (chosen, otherwise)] == [("literal", 1), ("literal", 0)]:
                return part(mask, bound)
            if self.nodes[otherwise][0] == "where":  # as torch.maximum is traced, with its ties
                opposite = self.nodes[self.nodes[otherwise][1]] == (test, *compared[::-1])
                otherwise = self.nodes[otherwise][2] if opposite else otherwise
            if test in ("gt", "ge") and {*compared} == {chosen, otherwise}:
                extreme = "max" if compared[0] == chosen else "min"
                return f"{extreme}({part(otherwise)}, {part(chosen)})"
            return f"({part(chosen)} if {part(mask)} else {part(operands[2])})"
        if kind not in _OPERATORS:
            forms = {"neg": f"(−{part(operands[0], 4)})", "float32": part(operands[0], bound)}
            return forms.get(kind) or f"{kind}({', '.join(map(part, operands))})"
        (sign, binding), (left, right) = _OPERATORS[kind], self._sides(place)
        joint = times if kind == "mul" else f" {sign} "
        text = part(left, binding) + joint + part(right, binding + (kind not in ("add", "mul")))
        return f"({text})" if binding < bound else text

    def _sides(self, place: int) -> Sequence[int]:
        """An operator's operands. A setting leads a product, and a − b > 0 becomes a > b."""
        kind, left, right = self.nodes[place]
        if kind == "mul" and self.nodes[right][0] in ("setting", "number"):
            return (left, right) if self.nodes[left][0] in ("setting", "number") else (right, left)
        moved = (kind, self.nodes[left][0], self.nodes[right]) == ("gt", "sub", ("literal", 0))
        return self.nodes[left][1:] if moved and left not in self.names else (left, right)

    def lines(self) -> list[str]:
        # If the spike only compares a field with a threshold, that field's line says so.
        membrane = threshold = None
        if self.spike in self.defined and self.nodes[self.spike][0] == "where":
            test = self.nodes[self.spike][1]
            compared = self._sides(test) if self.nodes[test][0] == "gt" else (None, None)
            if compared[0] in self.defined and compared[1] in self.values:
                membrane, threshold = compared
        lines = []
        for place in self.defined:
            value, decimals, ending = self.values[place], 2, ""
            if place == membrane and threshold is not None:
                name = self._text(threshold, self.names.get, "·", top=False)
                decimals, ending = _verdict(value, self.values[threshold], name)
            elif place == self.spike:
                decimals, ending = 0, ", so it fires" if value else ", so no spike"
            if place != self.spike or membrane is None:
                sides = [self._text(place, self.names.get, "·"), *self._numbers(place, decimals)]
                if place == self.spike:
                    sides = [f"({side})" for side in sides]
                result = number(value, decimals) + ending
                lines.append(" = ".join([self.names[place], *sides, result]))
        return lines

    def _numbers(self, place: int, decimals: int) -> list[str]:
        """The formula in numbers, with enough digits for them to give the result that is shown."""
        for digits in range(2, 9):
            words = {n: f"{it:.{digits + 2}g}".replace("-", "−") for n, it in self.values.items()}
            for n in self.names:
                short = _rounded(self.values[n], digits)
                words[n] = number(short, 0 if n in self.whole else _decimals(short))
            shown = {n: float(word.replace("−", "-")) for n, word in words.items()}
            result = self._value(place, shown.get)
            if number(result, decimals) == number(self.values[place], decimals):
                break
        text = self._text(place, words.get, " × ")
        return [] if "nan" in text else [text]


def _decimals(value: float) -> int:
    """How many it takes to write `value`, as far as a float32 holds it."""
    return next((n for n in range(2, 8) if math.isclose(round(value, n), value, rel_tol=1e-7)), 8)


def _rounded(value: float, digits: int) -> float:
    """A short number such as a setting stays as it is, and a small one keeps some digits."""
    if not math.isfinite(value) or _decimals(value) <= 4:
        return round(value, 4)
    return round(value, digits) if abs(value) >= 0.1 else float(f"{value:.{digits}g}")


def _verdict(u: float, threshold: float, name: str) -> tuple[int, str]:
    """The decimals that show on which side of its threshold the membrane is, and what follows."""
    if u == threshold:
        return _decimals(u), f"  = {name}, so no spike: it must be above {name}"
    side, level = (1 if u > threshold else -1), float(f"{threshold:.7g}")
    decimals = next((n for n in range(2, 9) if side * (round(u, n) - level) > 0), 9)
    words = f"  > {name}, so it fires" if side > 0 else f"  ≤ {name}, so no spike"
    if math.isclose(u, level, rel_tol=1e-6):
        words += " (the difference is a rounding error)"
    return decimals if math.isfinite(u) else 2, words
