"""The structures of `ops/cpu/abi.h` as ctypes classes of the same names, read from that file."""

from __future__ import annotations

import re
from ctypes import Structure, c_char_p, c_double, c_int64, c_void_p
from typing import Any

from snnkit import _files

_SOURCES = _files.shipped("ops") / "cpu"
# The kernels, in the order of their numbers.
OPERATIONS = re.findall(r"invoke\((\w+)<T>", (_SOURCES / "kernels.h").read_text("utf-8"))


def _structures(header: str) -> dict[str, Any]:
    known: dict[str, Any] = {"double": c_double, "StepFunction": c_void_p, "Address": c_void_p}
    for name, body in re.findall(r"struct (\w+) {(.*?)};", re.sub("//.*", "", header), re.DOTALL):
        fields = []
        for kind, names in re.findall(r"(?:const )?(\w+)([^;]+);", body):
            # A small array of one of these types is passed as bytes, and a tensor by its address.
            pointer = c_char_p if kind in known else c_void_p
            for field in names.split(","):
                own = pointer if "*" in field else known.get(kind, c_int64)
                fields.append((field.strip(" *\n"), own))
        known[name] = type(name, (Structure,), {"_fields_": fields})
    return known


globals().update(_structures((_SOURCES / "abi.h").read_text("utf-8")))


def __getattr__(name: str) -> Any:
    raise AttributeError(f"ops/cpu/abi.h has no structure {name}.")
