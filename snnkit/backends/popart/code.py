"""Print a traced step as numbers, for the `Steps` vertices in `ops/ipu/codelets.cpp`.

Each instruction is its number and three registers, and its result goes into the next free register.
The op takes them as attributes, so a new neuron needs no compiler.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

from snnkit.backends import tracer
from snnkit.backends.graph import INPUTS, Builder, Graph, Node, Program, Value, pruned

# In the order of ops/kinds.h.
INSTRUCTIONS = (
    *("add", "sub", "mul", "div", "and", "or", "gt", "ge", "eq", "where", "not", "neg", "abs"),
    *("floor", "exp", "log", "sqrt", "tanh", "sigmoid", "sin", "cos"),
)


class Code(NamedTuple):
    """The op's attributes for both passes, and its input `constants`."""

    attributes: dict[str, list[int]]
    constants: list[float]


def assemble(graph: Graph, numbers: Sequence[float]) -> Code:
    """The code of a step and of its gradient."""
    passes = {"forward": graph.forward, "backward": graph.backward}
    passes = {name: _spelled_out(program, numbers) for name, program in passes.items()}
    literals = [node for p in passes.values() for node in p.nodes if node[0] == "literal"]
    literals = list(dict.fromkeys([("literal", 0.0), *literals]))

    # The registers that are filled before the code runs, in the order of `Registers`.
    sizes = {"x": 1, "before": graph.fields, "setting": graph.settings, "after": graph.fields}
    sizes.update(arriving=graph.fields, number=len(numbers))
    filled: list[Node] = [(kind, k) for kind, size in sizes.items() for k in range(size)]
    filled += literals

    attributes = {}
    for name, program in passes.items():
        code: list[int] = []
        registers: dict[int | None, int] = {None: filled.index(("literal", 0.0))}
        for place, (operation, *rest) in enumerate(program.nodes):
            if operation in INPUTS:
                registers[place] = filled.index((operation, *rest))
            else:
                registers[place] = len(filled) + len(code) // 4
                code += [INSTRUCTIONS.index(operation), *(registers[n] for n in rest), 0, 0][:4]
        attributes[name] = code or [0, 0, 0, 0]  # an attribute cannot be empty
        attributes[f"{name}_results"] = [registers[place] for place in program.results]
    return Code(attributes, [*numbers, *(value for _, value in literals)])


def _spelled_out(program: Program, numbers: Sequence[float]) -> Program:
    """The program with each built-in surrogate's curve in it. All is float32 already."""
    builder = Builder()

    def copy(source: Program, given: dict[tuple[str, int], Value]) -> list[Value]:
        values: list[Value] = []
        for operation, *rest in source.nodes:
            if operation in INPUTS:
                value = given.get((operation, rest[0])) or builder.node(operation, *rest)
            elif operation == "slope":
                v, _, first, second = (values[n] for n in rest)
                curve = tracer.surrogate_curves()[int(numbers[source.nodes[rest[1]][1]])]
                inputs = {("x", 0): v, ("setting", 0): first, ("setting", 1): second}
                value = copy(curve, inputs)[curve.results[0] or 0]
            elif operation == "float32":
                value = values[rest[0]]
            else:
                value = builder.apply(operation, *(values[n] for n in rest))
            values.append(value)
        return values

    values = copy(program, {})
    results = [None if place is None else values[place].place for place in program.results]
    return pruned(list(builder.places), results)
