"""Print a graph as a Triton kernel, in which each program takes a block of neurons through time.

Only numbers come from the user. A pointer that is None stands for an array that is absent or not
wanted, and Triton compiles its code away.
"""

from __future__ import annotations

import re
from typing import Iterable, Iterator

from snnkit.backends import tracer
from snnkit.backends.graph import OPERATORS, Graph, Program, lines

_FUNCTIONS = ("abs", "floor", "exp", "log", "sin", "cos", "sigmoid")
_TRITON = {
    **{name: f"{{}} {symbol} {{}}" for name, symbol in OPERATORS.items()},
    **{name: f"tl.{name}({{}})" for name in _FUNCTIONS},
    **{name: f"{name}_{{}}" for name in ("before", "after", "setting", "number", "grad_output")},
    "x": "x",
    "literal": "tl.full(x.shape, {!r}, x.dtype)",
    "neg": "-{}",
    "not": "~{}",
    "tanh": "tanh({})",
    # In float32, the usual forms of these two are only approximate.
    "div": "tl.div_rn({0}, {1}) if x.dtype == tl.float32 else {0} / {1}",
    "sqrt": "tl.sqrt_rn({0}) if x.dtype == tl.float32 else tl.sqrt({0})",
    "where": "tl.where({}, {}, {})",
    "float32": "{}.to(tl.float32).to(x.dtype)",
    "slope": "surrogate_slope(zero + {}, {}, {}, {})",
}

# A line with a {name} is repeated for each value that `module` gives to that name.
_KERNEL = """import triton
import triton.language as tl

@triton.jit
def read(array, at, inside, zero):
    return zero if array is None else tl.load(array + at, mask=inside, other=0)

@triton.jit
def write(array, at, inside, value):
    if array is not None:
        tl.store(array + at, value, mask=inside)

@triton.jit
def tanh(a):
    e = tl.exp(-2 * tl.abs(a))
    size = (1 - e) / (1 + e)
    return tl.where(tl.abs(a) < 1e-4, a - a * a * a / 3, tl.where(a < 0, -size, size))

@triton.jit
def surrogate_slope(x, kind, setting_0, setting_1):
    slope = x
    {surrogates}
    return slope

@triton.jit(do_not_specialize={changing})
def kernel(
    neurons, steps, X,
    Initial_{field},
    Setting_{setting},
    count_{setting}, inner_{setting},
    bits_{number},
    Field_{field},
    Past_{kept}=None,
    Given_{field}=None, stride_{field}=0,
    OfX=None,
    OfInitial_{field}=None,
    OfSetting_{setting}=None,
    HELD: tl.constexpr = False, BACKWARD: tl.constexpr = False, BLOCK: tl.constexpr = 1,
):
    n = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside, zero = n < neurons, tl.zeros([BLOCK], X.dtype.element_ty)
    index_{setting} = n // inner_{setting} % count_{setting}
    setting_{setting} = read(Setting_{setting}, index_{setting}, inside, zero)
    number_{number} = bits_{number}.to(tl.int64).to(tl.float64, bitcast=True).to(zero.dtype)
    before_{field} = read(Initial_{field}, n, inside, zero)
    at, x = n, read(X, n, inside, zero)
    for _t in range(steps):  # the backward pass repeats this, so that only the input is kept
        x = x if HELD else read(X, at, inside, zero)
        setting_{sequence} = read(Setting_{sequence}, at, inside, zero)
        write(Past_{kept}, at, inside, before_{kept})
        {forward}
        write(Field_{field}, at, inside, before_{field})
        at += neurons

    if BACKWARD:
        tl.debug_barrier()  # a value may be read by another thread of the block than wrote it
        total = zero
        carried_{field} = zero
        learned_{setting} = zero
        for _u in range(steps):
            at, t = at - neurons, (steps - 1 - _u).to(tl.int64)
            x = x if HELD else read(X, at, inside, zero)
            setting_{sequence} = read(Setting_{sequence}, at, inside, zero)
            after_{kept}, before_{kept} = before_{kept}, read(Past_{kept}, at, inside, zero)
            given_{field} = read(Given_{field}, n + t * stride_{field}, inside, zero)
            grad_output_{field} = carried_{field} + given_{field}
            {backward}
            if HELD:
                total += of_x
            else:
                write(OfX, at, inside, of_x)
        if HELD:
            write(OfX, n, inside, total)
        write(OfInitial_{field}, n, inside, carried_{field})
        write(OfSetting_{setting}, n, inside, learned_{setting})
"""


def _statements(program: Program, targets: list[str]) -> Iterator[str]:
    yield from lines(program, _TRITON, "{} = {}")
    for target, n in zip(targets, program.results):  # `where` makes a block of a single value
        yield f"{target} zero" if n is None else f"{target} tl.where(inside, v{n}, zero)"


def _surrogates() -> Iterator[str]:
    for code, curve in enumerate(tracer.surrogate_curves()):
        yield f"if kind == {code}:"
        yield from lines(curve, _TRITON, "    {} = {}", f"v{{}}_{code}")
        yield f"    slope = v{curve.results[0]}_{code}"


def module(graph: Graph) -> str:
    """The source of a module with one `kernel`, for both passes."""
    fields, settings, numbers = range(graph.fields), range(graph.settings), range(graph.numbers)
    gradients = [f"carried_{k} =" for k in fields] + [f"learned_{k} +=" for k in settings]
    values: dict[str, Iterable[object]] = {
        "field": fields,
        "setting": settings,
        "number": numbers,
        "sequence": settings[graph.settings - graph.sequences :],
        "kept": sorted(graph.history(learns=True)),
        "changing": [["steps", *(f"bits_{k}" for k in numbers)]],
        "surrogates": _surrogates(),
        "forward": _statements(graph.forward, [f"before_{k} =" for k in fields]),
        "backward": _statements(graph.backward, ["of_x =", *gradients]),
    }

    def repeated(line: re.Match[str]) -> str:
        return "".join(line[0].format_map({line[1]: value}) for value in values[line[1]])

    return re.sub(r".*\{(\w+)\}.*\n", repeated, _KERNEL)
