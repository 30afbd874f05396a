"""Turn a neuron's `update` into a graph, by calling it on symbols.

The trace is kept with a snapshot of all that `update` can reach, which is checked at every call. A
changed attribute, closure, class, hook or weight therefore takes effect at once.
"""

from __future__ import annotations

import copy
import functools
import linecache
import os
import sys
import traceback
import weakref
from contextlib import nullcontext
from operator import attrgetter
from types import FrameType
from typing import Any, NamedTuple, Sequence

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.backends import reference, replay
from snnkit.backends.graph import INPUTS, Builder, Graph, Node, Program, pruned
from snnkit.backends.noise import Draw
from snnkit.backends.operation import autocast
from snnkit.backends.reference import AnyState, Steppable, checked_update
from snnkit.backends.snapshot import Snapshot
from snnkit.backends.symbols import MIXES, Recorder, Symbol, Untraceable
from snnkit.functional import spike, surrogate

_MOST_KEPT = 32  # for one neuron, which has a trace for each shape of its input
# All that a trace may have relied on in a tensor, but for its values.
_kind_of = attrgetter("dtype", "shape", "device", "requires_grad")


class Feedback(NamedTuple):
    """The linear layer through which a field of the state is added to the input."""

    field: int
    weight: Tensor
    bias: Tensor | None


class Step(NamedTuple):
    """A neuron's graph, with the present values of its inputs."""

    graph: Graph
    settings: Sequence[Tensor]  # each broadcasts over one step
    numbers: tuple[float, ...]
    dtypes: AnyState = None  # the state's named tuple, holding each field's dtype or None
    rests_at_zero: bool = True
    feedback: Feedback | None = None
    draws: Sequence[Draw] = ()  # the graph's further settings, which are new at each step
    text: str | None = None  # what the operator gets, under `torch.compile` or `torch.export`


def trace(neuron: Steppable, x: Tensor) -> Step | str:
    """The step of `neuron` on the float32 or float64 sequence `x`, or why it has none."""
    if _checks.is_traced(x):
        return Traced(neuron, x).found
    traces, key = getattr(neuron, "_kept", {}), key_for(x.shape[1:], x)
    found = traces[key].current() if key in traces else None
    if found is None:
        if len(traces) >= _MOST_KEPT:
            traces.clear()
        traced = traces[key] = Traced(neuron, x)
        reference.check_parameters(neuron)
        found = traced.current() or traced.found
    return found


def key_for(shape: torch.Size, like: Tensor) -> tuple[object, ...]:
    """What a trace depends on, beside the neuron, for steps of this shape."""
    modes = autocast(), torch.is_inference_mode_enabled(), torch.get_default_dtype()
    return shape, like.dtype, like.device, modes


class Traced:
    """One trace of a neuron. `found` is its step as it was then, or why it has none."""

    stepper: Any = None  # its kernel for single steps, once `step` has made that

    def __init__(self, neuron: Steppable, x: Tensor) -> None:
        self._neuron: Any = weakref.ref(neuron)
        self.snapshot, self.calls = Snapshot(neuron), replay.Calls()
        self.found: Step | str = self.snapshot.obstacle or _hook_in(neuron) or self._traced(x)
        calls, step = self.calls, self.found
        settings = [] if isinstance(step, str) else step.settings
        feedback = None if isinstance(step, str) else step.feedback
        self._settings = [calls.slot(setting) for setting in settings]
        self._synapse = [None if w is None else calls.slot(w) for w in (feedback or ())[1:]]
        weights = [(layer, name, id(vars(layer)[name])) for layer, name in self.snapshot.reweighted]
        self._reweighted = [(m, n, calls.slots[of]) for m, n, of in weights if of in calls.slots]

        self._sources = [calls.tensors[slot] for slot in calls.sources]
        used = calls.used.union(self._settings)
        self._read = [calls.tensors[slot] for slot in calls.sources if slot in used]
        self._kinds = list(map(_kind_of, self._sources))
        self._comparable = not _checks.is_traced(x) and all(map(replay.is_at_hand, self._read))
        self._first_values = self._values()
        self._fixed: Any = None, None  # the last values, and their step
        self.learns = any(source.requires_grad for source in self._sources)
        unknown = calls.reads_values and not self._comparable
        self.can_replay = calls.can_replay(self.snapshot.tensors) and not unknown

    def _values(self) -> list[Tensor] | None:
        """Copies of the tensors that it reads. Their versions would miss a change to `.data`."""
        return [x.detach().clone() for x in self._read] if self._comparable else None

    def _still_has(self, values: list[Tensor] | None) -> bool:
        return values is not None and all(map(torch.equal, self._read, values))

    def holds(self) -> bool:
        """Whether tracing again would give the same, but for the values of the settings."""
        return (
            self.can_replay
            and self.snapshot.holds()
            and list(map(_kind_of, self._sources)) == self._kinds
            and (not self.calls.reads_values or self._still_has(self._first_values))
        )

    def current(self) -> Step | str | None:
        """`found` as it would be now, or None if it must be traced again.

        For as long as nothing changes and no gradient is needed, it is the very same object.
        """
        if not self.holds():
            return None
        if isinstance(self.found, str):
            return self.found
        learning = self.learns and torch.is_grad_enabled()
        if not learning and self._still_has(self._fixed[0]):
            return self._fixed[1]
        if not reference.are_finite([x for x in self._read if isinstance(x, nn.Parameter)]):
            reference.check_parameters(self._neuron())
        if learning:
            return self.replayed()
        with torch.no_grad():
            self._fixed = self._values(), self.replayed()
        return self._fixed[1]

    def replayed(self) -> Step:
        """The step, with its settings computed again."""
        values, step = self.calls.replay(), self.found
        assert isinstance(step, Step)
        for layer, name, slot in self._reweighted:  # as their hooks would
            setattr(layer, name, values[slot])
        feedback = step.feedback
        if feedback is not None:
            weight, bias = [None if slot is None else values[slot] for slot in self._synapse]
            feedback = Feedback(feedback.field, weight, bias)  # type: ignore[arg-type]
        settings = [values[slot] for slot in self._settings]
        return Step(step.graph, settings, *step[2:5], feedback, step.draws)

    def _traced(self, x: Tensor) -> Step | str:
        found, effect = self._tried(x)
        if effect:
            return self._located(effect, x)
        if self.snapshot.has_user_code and isinstance(found, Step) and not _checks.is_traced(x):
            first, (found, _) = found, self._tried(x)
            if summary(found) != summary(first):
                return _in_update(self._neuron(), "it computes something else each time")
        return found

    def _tried(self, x: Tensor) -> tuple[Step | str, str | None]:
        """One trace, and its side effect, which has been undone."""
        self.calls = replay.Calls()
        found: Step | str
        # Checkpointing counts the tensors that a call saves, and only the first call is traced.
        unseen = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved)
        hidden = nullcontext() if _checks.is_traced(x) else unseen
        try:
            with self.snapshot.silenced(), hidden, torch.enable_grad():
                found = _recorded(self._neuron(), x, self.calls)
        except Exception as error:  # the reference loop raises the neuron's own mistakes
            found = _explained(self._neuron(), error)
        effect = self.snapshot.effect()
        if effect:
            self.snapshot.restore()
        return found, effect

    def _located(self, effect: str, x: Tensor) -> str:
        """Trace once more, line by line, to see which line has the effect."""
        lines: list[tuple[FrameType, int]] = []

        def follow(frame: FrameType, event: str, _: object) -> Any:
            if not _is_users(frame) or self.snapshot.effect():
                return None
            lines.append((frame, frame.f_lineno))
            if event == "return" and frame.f_back and _is_users(frame.f_back):
                lines.append((frame.f_back, frame.f_back.f_lineno))
            return follow

        outer = sys.gettrace()
        sys.settrace(follow)
        try:
            self._tried(x)
        finally:
            sys.settrace(outer)
        return _at_line(effect, *lines[-1]) if lines else _in_update(self._neuron(), effect)


def summary(step: Step | str) -> object:
    """What two traces have in common if they compute the same."""
    if isinstance(step, str):
        return step
    return step.graph, repr(step.numbers), step.draws, list(map(replay.contents, step.settings))


def _hook_in(neuron: Any) -> str | None:
    for module in neuron.modules():
        is_called = module is not neuron and type(module).forward is not nn.Module.forward
        if is_called and not _checks.only_reweighted(module):
            return f"its {type(module).__name__} has a hook, which must run at every step"
    return None


def _recorded(neuron: Steppable, x: Tensor, calls: replay.Calls) -> Step:
    dtypes, rests_at_zero = _state_layout(neuron, x, calls)
    recorder = calls.recorder = Recorder(x.shape[1:], x.dtype, x.device)
    present = [dtype for dtype in dtypes if dtype is not None]
    inputs = iter([recorder.input("before", k, dtype) for k, dtype in enumerate(present)])
    before = dtypes._make([dtype and next(inputs) for dtype in dtypes])
    now = recorder.input("x", 0, x.dtype)
    with calls:
        output, after = checked_update(neuron, now, before)

    if type(after) is not type(before) or [getattr(v, "dtype", v) for v in after] != list(dtypes):
        raise Untraceable("the state that it returns has other fields or dtypes than at rest")
    results = [value for value in (*after, output) if value is not None]
    if any(getattr(value, "shape", None) != recorder.shape for value in results):
        raise Untraceable("its output and each field of its state must have the input's shape")
    indices = [recorder.operand(value).index for value in results]
    for setting in recorder.settings:
        _check_setting(setting, x)

    feedback = Feedback(*recorder.feedback) if recorder.feedback else None
    if feedback and indices[feedback.field] != indices[-1]:
        raise Untraceable(MIXES)
    # A field named spikes, or else the first that equals the output, is stored as the output.
    names = [name for name, dtype in zip(dtypes._fields, dtypes) if dtype is not None]
    same = [k for k, value in enumerate(results[:-1]) if value is output]
    passed_on = next((k for k in same if names[k] == "spikes"), same[0] if same else len(names))
    sizes = len(recorder.settings), len(recorder.numbers), len(recorder.draws)
    graph = _graph(
        tuple(recorder.builder.indices), (*indices[: len(names) + (not same)],), passed_on, *sizes
    )
    numbers, draws = tuple(recorder.numbers), tuple(recorder.draws)
    return Step(graph, recorder.settings, numbers, dtypes, rests_at_zero, feedback, draws)


def _state_layout(neuron: Steppable, x: Tensor, calls: replay.Calls) -> tuple[AnyState, bool]:
    """The dtype of each field, and whether they all start at zero."""
    recorder = calls.recorder = Recorder(x.shape[1:], x.dtype, x.device)
    now = recorder.input("x", 0, x.dtype)
    try:
        with calls:
            rest = reference.resting_state(neuron, now)
        zero = recorder.operand(0).with_slopes().index
        at_zero = all(v is None or (type(v) is Symbol and v.value.index == zero) for v in rest)
    except Exception:  # it may do anything, since it runs only once
        with torch.random.fork_rng([x.device] if x.is_cuda else []), torch.no_grad():
            rest, at_zero = reference.resting_state(neuron, x[0]), False
    if any(value is not None and value.shape != x.shape[1:] for value in rest):
        raise Untraceable("each field of its state must have the input's shape")
    return rest._make([None if value is None else value.dtype for value in rest]), at_zero


def _check_setting(setting: Tensor, x: Tensor) -> None:
    shape = x.shape[1:]
    sizes = zip(reversed(setting.shape), reversed(shape))
    if setting.dim() > len(shape) or any(size not in (1, full) for size, full in sizes):
        raise Untraceable(f"a tensor of shape {list(setting.shape)} does not fit one step")
    is_plain = type(setting) in (Tensor, nn.Parameter, type(x))  # as fake as x, under torch.export
    if not is_plain or setting.is_complex() or setting.is_sparse:
        raise Untraceable(f"it reads a {type(setting).__name__} that is not plain and real")
    if setting.device != x.device and not (setting.is_cpu and setting.dim() == 0):
        raise Untraceable(f"the input is on {x.device} and the neuron on {setting.device}")


@functools.lru_cache(maxsize=1024)
def _graph(nodes: tuple[Node, ...], results: tuple[int, ...], output: int, *sizes: int) -> Graph:
    settings, numbers, draws = sizes
    program = pruned(nodes, results)
    if program.reads("feedback") or (program.reads("drive") and program.reads("x")):
        raise Untraceable(MIXES)
    # A recurrent kernel adds the feedback to the input itself, and then takes the same step. That
    # input comes first, so that it does not matter when a step first mentions it.
    renamed = {("draw", k): ("setting", settings + k) for k in range(draws)}
    renamed["drive", 0] = "x", 0
    builder = Builder()
    moved: list[int] = []
    if program.reads("x") or program.reads("drive"):
        builder.node("x", 0)
    for node in program.nodes:
        operands = node[1:] if node[0] in INPUTS else [moved[n] for n in node[1:]]
        moved.append(builder.node(*renamed.get(node, (node[0], *operands))).index)
    program = Program(tuple(builder.indices), tuple(moved[n or 0] for n in program.results))
    return interned(program, output, settings + draws, numbers, draws)


interned = functools.lru_cache(maxsize=1024)(Graph)


def _explained(neuron: Steppable, error: Exception) -> str:
    """What stopped the trace, at the last line of the user's own code."""
    reason = str(error) if isinstance(error, Untraceable) else f"it raised {type(error).__name__}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if _is_users(frame):
            return _at_line(reason, frame, line)
    return _in_update(neuron, reason)


def _is_users(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package not in ("snnkit", "torch", "numpy", "random", "contextlib", "collections")


def _in_update(neuron: Steppable, reason: str) -> str:
    return f"in {type(neuron).__name__}.update, {reason}"


def _at_line(reason: str, frame: FrameType, line: int) -> str:
    file = frame.f_code.co_filename
    source = linecache.getline(file, line).strip()
    return f"at line {line} of {os.path.basename(file)}{source and f', `{source}`'}, {reason}"


@functools.lru_cache(maxsize=None)
def surrogate_curves() -> list[Program]:
    """For each built-in surrogate, dz/dv from v, which is "x", and its parameters as settings."""
    curves = []
    for kind in surrogate.BUILT_IN:
        recorder = Recorder(torch.Size([1]), torch.float32, torch.device("cpu"))
        shape = copy.copy(kind())
        for number, name in enumerate(vars(shape)):
            object.__setattr__(shape, name, recorder.input("setting", number, torch.float32))
        with torch.enable_grad():
            slope = recorder.operand(shape.derivative(recorder.input("x", 0, torch.float32)))
        nodes = [
            ("literal", recorder.numbers[node[1]]) if node[0] == "number" else node
            for node in recorder.builder.indices
        ]
        curves.append(pruned(nodes, [slope.index], gradients=False))
    return curves


def _spike_of_symbol(shape: surrogate.Surrogate, v: Tensor) -> Tensor | None:
    return v.spike(shape) if type(v) is Symbol else None


spike.overrides.append(_spike_of_symbol)
