"""Compile the kernels for GPUs that are not there, and print their fused multiply-adds as JSON.

The package's own launcher is used, with its arguments and options. Only Triton's driver is a
stand-in, which names an architecture. This cannot share a process with Triton's interpreter.
"""

import json
import re
from types import SimpleNamespace

import torch
import triton
from snnkit.surrogate import FastSigmoid
from triton.backends.compiler import GPUTarget

from snnkit.backends import triton as launcher
from snnkit.backends.dynamics import Dynamics
from snnkit.backends.kernel import Inputs


def compile_layer(architecture, layer, **overrides):
    """The forward and backward kernels of one layer."""
    compiled, run = [], triton.JITFunction.run

    def compile_only(kernel, *arguments, **options):
        compiled.append(run(kernel, *arguments, **{**options, **overrides, "warmup": True}))

    driver = SimpleNamespace(
        get_current_device=lambda: architecture,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
    )
    triton.runtime.driver.set_active(driver)
    inputs, steps, record = layer
    neuron = Dynamics(*inputs[4:], None, "subtract", True, FastSigmoid())
    wanted = [record or place == 0 for place in range(len(inputs))]
    triton.JITFunction.run = compile_only
    try:
        result = launcher.forward(inputs, steps, neuron, record)
        launcher.backward(inputs, steps, neuron, result, wanted)
    finally:
        triton.JITFunction.run = run
    return compiled


def plain(*shape, steps):
    one = torch.ones(())
    return Inputs(torch.ones(shape), None, None, None, None, one, one, None), steps, False


def full(dtype):
    tensors = [torch.ones(shape, dtype=dtype) for shape in [(5, 2, 3, 7), *[(2, 3, 7)] * 3]]
    return Inputs(*tensors, *[torch.ones(3, 1, dtype=dtype)] * 4), 5, True


def describe(kernel):
    ptx = kernel.asm["ptx"]
    return {
        "target": re.search(r"\.target (sm_\d+)", ptx)[1],
        "bytes": len(kernel.asm["cubin"]),
        "fma": len(re.findall(r"\bfma\.", ptx)),
        # Without a rounding mode, the assembler would be free to fuse these.
        "fusable": len(re.findall(r"\b(?:mul|add|sub)\.f(?:32|64)\b", ptx)),
    }


if __name__ == "__main__":
    layers = {
        "held": plain(1, 128, 1000, steps=25),
        "one neuron": plain(1, 1, 1, steps=1),
        "full": full(torch.float32),
        "float64": full(torch.float64),
    }
    report = {
        f"sm_{architecture}": {
            name: list(map(describe, compile_layer(architecture, layer)))
            for name, layer in layers.items()
        }
        for architecture in (75, 80, 90)
    }
    report["fused"] = describe(compile_layer(80, layers["held"], enable_fp_fusion=True)[0])
    print(json.dumps(report))
