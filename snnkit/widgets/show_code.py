"""A view's source and a call of it, made safe to paste into the notebook of its widget."""

from __future__ import annotations
import __future__

import ast
import contextlib
import dis
import functools
import inspect
import itertools
import linecache
import sys
import traceback
import uuid
import weakref
import zlib
from types import CodeType
from typing import Any, Callable, Iterator, Mapping

import torch
from torch import Tensor, nn

from snnkit.functional.sequences import time_first
from snnkit.widgets.run import Run

_POSTPONED = __future__.annotations.compiler_flag  # of code whose annotations are never evaluated
_POSTPONING = "from __future__ import annotations as show_view  # which sets no other name"
_PUBLIC = ("snnkit", "snnkit.analysis", "snnkit.plot.panels")
_scripts: weakref.WeakValueDictionary[str, Script] = weakref.WeakValueDictionary()


class Script:
    """Writes one widget's code. `objects` has what that code cannot spell, and must be given."""

    def __init__(self, fixed: Mapping[str, Any]) -> None:
        self.objects: dict[str, Any] = {}
        self._key = uuid.uuid4().hex[:6]
        _scripts[self._key] = self
        # The variables of the notebook or script that is making the widget.
        callers = (frame.f_globals for frame, _ in traceback.walk_stack(None))
        outside = (it for it in callers if not it.get("__name__", "").startswith("snnkit."))
        self._variables = next(outside, {})
        functions = {k: it for k, it in fixed.items() if inspect.isfunction(it)}
        self._functions = {k: self.variable(it, it.__name__) for k, it in functions.items()}
        networks = nn.ModuleList(it for it in fixed.values() if isinstance(it, nn.Module))
        self._classes = {type(it) for it in networks.modules() if self.variable(type(it))}

    def functions(self) -> dict[str, Any]:
        """The functions that the widget was given, as the user's variables have them now."""
        found = {k: self._variables.get(str(name)) for k, name in self._functions.items()}
        return {k: it for k, it in found.items() if inspect.isfunction(it)}

    def outdated(self) -> dict[type, str]:
        """A note on each class of the widget's objects that has been defined again."""
        return {
            kind: f"This is an earlier definition of {kind.__name__}. Make the object and the "
            "widget again, by running their cells, to see the new one."
            for kind in self._classes
            if self._variables.get(kind.__name__, kind) is not kind
        }

    def variable(self, value: object, name: str = "") -> str | None:
        """The user's variable that holds `value` now, or else an unchanged copy of that network."""
        variables = {k: it for k, it in list(self._variables.items()) if not k.startswith("_")}
        names = [k for k, it in variables.items() if it is value]
        if isinstance(value, nn.Module) and not names:
            alike = {k: it for k, it in variables.items() if type(it) is type(value)}
            names = [k for k, it in alike.items() if fingerprint(it) == fingerprint(value)]
        return name if name in names else next(iter(names), None)

    def write(self, view: Callable[..., Any], run: Run | None, arguments: Mapping[str, Any]) -> str:
        """One function, so that it sets no other variable, and a call of it."""
        self.objects, self._scope, source = {}, reached(view), _definition(view)[0]
        if run and run.has_steps:
            self._scope["islice"] = itertools.islice
        parts = self._definitions(view)
        name = view.__name__.replace("<lambda>", "view") if source else self._spelled("view", view)
        frame = self._call(name, run.arguments if run else arguments)
        if run and run.has_steps:
            frame = f"next(islice({frame}, {run.steps}, None))"
        if run and callable(run.frame):
            parts.append(f"_draw = {frame}")
            frame = self._call("_draw", run.others(arguments))
        body = _shifted("\n\n".join([*filter(None, parts), f"return View({frame})"]), 4)

        unnamed = f"snnkit.widgets.objects_of({self._key!r})"
        names = {k: self.variable(it, k) or f"{unnamed}[{k!r}]" for k, it in self.objects.items()}
        given = ", ".join(f"{k}={expression}" for k, expression in names.items())
        parts = [f"def show_view({', '.join(names)}):\n{body}", f"show_view({given})\n"]
        if unnamed in given:
            parts.insert(0, "import snnkit")
        if source and inspect.unwrap(view).__code__.co_flags & _POSTPONED:
            parts.insert(0, _POSTPONING)
        return "\n\n\n".join(parts)

    def _definitions(self, view: Callable[..., Any]) -> list[str]:
        """The imports, the constants, the view and the functions that it calls."""
        modules, imports, constants = [], {"snnkit.plot.panels": {"View"}}, []
        functions = [_definition(view)[0]]
        for name, value in self._scope.items():
            if _is_helper(name, value, view):
                functions += [] if value is view else [_definition(value)[0]]
            elif home := _home(name, value):
                imports.setdefault(home, set()).add(name)
            elif inspect.ismodule(value):
                renamed = "" if value.__name__ == name else f" as {name}"
                modules.append(f"import {value.__name__}{renamed}")
            elif self._spelled(name, value) != name:
                constants.append(f"{name} = {value!r}")
        named = [f"from {k} import {', '.join(sorted(imports[k]))}" for k in sorted(imports)]
        return ["\n".join(sorted(modules) + named), "\n".join(constants), *functions]

    def _spelled(self, name: str, value: Any) -> str:
        """`value` as a literal, or else the name under which it is passed in."""
        if value is None or type(value) in (bool, int, float, str, tuple, list, dict):
            with contextlib.suppress(ValueError, SyntaxError):
                if len(repr(value)) < 1000 and ast.literal_eval(repr(value)) == value:
                    return repr(value)
        while self._scope.get(name, value) is not value:
            name += "_"
        self.objects[name] = value
        return name

    def _call(self, function: str, arguments: Mapping[str, Any]) -> str:
        listed = [f"{name}={self._spelled(name, value)}" for name, value in arguments.items()]
        if len(", ".join(listed)) > 60:
            return "\n    ".join([f"{function}(", *(f"{it}," for it in listed)]) + "\n)"
        return f"{function}({', '.join(listed)})"


def objects_of(key: str) -> dict[str, object]:
    """A widget's objects. Its code gets an object from here if no variable holds it.

    >>> widget = sk.widgets.MembraneStepper(sk.LIF(0.5))
    >>> print(widget.code().splitlines()[-1])
    show_view(neuron=snnkit.widgets.objects_of('...')['neuron'])
    """
    if key not in _scripts:
        raise LookupError(
            f"The widget that wrote this code ({key!r}) is gone, as after a restart. "
            "Pass your own objects in the code's last line, as in show_view(net=my_net)."
        )
    return _scripts[key].objects


def fingerprint(it: object) -> object:
    """Something that differs once a tensor, or a network's layers, weights or settings, change."""
    if isinstance(it, nn.Module):
        held = [value for module in it.modules() for value in vars(module).values()]
        held = [value for value in held if isinstance(value, (int, float, str, Tensor))]
        return [*map(fingerprint, [repr(it), *it.parameters(), *it.buffers(), *held])]
    if isinstance(it, Tensor) and not nn.parameter.is_lazy(it):
        values = time_first(it)[0].detach().cpu().to_dense().flatten().contiguous()
        return zlib.crc32(values.view(torch.uint8).numpy().data)
    return repr(it) if isinstance(it, (int, float, str)) else id(it)


def reached(view: Callable[..., Any]) -> dict[str, Any]:
    """What `view` reads from outside itself, by name, directly or through its helpers."""
    found: dict[str, Any] = {}
    functions = [view] if _definition(view)[0] else []
    for function in functions:  # which grows
        inner = inspect.unwrap(function)
        cells = zip(inner.__code__.co_freevars, inner.__closure__ or ())
        enclosed = {name: it.cell_contents for name, it in cells if "empty" not in repr(it)}
        for name in _definition(function)[1]:
            scope = enclosed if name in enclosed else inner.__globals__
            if name in scope and name not in found:
                found[name] = scope[name]
                functions += [scope[name]] if _is_helper(name, scope[name], view) else []
    return found


def _is_helper(name: str, value: Any, view: Callable[..., Any]) -> bool:
    """Whether `value` is a function that was defined as `name` in the view's file or notebook."""
    if not _definition(value)[0] or value.__name__ != name:
        return False
    return inspect.unwrap(value).__globals__ is inspect.unwrap(view).__globals__


def _home(name: str, value: Any) -> str | None:
    """The most public module from which `value` can be imported as `name`."""
    own = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    parents = itertools.accumulate(str(own).split("."), "{}.{}".format)
    for home in (*_PUBLIC, *parents):
        names = vars(sys.modules[home]) if home in sys.modules and home != "__main__" else {}
        if name in names and names[name] is value and home != name:
            return home
    return None


def _definition(function: Any) -> tuple[str, list[str]]:
    """The statement that defines `function`, or "" if that is unknown, and the names it reads."""
    inner = inspect.unwrap(function) if inspect.isroutine(function) else None
    if not inspect.isfunction(inner) or inspect.ismethod(function):
        return "", []
    return _read(inner.__code__, inner.__code__.co_filename)


@functools.lru_cache(maxsize=512)
def _read(code: CodeType, file: str) -> tuple[str, list[str]]:
    linecache.checkcache(file)
    lines, found, nodes = linecache.getlines(file), [], []
    with contextlib.suppress(SyntaxError):  # the file may not be all Python
        nodes = list(ast.walk(ast.parse("".join(lines))))
    for node in nodes:
        if isinstance(node, ast.Lambda) and code.co_name == "<lambda>":
            if node.lineno == code.co_firstlineno:
                found.append(f"view = ({ast.get_source_segment(''.join(lines), node)})")
        elif isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            starts = [*(it.lineno for it in node.decorator_list), node.lineno]
            if code.co_firstlineno in starts:  # it is taken from below the decorator `explore`
                ours = [n for n, at in enumerate(starts[:-1], 1) if "explore" in lines[at - 1]]
                text = "".join(lines[starts[max(ours, default=0)] - 1 : node.end_lineno])
                found.append(_shifted(text.rstrip(), -node.col_offset))
    if len(found) != 1:
        return "", []
    source, flags = found[0].replace("nonlocal ", "global "), code.co_flags & _POSTPONED
    return found[0], list(dict.fromkeys(_outer_names(compile(source, file, "exec", flags, True))))


def _outer_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _outer_names(instruction.argval)


def _shifted(code: str, by: int) -> str:
    """`code` moved right or left, but for the inside of strings, which would change with it."""
    nodes = list(ast.walk(ast.parse(f"if True:\n{code}" if by < 0 else f"\n{code}")))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    lines = code.split("\n")
    inside: set[int] = set()
    for node in nodes:
        if isinstance(node, (ast.Constant, ast.JoinedStr)) and node not in docstrings:
            rows = range(node.lineno - 1, (node.end_lineno or 0) - 1)
            if rows and any(quotes in lines[rows[0] - 1] for quotes in ('"""', "'''")):
                inside.update(rows)
    for n, line in enumerate(lines):
        if line and n not in inside:
            lines[n] = " " * by + line[min(max(-by, 0), len(line) - len(line.lstrip())) :]
    return "\n".join(lines)
