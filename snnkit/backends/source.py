"""Print a graph as C++, for the loops in `ops/cpu/step.h`. Only numbers come from the user."""

from __future__ import annotations

from snnkit.backends import tracer
from snnkit.backends.graph import OPERATORS, Graph, Program, lines

_FUNCTIONS = ("abs", "floor", "exp", "log", "sqrt", "tanh", "sigmoid", "sin", "cos", "float32")
CPP = {
    **{name: f"{{}} {symbol} {{}}" for name, symbol in OPERATORS.items()},
    **{name: f"math::{name}({{}})" for name in _FUNCTIONS},
    **{name: f"{name}[{{}}]" for name in ("before", "after", "setting", "number", "grad_output")},
    "x": "x",
    "literal": "math::constant<V>({!r})",
    "neg": "-{}",
    "not": "{} == 0",
    "where": "choose({}, {}, {})",
    "slope": "surrogate_slope({}, {}, {}, {})",
}


def body(program: Program, targets: list[str], indent: str) -> str:
    """A program as statements. Each result is given to one of `targets`, such as "return"."""
    statements = lines(program, CPP, "const auto {} = {};")
    for target, index in zip(targets, program.results):
        statements.append(f"{target} {'V{}' if index is None else f'v{index}'};")
    return "".join(f"{indent}{statement}\n" for statement in statements)


def _flags(flags: list[bool]) -> str:
    return ", ".join(str(int(flag)) for flag in flags)


def step(graph: Graph, name: str = "Step") -> str:
    """A struct with one step of the neuron and its gradient, on vectors of neurons."""
    fields, settings = range(graph.fields), range(graph.settings)
    gradients = [f"of_before[{k}] =" for k in fields] + [f"of_setting[{k}] =" for k in settings]
    of_before = graph.backward.results[1 : 1 + graph.fields]
    return f"""struct {name} {{
  static constexpr int FIELDS = {graph.fields}, OUTPUT = {graph.output};
  static constexpr int SETTINGS = {graph.settings}, NUMBERS = {graph.numbers};
  static constexpr int SEQUENCES = {graph.sequences};
  static constexpr bool CARRIED[] = {{{_flags([k in graph.carried for k in fields])}}};
  static constexpr bool GETS_GRADIENT[] = {{{_flags([g is not None for g in of_before])}}};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {{
{body(graph.forward, [f"after[{k}] =" for k in fields], "    ")}  }}

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {{
{body(graph.backward, ["of_x =", *gradients], "    ")}  }}
}};
"""


def surrogates() -> str:
    """The derivatives of the built-in surrogates, as one function."""
    cases = [
        f"  if (SNN_LIKELY(math::first(kind) == {code})) {{\n"
        f"{body(curve, ['return'], '    ')}  }}\n"
        for code, curve in enumerate(tracer.surrogate_curves())
    ]
    # Only the first two are copied into every loop, since that takes long to compile.
    return f"""template <class V>
SNN_NOINLINE V other_slope(V x, V kind, V first, V second) {{
  const V setting[] = {{first, second}};
{"".join(cases[2:])}  return V{{}};
}}

template <class V>
SNN_INLINE V surrogate_slope(V x, V kind, V first, V second) {{
  const V setting[] = {{first, second}};
{"".join(cases[:2])}  return other_slope(x, kind, first, second);
}}
"""
