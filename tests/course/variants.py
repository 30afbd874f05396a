"""Other answers, made from the source of a lesson's solution: mutants, and right rewrites."""

import ast
import re

_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//"}
_SYMBOLS.update({ast.Pow: "**", ast.Gt: ">", ast.GtE: ">=", ast.Lt: "<", ast.LtE: "<="})
_OTHER_SYMBOLS = {"+": "- *", "-": "+", "*": "/ +", "/": "* //", "//": "/", "**": "*"}
_OTHER_SYMBOLS.update({">": ">= <", ">=": "> <=", "<": "<= >", "<=": "< >="})


def parameters(code):
    """The parameters of the function that `code` defines, and none for a value."""
    functions = [node for node in ast.parse(code).body if isinstance(node, ast.FunctionDef)]
    return [argument.arg for node in functions for argument in node.args.args]


def mutants(code):
    """`code` with one change each.

    A change may wrap an expression in `frozen(...)`, which stands for the first value that it is
    given. That makes a constant of an argument, or a fixed size of a shape.
    """
    lines = code.encode().splitlines(keepends=True)  # the parser counts columns in bytes
    found = {}
    for node in ast.walk(ast.parse(code)):
        for change in _changes(node, code):
            before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
            after = lines[node.end_lineno - 1][node.end_col_offset :]
            found[b"".join([before, change.encode(), after, *lines[node.end_lineno :]])] = None
    return [mutant.decode() for mutant in found if mutant.decode() != code]


def _changes(node, code):
    def text(part):
        return f"({ast.get_source_segment(code, part)})"

    names = parameters(code)
    if isinstance(node, (ast.BinOp, ast.Compare)):
        is_comparison = isinstance(node, ast.Compare)
        left, right = text(node.left), text(node.comparators[0] if is_comparison else node.right)
        symbol = _SYMBOLS.get(type(node.ops[0] if is_comparison else node.op))
        yield from (left, right)  # a dropped term
        if symbol:
            yield f"({right} {symbol} {left})"
            yield from (f"({left} {other} {right})" for other in _OTHER_SYMBOLS[symbol].split())
    elif isinstance(node, ast.UnaryOp):
        yield text(node.operand)
    elif isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        yield from (f"({value})" for value in (node.value + 1, node.value - 1, node.value / 2))
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from ('"a"', '""')
    elif isinstance(node, ast.Name) and node.id in names and isinstance(node.ctx, ast.Load):
        yield from ("(0)", "(1)", *names, f"abs({node.id})")
    elif isinstance(node, ast.Call):
        yield from map(text, (a for a in node.args[:1] if not isinstance(a, ast.Starred)))
        if isinstance(node.func, ast.Attribute):
            yield text(node.func.value)  # a dropped method, such as .abs()
    elif isinstance(node, ast.Starred):  # a fixed number of axes
        yield from (f"*{text(node.value)}[{axes}]" for axes in (":1", ":2", "-2:", "-3:"))
    elif isinstance(node, (ast.Tuple, ast.List)) and isinstance(node.ctx, ast.Load):
        parts = [ast.get_source_segment(code, part) for part in node.elts]
        for n in range(len(parts) - 1):
            swapped = ", ".join([*parts[:n], parts[n + 1], parts[n], *parts[n + 2 :]])
            yield f"[{swapped}]" if isinstance(node, ast.List) else swapped
    elif isinstance(node, (ast.Assign, ast.AugAssign, ast.Expr)) and node.col_offset:
        yield "pass"

    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    is_value = isinstance(node, (ast.Name, ast.Subscript, ast.Call, ast.BinOp))
    is_shape = isinstance(node, ast.Attribute) and node.attr == "shape"
    if is_read and (is_value or is_shape) and set(re.findall(r"\w+", text(node))) & set(names):
        yield f"frozen{text(node)}"


_CONVERSIONS = {
    "NumPy": "numpy.asarray(it, dtype=float)[()]",
    "plain numbers": "numpy.asarray(it, dtype=float).tolist()",
    "tensors": "torch.as_tensor(it).float()",
}
_CONVERTED = """{code}

import numpy

def converted(it):
    if isinstance(it, (tuple, list)):
        return type(it)(map(converted, it))
    return {conversion} if isinstance(it, (int, float, torch.Tensor)) else it

"""


def rewrites(name, code):
    """The same answer in other right ways, by label: other names, and other types of result."""
    names, found = parameters(code), {}

    def renamed(old_names):
        words = "|".join(old_names)
        return re.sub(rf"(?<![\w.])({words})\b(?!=)", lambda m: f"a{names.index(m[1])}", code)

    if names:
        found["all arguments renamed"] = renamed(names)
        found.update({f"{old} renamed": renamed([old]) for old in names})
    listed, plain = ", ".join(names), f"plain_{name}"
    answer = f"lambda {listed}: converted({plain}({listed}))" if names else f"converted({plain})"
    for label, conversion in _CONVERSIONS.items():
        header = _CONVERTED.format(code=code, conversion=conversion)
        found[label] = f"{header}{plain} = {name}\n{name} = {answer}"
    return found
