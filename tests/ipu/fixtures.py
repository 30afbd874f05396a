"""Fixtures that put the stand-in SDK and the PopTorch double in the real ones' place."""

import os
import sys
import types
from unittest import mock

import pytest

from snnkit.backends.popart import ops
from tests.ipu.double import PopTorch
from tests.ipu.runtime import TILES, StandIn
from tests.tools import require, require_program

VARIABLES = ("POPTORCH_", "POPLAR_", "SNNKIT_IPU_", "NUM_AVAILABLE_IPU")
_built = types.SimpleNamespace(sdk=None)  # one for the process, however often this is imported


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """The stand-in SDK. `snnkit.ipu.build` has compiled the real ops against it."""
    require(sys.platform == "linux", "Linux, as for the Poplar SDK")
    require_program("make")
    require_program(os.environ.get("CXX", "g++"))
    if _built.sdk is None:
        folder = tmp_path_factory.mktemp("sdk")
        sdk = StandIn(folder)
        sdk.environment["XDG_CACHE_HOME"] = str(folder / "cache")
        with mock.patch.dict(os.environ, sdk.environment), pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "poptorch", PopTorch(sdk))
            ops.usable.cache_clear()
            ops.build()
            assert ops.usable()
        _built.sdk = sdk
    return _built.sdk


@pytest.fixture
def poptorch(stand_in, monkeypatch):
    """The double, as the module `poptorch`, on a machine with four IPUs."""
    for name in [name for name in os.environ if name.startswith(VARIABLES)]:
        monkeypatch.delenv(name)
    for name, value in stand_in.environment.items():
        monkeypatch.setenv(name, value)
    double = PopTorch(stand_in)
    monkeypatch.setitem(sys.modules, "poptorch", double)
    yield double
    ops.usable.cache_clear()
    ops.warn_once.cache_clear()


@pytest.fixture
def four_tiles(stand_in):
    """As the simulator has under POPTORCH_SMALL_IPU_MODEL=1."""
    stand_in.c.sdk_use_tiles(4)
    yield
    stand_in.c.sdk_use_tiles(TILES)
