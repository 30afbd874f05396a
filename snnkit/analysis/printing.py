"""A neuron's traced step in print: as equations with one step's numbers, or as a kernel."""

from __future__ import annotations

import collections
import functools
import math
from typing import Any, Callable, NamedTuple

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
_TORCH = {"and": "logical_and", "or": "logical_or", "max": "maximum", "min": "minimum"}


class Term(NamedTuple):
    """An operation on its `parts`, or else a `value`, which may have a `name`."""

    kind: str
    parts: tuple = ()
    value: float = math.nan
    name: str = ""


_ZERO, _ONE = Term("literal", value=0), Term("literal", value=1)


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
    return _lines(_definitions(neuron, step, x, trace, t))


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
    step = tracer.trace(neuron, x.to(_checks.compute_dtype(x.dtype)))
    if isinstance(step, str):
        raise ValueError(f"{type(neuron).__name__} has no kernel: {step}.")
    return cpp.step(step.graph) if language == "c++" else triton.module(step.graph)


def number(value: float, decimals: int = 2) -> str:
    """A number with a real minus sign."""
    return f"{round(value, decimals) + 0:.{decimals}f}".replace("-", "−")


def _first(values: Any) -> float:
    return float(torch.as_tensor(values).detach().flatten()[0])


def _setting_names(neuron: Neuron, step: tracer.Step, x: Tensor) -> dict[tuple[str, int], str]:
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


def _inputs(neuron: Neuron, step: tracer.Step, x: Tensor, trace: Trace, t: int) -> tuple:
    """The term of each node that the step reads, and of each of its results."""
    fields = [name for name, dtype in step.dtypes._asdict().items() if dtype is not None]
    rest, settings = reference.resting_state(neuron, x[0]), _setting_names(neuron, step, x)
    before = [trace.fields[name][t - 1] if t else getattr(rest, name) for name in fields]
    taken = {*fields, *settings.values()}
    short = {k: k if _SYMBOLS.get(k, k) in taken else _SYMBOLS[k] for k in taken}
    names = {node: short[name] for node, name in settings.items()}
    names.update({("before", n): f"{short[k]}[{number(t - 1, 0)}]" for n, k in enumerate(fields)})
    current, names["x", 0] = x[t], f"x[{t}]"
    if step.feedback:
        current = current + F.linear(before[step.feedback.field], *step.feedback[1:])
        names["x", 0] = f"(x[{t}] + R({names['before', step.feedback.field]}))"
    given = {"x": [current], "before": before, "setting": step.settings, "number": step.numbers}
    inputs = {
        (kind, n): Term(kind, (), _first(value), names.get((kind, n), ""))
        for kind, values in given.items()
        for n, value in enumerate(values)
    }
    after = [*((short[name], trace.fields[name]) for name in fields), ("output", trace.output)]
    results = [Term("result", (), _first(values[t]), f"{name}[{t}]") for name, values in after]
    if step.graph.fires:
        results[step.graph.output] = results[step.graph.output]._replace(kind="spike")
        if (earlier := ("before", step.graph.output)) in inputs:
            inputs[earlier] = inputs[earlier]._replace(kind="spike")
    return inputs, results


def _definitions(neuron: Neuron, step: tracer.Step, x: Tensor, trace: Trace, t: int) -> dict:
    """The formula of each field, unless it only feeds another, and of long parts that recur."""
    (nodes, indices), (inputs, results) = step.graph.forward, _inputs(neuron, step, x, trace, t)
    uses = collections.Counter(n for kind, *it in nodes if kind not in INPUTS for n in it)
    kept = (*step.graph.carried, step.graph.output)
    terms: list[Term] = []
    found: dict[Term, Term] = {}
    for index, (kind, *operands) in enumerate(nodes):
        if kind in INPUTS:
            other = Term(kind, (), operands[0]) if kind == "literal" else Term(kind, name="noise")
            terms.append(inputs.get((kind, *operands), other))
            continue
        formula = term = _simplified(kind, *(terms[n] for n in operands))
        field = indices.index(index) if index in indices else None
        if field is not None and (field in kept or not uses[index]):
            term = results[field]
        elif uses[index] > 1 and len(_text(formula)) > 24 and not math.isnan(_value(formula)):
            count = sum(it.kind == "part" for it in found)
            term = Term("part", (), float(_value(formula)), f"y{count + 1}")
        if term is not formula:
            found[term] = formula
        terms.append(term)
    return found


def _simplified(kind: str, *parts: Term) -> Term:
    """The operation as a person would write it."""
    if kind == "float32" or (kind == "where" and parts[1:] == (_ONE, _ZERO)):
        return parts[0]
    if kind == "mul":  # a setting comes first
        parts = tuple(sorted(parts, key=lambda part: part.kind not in ("setting", "number")))
    if kind == "gt" and parts[0].kind == "sub" and parts[1] == _ZERO:
        parts = parts[0].parts
    if kind == "where":
        test, chosen, other = parts
        if other.kind == "where" and other.parts[0] == Term(test.kind, test.parts[::-1]):
            other = other.parts[1]  # as torch.maximum is traced, with its ties
        if test.kind in ("gt", "ge") and {*test.parts} == {chosen, other}:
            return Term("max" if test.parts[0] == chosen else "min", (other, chosen))
    return Term(kind, parts)


def _symbol(term: Term) -> str:
    return term.name or f"{term.value:.4g}".replace("-", "−")


def _text(term: Term, word: Callable = _symbol, times: str = "·", bound: int = 0) -> str:
    """The term as a formula, with brackets if it binds less tightly than `bound`."""

    def part(n: int, bound: int = 0) -> str:
        return _text(term.parts[n], word, times, bound)

    if not term.parts:
        return f"({word(term)})" if word(term)[0] == "−" and bound else word(term)
    if term.kind == "where":
        return f"({part(1)} if {part(0)} else {part(2)})"
    if term.kind == "neg":
        return f"(−{part(0, 4)})"
    if term.kind not in _OPERATORS:
        return f"{term.kind}({', '.join(map(part, range(len(term.parts))))})"
    sign, binding = _OPERATORS[term.kind]
    right = part(1, binding if term.kind in ("add", "mul") else binding + 1)
    text = part(0, binding) + (times if term.kind == "mul" else f" {sign} ") + right
    return f"({text})" if binding < bound else text


def _value(term: Term, word: Callable[[Term], str] = lambda term: repr(term.value)) -> Tensor:
    """What the term comes to, if each number in it is as `word` writes it."""
    if not term.parts:
        return torch.tensor(float(word(term).replace("−", "-")), dtype=torch.float64)
    first, *others = (_value(part, word) for part in term.parts)
    operation = getattr(torch, _TORCH.get(term.kind, term.kind))
    return operation(first.bool() if term.kind == "where" else first, *others).double()


def _lines(definitions: dict[Term, Term]) -> list[str]:
    # If the spike only compares a field with a threshold, that field's line says so.
    test = next((formula for it, formula in definitions.items() if it.kind == "spike"), _ZERO)
    membrane, threshold = test.parts if test.kind == "gt" else (_ZERO, _ZERO)
    is_simple, lines = membrane in definitions and not threshold.parts, []
    for term, formula in definitions.items():
        decimals, ending, form = 2, "", "{}"
        if is_simple and term == membrane:
            decimals, ending = _verdict(term.value, threshold.value, _symbol(threshold))
        elif term.kind == "spike":
            decimals, ending, form = 0, ", so it fires" if term.value else ", so no spike", "({})"
        if not (is_simple and term.kind == "spike"):
            result = number(term.value, decimals)
            sides = [_text(formula), *_in_numbers(formula, result, decimals)]
            lines.append(" = ".join([term.name, *map(form.format, sides), result + ending]))
    return lines


def _in_numbers(formula: Term, result: str, decimals: int) -> list[str]:
    """The formula with enough digits for them to give the `result`; or nothing, if it has noise."""
    for digits in range(2, 9):
        word = functools.partial(_rounded, digits=digits)
        if number(float(_value(formula, word)), decimals) == result:
            break
    text = _text(formula, word, " × ")
    return [] if "nan" in text else [text]


def _decimals(value: float) -> int:
    """How many it takes to write `value`, as far as a float32 holds it."""
    return next((n for n in range(2, 8) if math.isclose(round(value, n), value, rel_tol=1e-7)), 8)


def _rounded(term: Term, digits: int) -> str:
    """A short number such as a setting stays as it is, and a small one keeps some digits."""
    value = term.value
    if not term.name:
        return f"{value:.{digits + 2}g}".replace("-", "−")
    if not math.isfinite(value) or _decimals(value) <= 4:
        value = round(value, 4)
    else:
        value = round(value, digits) if abs(value) >= 0.1 else float(f"{value:.{digits}g}")
    return number(value, 0 if term.kind == "spike" else _decimals(value))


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
