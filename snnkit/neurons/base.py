"""The base class of neurons."""

from __future__ import annotations

from typing import Any, Callable, Dict

import torch
from torch import Tensor, nn

from snnkit import _checks, backends
from snnkit.backends import Choice, choose
from snnkit.backends.reference import AnyState
from snnkit.neurons import one_step
from snnkit.neurons.recording import Recorded, Request, activity
from snnkit.neurons.settings import Setting
from snnkit.neurons.state import Trace, as_state, checked_state, map_state, never_narrow
from snnkit.neurons.temporal import Temporal, as_sequence


class _Kept(Dict[Any, Any]):
    """A neuron's traces. They are never saved or copied with it."""

    def __deepcopy__(self, memo: object) -> _Kept:
        return _Kept()  # a parametrised module is copied slot by slot, without `__getstate__`


class Neuron(Temporal):
    """The base class of neurons. Write `initial_state` and `update`; the rest comes with it.

    Both get one step, `[B, ...]`, in at least float32. The state is any named tuple of tensors.
    An element-wise `update` is compiled into a kernel; `explain` says if it was, or why not.

    >>> class Level(NamedTuple):
    ...     membrane: torch.Tensor
    >>> class IntegrateAndFire(Neuron):
    ...     def initial_state(self, x):
    ...         return Level(torch.zeros_like(x))
    ...     def update(self, x, state):
    ...         membrane = state.membrane + x
    ...         spikes = sk.surrogate.ATan()(membrane - 1)
    ...         return spikes, Level(membrane - spikes.detach())
    """

    __slots__ = ("_kept",)
    _kept: _Kept
    _is_neuron = True
    settings: nn.ModuleDict  # its `Setting`s, once it has one
    typical_input = 1.0  # a current that soon makes it fire

    def initial_state(self, x: Tensor) -> AnyState:
        """The state at rest, for inputs like `x`."""
        raise NotImplementedError(f"{type(self).__name__} must define initial_state(self, x).")

    def update(self, x: Tensor, state: AnyState) -> tuple[Tensor, AnyState]:
        """Advance by one step, and return the output and the new state."""
        raise NotImplementedError(f"{type(self).__name__} must define update(self, x, state).")

    def setting(self, name: str, x: Tensor) -> Tensor:
        """The setting `name` in the dtype of the step `x`, with a value for each of its channels.

        For `[B, features]` the attribute itself does as well; images need this.
        """
        found = self._setting(name)
        if found is None:
            raise AttributeError(f"{type(self).__name__} has no setting {name!r}; see Bounded.")
        return found.along_channels(x)

    def _setting(self, name: str) -> Setting | None:
        settings = self.__dict__.get("_modules", {}).get("settings")
        found = None if settings is None else settings._modules.get(name)
        return found if isinstance(found, Setting) else None

    def __getattr__(self, name: str) -> Any:
        if name == "_kept":
            object.__setattr__(self, name, _Kept())
            return self._kept
        found = None if name == "settings" else self._setting(name)
        return super().__getattr__(name) if found is None else found.value()

    def __setattr__(self, name: str, value: Any) -> None:
        found = self._setting(name)
        if isinstance(value, Setting):
            if "settings" not in self._modules:
                self.settings = nn.ModuleDict()
            self.__dict__.pop(name, None)
            self.settings[name], value.name = value, name
        elif found is not None:
            found.assign(value)
        else:
            super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled_call_impl"}

    def _apply(self, fn: Callable[[Tensor], Tensor], *args: Any, **kwargs: Any) -> Any:
        """Follow `.half()` and the like, but keep its own tensors: bfloat16 makes 301 steps 300."""
        own = [x for x in (*self._parameters.values(), *self._buffers.values()) if x is not None]
        ids = {id(x) for x in own} | {id(x.grad) for x in own if x.is_leaf}

        def convert(x: Tensor) -> Tensor:
            return never_narrow(x, fn(x)) if id(x) in ids else fn(x)

        return super()._apply(convert, *args, **kwargs)

    def step(self, x: Tensor, state: AnyState = None) -> tuple[Tensor, AnyState]:
        if one_step.has_fast_path(self, x):
            output, state = one_step.advance(self, x, state)
            return output.clone(), state
        return super().step(x, state)

    def _simulate(self, x: Tensor, steps: int | None, request: Request) -> tuple[Tensor, Recorded]:
        x, steps = as_sequence(self, x, steps, torch.get_default_dtype())
        _checks.finite(f"The input of {type(self).__name__}", x)
        state = request.take_state(self)
        state = None if state is None else checked_state(self, state, x[0])
        trace, choice = self._integrate(x, steps, state, record=request.record == "traces")
        if request.record == "plan":
            return trace.output, [(self, choice)]
        if request.record == "rates":
            return trace.output, [(self, activity(trace))]
        return trace.output, [(self, trace)] if request.record == "traces" else []

    def _integrate(
        self, x: Tensor, steps: int, state: AnyState, record: bool
    ) -> tuple[Trace, Choice]:
        return integrate(self, x, steps, state, record)


def integrate(
    neuron: Neuron, x: Tensor, steps: int, state: AnyState, record: bool
) -> tuple[Trace, Choice]:
    """Run `neuron` over a sequence that may be held, on the back end that suits it."""
    widened = x.to(_checks.compute_dtype(x.dtype))
    choice = choose(neuron, widened, steps, state)
    result = backends.integrate(neuron, choice, widened, steps, state, record)
    output, fields = result.output.to(x.dtype), result.fields
    if fields.get("spikes") is result.output:
        fields["spikes"] = output
    # A copy, so that a state does not keep a whole sequence alive.
    final = as_state(map_state(result.state, torch.clone), neuron, x.shape[2:]) if record else None
    return Trace(output, final, output if result.fires else None, fields), choice
