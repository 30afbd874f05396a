"""Read a model by running it on an example, and seeing what it calls."""

from __future__ import annotations

import re
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten

from snnkit.network import Residual, Sequential, Standardize

# torch's layers by their functions' names, such as MaxPool2d for max_pool2d.
_LAYERS = {n.lower(): getattr(nn, n) for n in dir(nn) if re.match(r"\w+Pool|Dropout|ReLU$", n)}
_RESHAPES = {"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze"}
_COPIES = {"clone", "contiguous", "to", "float", "transpose", "permute", "stack"}
PICKS = {"getitem", "unbind", "select"}


@dataclass(eq=False)
class Call:
    """How a tensor was made: as result number `index` of a module or of a function of torch."""

    name: str  # the module's path, or the function's name
    module: nn.Module | None
    inputs: list[Call]
    args: tuple
    kwargs: dict[str, Any]
    value: Tensor
    index: int = 0


class Reader(TorchFunctionMode):
    """Notes each call of a layer of `model`, and of a function of torch's outside any layer."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        if not isinstance(model, nn.Module):
            raise TypeError(f"Expected a torch.nn.Module first, got {type(model).__name__}.")
        self.model, self._depth = model, 0
        self.calls: list[Call] = []
        self.source: dict[int, Call] = {}  # by the id of a tensor, which its call keeps alive

    def run(self, x: Tensor, *more: Any) -> Call:
        """Call the model, and return how its result was made, or the first of its results."""
        self.source[id(x)], self._depth = Call("input", None, [], (), {}, x), 0
        with ExitStack() as hooks:
            for path, module in self.model.named_modules():
                if _is_layer(module):
                    hooks.enter_context(module.register_forward_pre_hook(self._enter, prepend=True))
                    hooks.enter_context(module.register_forward_hook(partial(self._leave, path)))
            with self:
                result = self.model(x, *more)
        for call in self._sources(result):
            return call
        raise ValueError("The model's result does not come from its input by torch's functions.")

    def _enter(self, module: nn.Module, args: Any) -> None:
        self._depth += 1

    def _leave(self, path: str, module: nn.Module, args: Any, result: Any) -> None:
        self._depth -= 1
        self._note(path, module, args, {}, result)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **(kwargs or {})), getattr(func, "__name__", "").strip("_")
        self._note(name, None, args, kwargs or {}, args[0] if name == "setitem" else result)
        return result

    def _sources(self, values: Any) -> list[Call]:
        return [self.source[id(v)] for v in tree_flatten(values)[0] if id(v) in self.source]

    def _note(self, name: str, module: Any, args: Any, kwargs: Any, result: Any) -> None:
        inputs = [] if self._depth else self._sources((args, kwargs))
        for index, value in enumerate(result if isinstance(result, tuple) else [result]):
            if inputs and isinstance(value, Tensor) and not name.endswith("_like"):
                self.calls.append(Call(name, module, inputs, args, kwargs, value, index))
                self.source[id(value)] = self.calls[-1]


def _is_layer(module: nn.Module) -> bool:
    """Whether torch or snnTorch wrote its `forward`. A user's own is read call by call."""
    known = module.forward.__module__.startswith(("torch.nn.", "snntorch."))
    return isinstance(module, Standardize) or (known and not isinstance(module, nn.Sequential))


def layers_to(call: Call, convert: Callable[[Call], Any], start: Call | None = None) -> list[Any]:
    """The layers from the input, or `start`, to `call`. `convert` gives the one for each module."""
    layers: list[Any] = []
    axes = 1  # those before a sample's own: the batch, and time where whole sequences are handled
    while call is not start and call.inputs:
        before = call.inputs[0]
        if call.module is not None:
            layers.append(convert(call))
        elif call.name == "add" and len(call.inputs) == 2 and not call.kwargs:
            left, right = map(ancestors, call.inputs)
            before = next((fork for fork in left if fork in right), left[-1])
            sides = (layers_to(end, convert, before) for end in call.inputs)
            side, body = sorted(sides, key=len)
            layers.append(Residual(*body, shortcut=Sequential(*side) if side else None))
        elif (call.name in PICKS and call.value.dim() < before.value.dim()) or call.name in _COPIES:
            axes = 1 if call.name == "stack" else axes + (call.name in PICKS)
        else:
            layers += _as_layers(call, call.value.shape[axes:])[::-1]
        call = before
    return layers[::-1]


def ancestors(call: Call) -> list[Call]:
    """`call`, the call that made its first input, and so on back to the model's input."""
    found = [call]
    while found[-1].inputs:
        found.append(found[-1].inputs[0])
    return found


def _as_layers(call: Call, shape: tuple[int, ...]) -> list[nn.Module]:
    """The layers that do what a function did. `shape` is that of one sample afterwards."""
    x, kind, others = call.inputs[0].value, _LAYERS.get(call.name.replace("_", "")), call.args[1:]
    reshaping: list[nn.Module] = [nn.Flatten()] if shape else []
    if len(shape) > 1:
        reshaping.append(nn.Unflatten(1, tuple(shape)))
    if kind is not None:
        return [kind(*others, **{k: v for k, v in call.kwargs.items() if k != "training"})]
    if call.name in _RESHAPES:
        return [] if x.shape == call.value.shape else reshaping
    if call.name == "mean" and x.dim() == 4 and call.value.numel() == x[:, :, 0, 0].numel():
        return [nn.AdaptiveAvgPool2d(1), *reshaping]
    if call.name in ("mul", "div") and isinstance(others[0], (int, float)) and others[0] > 0:
        return [Standardize(0.0, others[0] if call.name == "div" else 1 / others[0])]
    raise ValueError(
        f"The model calls {call.name} on a tensor {list(x.shape)}, and no layer stands for that. "
        "snnkit reads layers, pooling, dropout, reshaping, scaling by a number and residual sums. "
        "Move the call out of the model, as for an encoder, or build an sk.Sequential by hand."
    )
