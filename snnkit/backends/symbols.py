"""Tensors with no values, which note in a graph what is done to them.

Whatever `update` computes from real tensors alone, such as `exp(-1 / self.tau)`, torch computes as
usual, once. The result enters the graph as a setting, and autograd carries its gradient on.
"""

from __future__ import annotations

import functools
import inspect
import numbers
import re
from typing import Any, Callable, Sequence

import torch
from torch import Tensor

from snnkit.backends import formulas
from snnkit.backends.graph import Builder, Value
from snnkit.backends.noise import Draw
from snnkit.functional import surrogate

_NOTHING = torch.empty(0, device="meta")
_CASTS = {
    **{"float": torch.float32, "double": torch.float64, "half": torch.float16},
    **{"bfloat16": torch.bfloat16, "bool": torch.bool, "int": torch.int32, "long": torch.int64},
}
_FILLS = {"zeros_like": 0, "empty_like": 0, "ones_like": 1}
RANDOM = re.compile(
    "^rand|normal(?!ize)|uniform|bernoulli|poisson|multinomial|dropout|gumbel|rrelu|_standard"
    "|_sample|binomial|exponential_|geometric_|cauchy_"
)
_READS = ("bool", "item", "float", "int", "index", "any", "all", "tolist", "numpy", "array")


class Untraceable(Exception):
    """Why a step has no graph."""


class Symbol(Tensor):
    """Stands for one step, `[B, ...]`. The value of a boolean one is a mask."""

    recorder: Recorder
    value: Value
    shared: bool  # whether changing it in place would change something else too

    # Plain attributes in place of the tensor's own.
    dtype: torch.dtype = torch.float32
    shape: torch.Size = torch.Size()
    device: torch.device = torch.device("cpu")
    layout = torch.strided

    def dim(self) -> int:
        return len(self.shape)

    def size(self, dim: Any = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def is_floating_point(self) -> bool:
        return self.dtype.is_floating_point

    def __hash__(self) -> int:
        return id(self)

    def spike(self, shape: surrogate.Surrogate) -> Symbol:
        """What `shape(self)` gives."""
        recorder, v = self.recorder, self.value
        if type(shape) in surrogate.BUILT_IN:  # chosen at run time, so that one kernel has them all
            code = surrogate.BUILT_IN.index(type(shape)), *vars(shape).values(), 1.0, 1.0
            slope = v.apply("slope", *map(recorder.number, code[:3]))
        else:
            slope = recorder.operand(shape.derivative(self))
        operation, *operands = list(recorder.builder.indices)[v.index]
        # a - b > 0 is a > b, which is known one operation sooner.
        fires = recorder.builder.node("gt", *operands) if operation == "sub" else v > 0
        return recorder.result(fires.where(1, 0).with_slopes(v, slope), self.dtype)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        given = (*args, *kwargs.values())
        symbol = next((x for x in given if type(x) is Symbol), None)
        name = name_of(func)
        if func is Tensor.where and len(args) > 1:  # a.where(mask, b) is torch.where(mask, a, b)
            args = (args[1], args[0], *args[2:])
        if symbol is None:  # it is in a list, as for stack
            raise Untraceable(f"{name} is not element-wise")
        return symbol.recorder.call(name, args, kwargs)


def name_of(func: Any) -> str:
    """The name of a function, method or attribute that torch hands to `__torch_function__`."""
    name = getattr(func, "__name__", "")
    return func.__self__.__name__ if name == "__get__" else name


def _method(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: args[0].recorder.call(name, args, kwargs)


# Going through `__torch_function__` is slower, and for operators it would hide our errors.
for _name in "add sub mul truediv pow and or xor".split():  # noqa: SIM905
    for _form in (f"__{_name}__", f"__r{_name}__", f"__i{_name}__"):
        setattr(Symbol, _form, _method(_form))
for _name in "gt lt ge le eq ne neg abs invert setitem bool float int repr".split():  # noqa: SIM905
    setattr(Symbol, f"__{_name}__", _method(f"__{_name}__"))
for _name in ("detach", "to"):
    setattr(Symbol, _name, _method(_name))


@functools.lru_cache(maxsize=None)
def _parsed(spelling: str) -> tuple[str, bool]:
    """A function's plain name, and whether it works in place."""
    name, in_place = spelling.strip("_"), spelling.endswith("_") and not spelling.endswith("__")
    if spelling.startswith("__i") and name not in ("int", "index", "invert", "iter"):
        name, in_place = name[1:], True
    if spelling in ("__bool__", "__float__", "__int__"):
        name = "item"
    return formulas.SYNONYMS.get(name, name), in_place or name == "setitem"


class Recorder:
    """The graph of one step on inputs like `x`, with the settings and numbers that it read."""

    def __init__(self, shape: torch.Size, dtype: torch.dtype, device: torch.device) -> None:
        self.shape, self.dtype, self.device = shape, dtype, device
        self.builder = Builder()
        self.settings: list[Tensor] = []
        self.numbers: list[float] = []
        self.draws: list[Draw] = []
        self.feedback: tuple[int, Tensor, Tensor | None] | None = None  # field, weight and bias
        self.inputs: dict[int, int] = {}  # from a field's node to its number

    def symbol(self, value: Value, dtype: torch.dtype, shared: bool = False) -> Symbol:
        symbol = Tensor._make_subclass(Symbol, _NOTHING)
        symbol.__dict__.update(recorder=self, value=value, dtype=dtype, shared=shared)
        symbol.shape, symbol.device = self.shape, self.device
        return symbol

    def input(self, kind: str, number: int, dtype: torch.dtype) -> Symbol:
        """The step's input, or a field of the state."""
        value = self.builder.node(kind, number)
        if kind == "before":
            self.inputs[value.index] = number
        self._check(dtype)
        return self.symbol(_truth(value) if dtype == torch.bool else value, dtype, shared=True)

    def number(self, value: float) -> Value:
        self.numbers.append(float(value))
        return self.builder.node("number", len(self.numbers) - 1)

    def operand(self, x: object) -> Value:
        """A symbol, tensor or Python number as a number in the graph."""
        if type(x) is Symbol:
            if x.recorder is not self:
                raise Untraceable("it uses a value that was kept from another call")
            return x.value.where(1, 0) if x.dtype == torch.bool else x.value
        if isinstance(x, Tensor):
            value = self._setting(x)
            return _truth(value).where(1, 0) if x.dtype == torch.bool else value
        if not isinstance(x, (float, int, numbers.Real)):
            raise Untraceable(f"a {type(x).__name__} is not a number or a tensor")
        if isinstance(x, int) and x in (0, 1):
            return self.builder.node("literal", float(x))
        return self.number(float(x))

    def mask(self, x: object) -> Value:
        return x.value if type(x) is Symbol and x.dtype == torch.bool else _truth(self.operand(x))

    def _setting(self, x: Tensor) -> Value:
        for number, known in enumerate(self.settings):
            if known is x:
                return self.builder.node("setting", number)
        self.settings.append(x)  # checked after tracing, when reading it is quicker
        return self.builder.node("setting", len(self.settings) - 1)

    def _check(self, dtype: torch.dtype) -> None:
        if dtype not in (self.dtype, torch.float32, torch.bool, torch.int32, torch.int64):
            raise Untraceable(f"it computes in {dtype}, and the step is in {self.dtype}")

    def result(self, value: Value, dtype: torch.dtype) -> Symbol:
        """A symbol for a computed number, which is rounded to `dtype`."""
        if dtype != self.dtype:
            self._check(dtype)
            if dtype == torch.bool:
                return self.symbol(_truth(value), dtype)
            value = value.apply("float32") if dtype == torch.float32 else value
        if not torch.is_grad_enabled():
            if any(f.f_code.co_name == "apply" for f in _frames_in(torch.autograd.function)):
                raise Untraceable("an autograd.Function hides its gradient; use surrogate.Custom")
            value = value.with_slopes()
        return self.symbol(value, dtype)

    def _promoted(self, operands: Sequence[object]) -> torch.dtype:
        """The dtype in which torch would combine these."""
        dtypes = [x.dtype for x in operands if type(x) is Symbol]
        tensors = [x for x in operands if type(x) is not Symbol and isinstance(x, Tensor)]
        if self.dtype in dtypes and not any(x.dtype == torch.float64 and x.dim() for x in tensors):
            return self.dtype
        dtypes += [x.dtype for x in tensors if x.dim()]
        dtype = functools.reduce(torch.promote_types, dtypes or [torch.bool])
        scalars: list[Any] = [x for x in tensors if not x.dim()]
        for scalar in scalars + [x for x in operands if isinstance(x, numbers.Real)]:
            dtype = torch.result_type(torch.empty(1, dtype=dtype, device="cpu"), scalar)
        return dtype

    def _operands(self, given: Sequence[object], dtype: torch.dtype) -> list[Value | None]:
        self._check(dtype)
        values = [None if x is None else self.operand(x) for x in given]
        if dtype == torch.float32 != self.dtype:
            return [value and value.apply("float32") for value in values]
        return values

    def call(self, spelling: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Note one torch function or method."""
        with torch._C.DisableTorchFunction():  # looking at its operands is no part of the step
            return self._call(spelling, args, kwargs)

    def random(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Symbol:
        """Note one of torch's random functions."""
        x: Any = args[0] if args else None
        options = dict(kwargs)
        like, generator = type(x) is Symbol, options.pop("generator", None)
        dtype = options.pop("dtype", None) or (x.dtype if like else torch.get_default_dtype())
        here = self._is_here(options.pop("device", None) or (x.device if like else "cpu"))

        def draw(method: str, arguments: Sequence[Any] = (), shape: Any = self.shape) -> Symbol:
            plain = all(isinstance(number, numbers.Real) for number in arguments)
            if options or not (plain and here and dtype.is_floating_point) or shape != self.shape:
                raise Untraceable(_OTHER_DRAWS)
            self.draws.append(Draw(method, tuple(arguments), dtype, generator))
            return self.result(self.builder.node("draw", len(self.draws) - 1), dtype)

        if name in ("randn_like", "rand_like") and like:
            return draw("normal_" if name == "randn_like" else "uniform_")
        if name in ("randn", "rand"):
            size = options.pop("size", None) or (args if isinstance(x, int) else x)
            return draw("normal_" if name == "randn" else "uniform_", (), tuple(size))
        if name == "normal":
            given = dict(zip(("mean", "std", "size"), args))
            mean, std, size = (options.pop(k, given.get(k, ())) for k in ("mean", "std", "size"))
            return draw("normal_", (mean, std), tuple(size))
        if name in ("normal_", "uniform_", "bernoulli_", "exponential_") and like:
            return self._assigned(x, draw(name, args[1:]))
        if name == "bernoulli" and like and len(args) == 1:
            return (draw("uniform_") < x).to(dtype)
        if name == "dropout" and len(args) == 1 and not options.pop("inplace", False):
            share = options.pop("p")
            if not options.pop("training") or share == 0:
                return x
            if like and 0 < share < 1:
                return x * (draw("bernoulli_", (1 - share,)) / (1 - share))
        raise Untraceable(_OTHER_DRAWS)

    def _call(self, spelling: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name, in_place = _parsed(spelling)
        if kwargs.get("inplace"):
            in_place = True
        kwargs = {key: value for key, value in kwargs.items() if key != "inplace"}
        bitwise = name in formulas.LOGIC and spelling.startswith("__")
        if bitwise and self._promoted(args) != torch.bool:
            raise Untraceable("it works on the bits of whole numbers")
        result = self._compute(name, args, kwargs)
        return self._assigned(args[0], result) if in_place else result

    def _assigned(self, target: Any, result: Symbol) -> Symbol:
        if type(target) is not Symbol or target.shared or target.dtype != result.dtype:
            raise Untraceable("it changes a setting, or a value that is shared, in place")
        target.value = result.value
        return target

    def _compute(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if name == "rdiv" and isinstance(args[1], Tensor):  # Python asks a subclass first
            name, args = "div", args[::-1]
        formula = formulas.ARITHMETIC.get(name) or formulas.REAL.get(name)
        formula = formula or formulas.COMPARISONS.get(name)
        if formula is not None:
            return self._arithmetic(name, formula, args, kwargs)
        if name in formulas.LOGIC and not kwargs:
            return self.symbol(formulas.LOGIC[name](*map(self.mask, args)), torch.bool)
        if name in _CASTS and len(args) == 1:
            return self._cast(args[0], _CASTS[name])
        if name in _FILLS:
            return self._full_like(args[0], _FILLS[name], **kwargs)
        special = getattr(self, f"_{name}", None) if name in _SPECIAL else None
        if special is not None:
            return special(*args, **kwargs)
        if name in _READS:
            raise Untraceable("it branches on a value, or reads one; use torch.where")
        raise Untraceable(f"{name} is not among the element-wise operations that compile")

    def _arithmetic(
        self, name: str, formula: Callable[..., Value], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Symbol:
        if name == "add" and self.feedback and not kwargs:
            indices = {x.value.index for x in args if type(x) is Symbol}
            if indices == {self.builder.node(kind, 0).index for kind in ("x", "feedback")}:
                return self.result(self.builder.node("drive", 0), self.dtype)
        if name in ("maximum", "minimum") and not (len(args) == 2 and isinstance(args[1], Tensor)):
            raise Untraceable("it takes a maximum or minimum across neurons")
        if kwargs and not (name.startswith("clamp") and set(kwargs) <= {"min", "max"}):
            raise Untraceable(f"{name} compiles only without {', '.join(kwargs)}=")
        given = [*args, *kwargs.values()]
        dtype = self._promoted(given)
        if name in formulas.REAL and not dtype.is_floating_point:
            dtype = torch.get_default_dtype()
        if name == "pow" and isinstance(args[1], (int, float)):
            simple = formulas.simple_power(self.operand(args[0]), args[1])
            if simple is not None:
                return self.result(simple, dtype)
        if name in ("pow", "rpow") and not dtype.is_floating_point:
            raise Untraceable("it raises whole numbers to a power")
        values = self._operands(given, dtype)
        value = formula(*values[: len(args)], **dict(zip(kwargs, values[len(args) :])))
        if name in formulas.COMPARISONS:
            return self.symbol(value, torch.bool)
        return self.result(value, dtype)

    def _cast(self, x: Symbol, dtype: torch.dtype) -> Symbol:
        if dtype == x.dtype:
            return x
        value = self.operand(x)
        if x.dtype.is_floating_point and dtype in (torch.int32, torch.int64):
            value = formulas.truncated(value).with_slopes()
        return self.result(value, dtype)

    def _to(self, x: Symbol, *targets: Any, **options: Any) -> Tensor:
        dtype = x.dtype
        for target in (*targets, *options.values()):
            if isinstance(target, (torch.dtype, Tensor)):
                dtype = target.dtype if isinstance(target, Tensor) else target
            elif not (isinstance(target, (str, torch.device)) and self._is_here(target)):
                raise Untraceable("it moves or copies a tensor")
        return self._cast(x, dtype)

    _type = _type_as = _to

    def _is_here(self, device: str | torch.device) -> bool:
        return torch.device(device).type == self.device.type

    def _where(self, condition: Any, input: Any, other: Any) -> Symbol:
        dtype = self._promoted([input, other])
        return self.result(
            self.mask(condition).apply("where", *self._pair(input, other, dtype)), dtype
        )

    def _pair(self, a: Any, b: Any, dtype: torch.dtype) -> list[Any]:
        # 0.0 and 1.0 count as constants here, so that where(v > 0, 1.0, 0.0) is known to be spikes.
        return self._operands(
            [int(x) if type(x) is float and x in (0, 1) else x for x in (a, b)], dtype
        )

    def _masked_fill(self, x: Tensor, mask: Any, value: Any) -> Symbol:
        if isinstance(value, Tensor) and value.dim():
            raise Untraceable("it assigns several values through an index; use torch.where")
        if not (isinstance(mask, Tensor) and mask.dtype == torch.bool):
            raise Untraceable("it picks neurons by their index")
        return self._cast(self._where(mask, value, x), x.dtype)

    def _setitem(self, x: Tensor, mask: Any, value: Any) -> Symbol:
        if type(mask) is not Symbol:
            raise Untraceable("it picks neurons by their index")
        return self._masked_fill(x, mask, value)

    def _full_like(
        self, x: Symbol, fill_value: float, dtype: torch.dtype | None = None, device: Any = None
    ) -> Symbol:
        dtype = dtype or x.dtype
        fill = fill_value if dtype.is_floating_point or dtype == torch.bool else int(fill_value)
        return self.result(self.operand(fill).with_slopes(), dtype)

    def _detach(self, x: Symbol) -> Symbol:
        x.shared = True
        value = x.value if x.dtype == torch.bool else x.value.with_slopes()
        return self.symbol(value, x.dtype, shared=True)

    _data = _detach

    def _clone(self, x: Symbol) -> Symbol:
        return self.result(self.operand(x), x.dtype)

    def _expand_as(self, x: Tensor, like: Symbol) -> Symbol:
        return self.symbol(self.result(self.operand(x), x.dtype).value, x.dtype, shared=True)

    def _contiguous(self, x: Symbol) -> Symbol:
        return x

    def _ndim(self, x: Symbol) -> int:
        return len(self.shape)

    def _linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Symbol:
        field = self.inputs.get(x.value.index) if type(x) is Symbol else None
        if field is None or self.feedback or Symbol in (type(weight), type(bias)):
            raise Untraceable(MIXES)
        self.feedback = field, weight, bias
        return self.result(self.builder.node("feedback", 0), self.dtype)


MIXES = "it mixes neurons, which compiles only as x + nn.Linear(the last output); see Recurrent"
_OTHER_DRAWS = "it draws random numbers, and not one for each neuron as torch.randn_like(x) does"
# These each have a method of Recorder.
_SPECIAL = {"to", "type", "type_as", "where", "masked_fill", "setitem", "full_like", "linear"}
_SPECIAL |= {"detach", "data", "clone", "contiguous", "expand_as", "ndim"}


def _truth(value: Value) -> Value:
    return value.equals(0).apply("not")


def _frames_in(module: Any) -> list[Any]:
    frames, frame = [], inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "_recorded":
        frames += [frame] if frame.f_globals is vars(module) else []
        frame = frame.f_back
    return frames
