"""Compile the stand-in SDK in `sdk/`, and drive custom ops through it as PopART would."""

import ast
import ctypes
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import torch

SDK = Path(__file__).parent / "sdk"
HEADERS = {
    "popart.h": "popart/attributes popart/error popart/op popart/opmanager popart/opserialiser "
    "popart/shapeinference popart/popx/opx popart/popx/opxmanager",
    "poplar.h": "poplar/Graph poplar/Program popops/Cast popops/ElementWise popops/Reduce "
    "poputil/VertexTemplates",
    "vertex.h": "poplar/HalfFloat poplar/Vertex",
}
TILES, TILE_BYTES = 1472, 624 * 1024
TYPES = {torch.float16: 1, torch.float32: 2}
IN, OUT, GRAD_OUT = range(3)


class PopartError(Exception):
    pass


class StandIn:
    """The stand-in, laid out in `folder` like an SDK. `environment` is its enable script."""

    def __init__(self, folder):
        for header, names in HEADERS.items():
            for name in names.split():
                path = folder / "include" / f"{name}.hpp"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f'#include "{SDK / header}"\n')
        library = folder / "libpopart.so"
        flags = "-std=c++14 -O1 -ffp-contract=off -fPIC -shared -DONNX_NAMESPACE=onnx"
        sources = [SDK / "poplar.cpp", SDK / "tiles.cpp", SDK / "popart.cpp"]
        compiler = os.environ.get("CXX", "g++")
        command = [compiler, *flags.split(), "-Wl,-soname,libpopart.so", *sources, "-o", library]
        subprocess.run([*command, "-ldl"], check=True)
        popc = folder / "popc"
        popc.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "{SDK / "popc.py"}" "$@"\n')
        popc.chmod(0o755)
        for name in ("poplar", "popops", "poputil"):
            (folder / f"lib{name}.so").symlink_to(library)
        self.environment = {
            "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
            "CPATH": str(folder / "include"),
            "LIBRARY_PATH": str(folder),
            "CXXFLAGS": "-O0 -Wall -Wextra -Werror",
            "LDFLAGS": "-Wl,--no-undefined",
        }
        self.c = ctypes.CDLL(str(library))
        self.c.sdk_node.restype = ctypes.c_void_p
        for name in ("gradient", "setup", "grow", "run"):
            getattr(self.c, f"sdk_{name}").restype = ctypes.c_char_p

    def ask(self, name, *arguments):
        reply = getattr(self.c, f"sdk_{name}")(*arguments).decode()
        if reply.startswith("!"):
            raise PopartError(reply[1:])
        return ast.literal_eval(reply)


def _array(kind, values):
    return (kind * len(values))(*values)


class Usage(NamedTuple):
    """What an op takes, in bytes: see `Usage` in sdk/poplar.h."""

    held: torch.Tensor
    passing: torch.Tensor
    exchanged: int


class Node:
    """One op in a graph. `programs` holds the graph's code, which equivalent ops share."""

    def __init__(self, sdk, programs, domain="", name="", version=1, attributes=()):
        self.sdk, self.programs = sdk, programs
        self.handle = ctypes.c_void_p(sdk.c.sdk_node(domain.encode(), name.encode(), version))
        for key, value in dict(attributes).items():
            whole, real, listed = (
                value if isinstance(value, kind) else kind() for kind in (int, float, list)
            )
            fields = ctypes.c_int64(whole), ctypes.c_float(real), len(listed)
            sdk.c.sdk_attribute(self.handle, key.encode(), *fields, _array(ctypes.c_int64, listed))
        self.gradient = None  # its gradient op, once that has run

    def __del__(self):
        self.sdk.c.sdk_free(self.handle)

    def connect(self, inputs, outputs):
        for index, x in inputs.items():
            shape = _array(ctypes.c_int64, x.shape)
            self.sdk.c.sdk_input(self.handle, index, TYPES[x.dtype], x.dim(), shape)
        wanted = _array(ctypes.c_int, outputs)
        infos, self.outline = self.sdk.ask("setup", self.handle, len(outputs), wanted)
        dtypes = {number: dtype for dtype, number in TYPES.items()}
        self.outputs = {i: (dtypes[kind], tuple(shape)) for i, (kind, shape) in infos.items()}
        if self.outline not in self.programs:
            self.program_size, held, passing, exchanged = self.sdk.ask("grow", self.handle)
            self.usage = Usage(torch.tensor(held), torch.tensor(passing), exchanged)
            self.programs[self.outline] = self
        self.usage = self.programs[self.outline].usage
        return self

    def run(self, inputs):
        given = [x.detach().float().contiguous() for _, x in sorted(inputs.items())]
        results = {i: torch.empty(shape) for i, (_, shape) in self.outputs.items()}
        pointers = [
            _array(ctypes.c_void_p, [x.data_ptr() for x in tensors])
            for tensors in (given, results.values())
        ]
        self.sdk.ask("run", self.programs[self.outline].handle, *pointers)
        return {i: x.to(self.outputs[i][0]) for i, x in results.items()}

    def gradients(self, inputs, outputs, gradients):
        """Wire up the gradient op by its own description, run it, and map its results back."""
        node = self.gradient = Node(self.sdk, self.programs)
        handles = node.handle, self.handle, self.programs[self.outline].handle
        sources, targets, optional = self.sdk.ask("gradient", *handles)
        tensors = {IN: inputs, OUT: outputs, GRAD_OUT: gradients}
        given = {}
        for slot, index, kind in sources:
            if index >= len(tensors[kind]):
                if kind != IN or index not in optional:
                    raise PopartError(f"the gradient op asks for {index}, which is not defined")
            elif tensors[kind][index] is not None:
                given[slot] = tensors[kind][index]
        targets = {slot: index for slot, index in targets if index < len(inputs)}
        results = node.connect(given, list(targets)).run(given)
        found = {index: results[slot] for slot, index in targets.items()}
        for index, gradient in found.items():
            if (gradient.shape, gradient.dtype) != (inputs[index].shape, inputs[index].dtype):
                raise PopartError(f"the gradient of input {index} is not like that input")
        return [found.get(index) for index in range(len(inputs))]


class CustomOp(torch.autograd.Function):
    """Lets torch's autograd, standing in for PopART's, reach a C++ op and its gradient op."""

    @staticmethod
    def forward(ctx, node, *inputs):
        outputs = tuple(node.run(dict(enumerate(inputs))).values())
        ctx.node, ctx.count = node, len(inputs)
        ctx.save_for_backward(*inputs, *outputs)
        ctx.set_materialize_grads(False)
        return outputs

    @staticmethod
    def backward(ctx, *gradients):
        # PopART waits for the gradient of every output that leads to the loss. If one never comes,
        # it silently makes no gradient op at all (transforms/autodiff/opgradregistry.cpp).
        if any(gradients[index] is None for index in ctx.node.to_loss):
            return (None,) * (1 + ctx.count)
        saved = ctx.saved_tensors
        return None, *ctx.node.gradients(saved[: ctx.count], saved[ctx.count :], gradients)
