"""Loading the compiled kernels, and their limits."""

import ctypes
import mmap
import re

import pytest
import torch

import snnkit as sk
from snnkit import _files
from snnkit.backends import tracer
from snnkit.backends.cpu import abi, library
from snnkit.backends.cpu import neuron as cpu
from snnkit.backends.kernel import Layer
from tests.backends.cpu.parity import kernel_calls


@pytest.fixture
def reloaded():
    library._load.cache_clear()
    yield
    library._load.cache_clear()


def test_python_numbers_the_operations_as_the_kernels_do():
    source = (_files.shipped("ops") / "cpu" / "kernels.h").read_text()
    cases = re.findall(r"case (\d+):\s+return invoke\((\w+)<", source)
    assert [(int(number), name) for number, name in cases] == list(enumerate(abi.OPERATIONS))


def test_a_library_built_from_other_sources_is_not_used(reloaded, monkeypatch):
    monkeypatch.setattr(_files, "kernel_digest", lambda: 1)
    assert "other sources" in library.problem()
    assert sk.LIF(0.9)(torch.ones(1, 1), steps=3).flatten().tolist() == [0, 1, 1]


def test_a_damaged_library_is_not_used(reloaded, monkeypatch, tmp_path):
    (tmp_path / "kernels.so").write_text("not a library")
    monkeypatch.setenv("SNNKIT_KERNELS", str(tmp_path / "kernels.so"))
    with pytest.raises(RuntimeError, match="cannot be used"), sk.backend("cpu"):
        pass


def test_loading_them_does_not_count_as_a_networks_memory(reloaded):
    assert sk.analysis.peak_bytes(library.get) == 0


def test_unknown_instructions_are_refused(reloaded, monkeypatch):
    monkeypatch.setenv("SNNKIT_INSTRUCTIONS", "mmx")
    with pytest.raises(ValueError, match=r"SNNKIT_INSTRUCTIONS must be one of .*'mmx'"):
        library.get()


def test_lengths_past_32_bits_reach_the_kernel_whole():
    x = torch.zeros(1, 1, 1)
    neuron = sk.LIF(0.9)
    layer = cpu.describe(Layer.of(neuron, tracer.trace(neuron, x), x, 2**32 + 5, None))
    assert ctypes.c_int64.from_buffer(layer).value == 2**32 + 5


@pytest.mark.slow
def test_offsets_past_32_bits_do_not_wrap():
    """Over 2**32 inputs. Untouched pages read as zeros and take no memory."""
    rows, width = 2**16 + 1, 2**16
    try:
        memory = mmap.mmap(-1, 4 * rows * width, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except (AttributeError, OSError, TypeError):
        pytest.skip("This system does not lend 17 GB of address space.")
    x = torch.frombuffer(memory, dtype=torch.float32).reshape(1, rows, width)
    x[0, -1, -1] = 1
    net = sk.Sequential(torch.nn.Linear(width, 64, bias=False))
    with kernel_calls() as called:
        output = net(x)
    assert "linear_forward" in called
    assert torch.equal(output[0, -1], net[0].weight[:, -1])
    assert not output[0, :-1].any()
    output.sum().backward()
    assert net[0].weight.grad.sum(0).nonzero().tolist() == [[width - 1]]
