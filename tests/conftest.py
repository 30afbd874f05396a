"""Settings for every test: the same random numbers in each run, and no windows."""

import contextlib
import os
import sys

import hypothesis
import pytest
import torch

import snnkit as sk

os.environ.setdefault("MPLBACKEND", "Agg")
if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")  # Triton reads this when it is imported

hypothesis.settings.register_profile(
    "snnkit",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("snnkit")
# Hypothesis also draws the constants of whichever modules are imported by then, which would make
# its examples depend on the order of the tests.
_providers = sys.modules.get("hypothesis.internal.conjecture.providers")
if hasattr(_providers, "_get_local_constants"):
    _providers._get_local_constants = lambda: _providers._local_constants


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """Nothing is compiled into the user's cache, or found there."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["default", "reference"])
def both_back_ends(request):
    with sk.backend("reference") if request.param == "reference" else contextlib.nullcontext():
        yield
