"""One step of a neuron as a graph of element-wise operations, and the graph of its gradient.

A node is a tuple: an input such as ("before", 0), or an operation and the indices of its operands,
such as ("mul", 2, 5). Comparisons and logic give masks, and everything else gives numbers.
"""

from __future__ import annotations

import functools
import hashlib
from typing import Any, Callable, NamedTuple, Sequence, Tuple, Union

Node = Tuple[Any, ...]
Operand = Union["Value", float]

# The step's input; a field of the state before and after the step; a tensor and a Python number
# that the step reads; a constant; and the gradient that arrives at a field after the step.
INPUTS = frozenset({"x", "before", "after", "setting", "number", "literal", "grad_output"})
# Only while tracing: a recurrent synapse's output, x plus that, and a random number.
INPUTS |= {"feedback", "drive", "draw"}
OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|"}
OPERATORS.update(gt=">", ge=">=", eq="==")  # C++ and Triton spell all these alike


class Builder:
    """Collects nodes. One that was added before is used again."""

    def __init__(self) -> None:
        self.indices: dict[Node, int] = {}

    def node(self, *node: Any) -> Value:
        return Value(self, self.indices.setdefault(node, len(self.indices)))

    def apply(self, operation: str, *operands: Operand) -> Value:
        values = [x if isinstance(x, Value) else self.node("literal", float(x)) for x in operands]
        return self.node(operation, *[value.index for value in values])


class Value:
    """A node with Python's operators, so that formulas can be written as usual."""

    __slots__ = ("builder", "index")

    def __init__(self, builder: Builder, index: int) -> None:
        self.builder, self.index = builder, index

    def apply(self, operation: str, *others: Operand) -> Value:
        return self.builder.apply(operation, self, *others)

    def where(self, chosen: Operand, otherwise: Operand) -> Value:
        return self.apply("where", chosen, otherwise)

    def with_slopes(self, *pairs: Value) -> Value:
        """This value, whose derivatives are given as (operand, slope, operand, slope, ...)."""
        return self.apply("given", *pairs)

    def __add__(self, other: Operand) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.apply("sub", other)

    def __rsub__(self, other: Operand) -> Value:
        return self.builder.apply("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.apply("div", other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.builder.apply("div", other, self)

    def __neg__(self) -> Value:
        return self.apply("neg")

    def __gt__(self, other: Operand) -> Value:
        return self.apply("gt", other)

    def __lt__(self, other: Operand) -> Value:
        return self.builder.apply("gt", other, self)

    def __ge__(self, other: Operand) -> Value:
        return self.apply("ge", other)

    def __le__(self, other: Operand) -> Value:
        return self.builder.apply("ge", other, self)

    def equals(self, other: Operand) -> Value:
        return self.apply("eq", other)


def sign(a: Value) -> Value:
    return (a > 0).where(1, (a < 0).where(-1, 0))


def _scaled(g: Value, slope: Value) -> Value:
    """g * slope, for a slope that may be infinite where no gradient arrives."""
    return g.equals(0).where(0, g * slope)


# From the gradient g of a result y, and the operands, to the gradient of each operand.
_CHAIN_RULE: dict[str, Callable[..., Sequence[Value | None]]] = {
    "add": lambda g, y, a, b: (g, g),
    "sub": lambda g, y, a, b: (g, -g),
    "mul": lambda g, y, a, b: (g * b, g * a),
    "div": lambda g, y, a, b: (g / b, _scaled(g, -(y / b))),
    "neg": lambda g, y, a: (-g,),
    "abs": lambda g, y, a: (g * sign(a),),
    "floor": lambda g, y, a: (None,),
    "exp": lambda g, y, a: (_scaled(g, y),),
    "log": lambda g, y, a: (_scaled(g, 1 / a),),
    "sqrt": lambda g, y, a: (_scaled(g, 0.5 / y),),
    "tanh": lambda g, y, a: (g * (1 - y * y),),
    "sigmoid": lambda g, y, a: (g * (1 - y) * y,),
    "sin": lambda g, y, a: (g * a.apply("cos"),),
    "cos": lambda g, y, a: (g * -a.apply("sin"),),
    "float32": lambda g, y, a: (g.apply("float32"),),
    "where": lambda g, y, mask, a, b: (None, mask.where(g, 0), mask.where(0, g)),
    "given": lambda g, y, value, *pairs: (None, *(x for s in pairs[1::2] for x in (g * s, None))),
}


class Program(NamedTuple):
    """Nodes in the order of computing them, and the indices of the results. None is zero."""

    nodes: tuple[Node, ...]
    results: tuple[int | None, ...]

    def reads(self, kind: str) -> set[int]:
        """The numbers of the inputs of one kind."""
        return {node[1] for node in self.nodes if node[0] == kind}


def pruned(nodes: Sequence[Node], results: Sequence[int | None], gradients: bool = True) -> Program:
    """Only what the results need. Without `gradients`, given slopes are dropped too."""

    def operands(node: Node) -> Node:
        return () if node[0] in INPUTS else node[1 : None if gradients or node[0] != "given" else 2]

    needed = set(results)
    for index in reversed(range(len(nodes))):
        if index in needed:
            needed.update(operands(nodes[index]))
    builder = Builder()
    moved: dict[int | None, int] = {}
    for index, node in enumerate(nodes):
        if index not in needed:
            continue
        if node[0] == "given" and not gradients:
            moved[index] = moved[node[1]]
        else:
            rest = node[1:] if node[0] in INPUTS else [moved[n] for n in node[1:]]
            moved[index] = builder.node(node[0], *rest).index
    return Program(tuple(builder.indices), tuple(map(moved.get, results)))


class Graph:
    """A step: `program` gives each field of the new state, of which number `output` is passed on.

    Settings and Python numbers are inputs, so one graph serves for any values of them. The last
    `sequences` settings have another value at each step, as noise does.
    """

    def __init__(
        self, program: Program, output: int, settings: int, numbers: int, sequences: int = 0
    ) -> None:
        self.program, self.output, self.settings, self.numbers = program, output, settings, numbers
        self.fields, self.sequences = len(program.results), sequences
        self.arguments = program, output, settings, numbers, sequences
        self.digest = hashlib.sha256(repr(self.arguments).encode()).hexdigest()
        self.forward = pruned(*program, gradients=False)
        self.carried = self.forward.reads("before")  # the fields that the next step reads
        self.fires = self._is_binary()
        self.backward = self._gradients()
        self.backward_reads_input = bool(self.backward.reads("x"))
        # The fields whose gradient leads anywhere. Spikes made with no surrogate have none.
        self.differentiable = self.backward.reads("grad_output")

    def _gradients(self) -> Program:
        """The gradients of the input, of each field before the step, and of each setting."""
        builder, nodes = Builder(), self.program.nodes
        values: list[Value] = []
        for index, (operation, *rest) in enumerate(nodes):
            if operation in INPUTS:
                values.append(builder.node(operation, *rest))
            elif index in self.program.results:  # known from the forward pass
                values.append(builder.node("after", self.program.results.index(index)))
            else:
                values.append(builder.apply(operation, *(values[n] for n in rest)))

        gradients: dict[int | None, Value] = {}

        def add(index: int | None, g: Value | None) -> None:
            if g is not None:
                gradients[index] = gradients[index] + g if index in gradients else g

        for field, result in enumerate(self.program.results):
            add(result, builder.node("grad_output", field))
        for index, (operation, *rest) in reversed(list(enumerate(nodes))):
            if index in gradients and operation in _CHAIN_RULE:
                operands = (values[n] for n in rest)
                found = _CHAIN_RULE[operation](gradients[index], values[index], *operands)
                for operand, g in zip(rest, found):
                    add(operand, g)

        of_input = {nodes[n]: g.index for n, g in gradients.items() if n is not None}
        wanted = [("x", 0), *(("before", k) for k in range(self.fields))]
        wanted += [("setting", k) for k in range(self.settings)]
        return pruned(list(builder.indices), list(map(of_input.get, wanted)), gradients=False)

    @functools.lru_cache(maxsize=1024)  # noqa: B019 (graphs are few, and cached themselves)
    def history(self, learns: bool) -> set[int]:
        """The fields that the backward pass reads, with or without the settings' gradients."""
        nodes, results = self.backward
        needed = pruned(nodes, results if learns else results[: 1 + self.fields])
        return needed.reads("before") | needed.reads("after")

    def _is_binary(self) -> bool:
        """Whether the output can only be 0 or 1."""
        nodes = self.forward.nodes
        binary: set[int | None] = set()
        for index, (operation, *rest) in enumerate(nodes):
            if (
                (operation == "literal" and rest[0] in (0, 1))
                or (operation in ("mul", "float32") and binary.issuperset(rest))
                or (operation == "where" and binary.issuperset(rest[1:]))
                or (operation == "sub" and nodes[rest[0]] == ("literal", 1) and rest[1] in binary)
            ):
                binary.add(index)
        return self.forward.results[self.output] in binary


def lines(program: Program, table: dict[str, str], statement: str, name: str = "v{}") -> list[str]:
    """A program as source: `table` spells each operation, and `statement` assigns it to a name."""
    found = []
    for index, (operation, *rest) in enumerate(program.nodes):
        operands = rest if operation in INPUTS else map(name.format, rest)
        found.append(statement.format(name.format(index), table[operation].format(*operands)))
    return found
