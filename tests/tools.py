"""Tests that need a tool skip without it on a laptop. In CI, where all are installed, they fail."""

import importlib
import importlib.util
import os
import shutil
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 300  # seconds; generous, since no test is about speed


def require(found, what):
    """Return `found` if it is true, and otherwise skip or, in CI, fail."""
    if not found:
        if os.environ.get("SNNKIT_CI"):
            pytest.fail(f"{what} is missing, and CI must have it.", pytrace=False)
        pytest.skip(f"{what} is missing.", allow_module_level=True)
    return found


def require_program(*names):
    """The path of the first of these programs that is installed."""
    return require(next(filter(None, map(shutil.which, names)), None), " or ".join(names))


def require_module(name):
    """An optional package, imported."""
    require(importlib.util.find_spec(name), f"The package {name}")
    return importlib.import_module(name)


def free_port():
    """A port of this machine that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    """Whether a test's own server is ready. Jupyter prints its address before it is."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.1)
    return result
