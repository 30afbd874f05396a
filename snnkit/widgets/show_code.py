"""The code that a widget shows, made safe to paste into the notebook where the widget stands."""

from __future__ import annotations

import re
import textwrap
import traceback
import uuid
import weakref
from typing import Dict, Mapping

_IMPORTS = {
    "json": "import json",
    "plt": "import matplotlib.pyplot as plt",
    "torch": "import torch",
    "sk": "import snnkit as sk",
    "analysis": "from snnkit import analysis",
    "tiled": "from snnkit.plot.animation import tiled",
}


class Objects(Dict[str, object]):
    """The user's objects that a widget was given, by argument, and how its code can name them."""

    def __init__(self, given: Mapping[str, object]) -> None:
        super().__init__({name: it for name, it in given.items() if it is not None})
        self._key = uuid.uuid4().hex[:6]
        _by_key[self._key] = self
        # The variables of the notebook or script that is making the widget.
        callers = (frame.f_globals for frame, _ in traceback.walk_stack(None))
        outside = (it for it in callers if not it.get("__name__", "").startswith("snnkit."))
        self._variables = next(outside, {})

    def variables(self) -> dict[str, str]:
        """For each argument, the user's variable that holds its object now, if there is one."""
        found = {}
        for argument, it in self.items():
            names = [k for k, v in list(self._variables.items()) if v is it and k[0] != "_"]
            if names:
                found[argument] = argument if argument in names else names[0]
        return found

    def script(self, body: str) -> str:
        """`body` as a function of these objects, so that it sets no variable, and a call of it."""
        body = re.sub(r"\n{3,}", "\n\n", body.strip("\n"))
        if re.search(r"\bdata\b", body) and "data" not in self:
            body = f"data = sk.datasets.load('digits')\n{body}"
        imports = [line for name, line in _IMPORTS.items() if re.search(rf"\b{name}[.(]", body)]
        function = textwrap.indent("\n".join([*imports, "", body]), "    ")

        named = self.variables()
        unnamed = f"snnkit.widgets.objects_of({self._key!r})"
        arguments = ", ".join(f"{k}={named.get(k, f'{unnamed}[{k!r}]')}" for k in self)
        start = "" if len(named) == len(self) else "import snnkit.widgets\n\n\n"
        return f"{start}def show_view({', '.join(self)}):\n{function}\n\n\nshow_view({arguments})\n"


_by_key: weakref.WeakValueDictionary[str, Objects] = weakref.WeakValueDictionary()


def objects_of(key: str) -> dict[str, object]:
    """A widget's objects. Its code gets an object from here if no variable holds it.

    >>> widget = sk.widgets.MembraneStepper(sk.LIF(0.5))
    >>> print(widget.code().splitlines()[-1])
    show_view(neuron=snnkit.widgets.objects_of('...')['neuron'])
    """
    if key not in _by_key:
        raise LookupError(
            f"The widget that wrote this code ({key!r}) is gone, as after a restart. "
            "Pass your own objects in the code's last line, as in show_view(net=my_net)."
        )
    return _by_key[key]
