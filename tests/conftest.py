"""Settings for every test: the same random numbers in each run, and no windows."""

import os

import hypothesis
import pytest
import torch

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


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
