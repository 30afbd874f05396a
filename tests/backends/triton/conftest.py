import pytest
import torch

from tests.tools import require_module


@pytest.fixture(scope="session")
def device():
    """Where the Triton kernels run: on a GPU if there is one, and otherwise in the interpreter."""
    version = require_module("triton").__version__
    if tuple(map(int, version.split(".")[:2])) < (3, 2):
        pytest.skip(f"Triton {version} is older than these tests need.")
    return "cuda" if torch.cuda.is_available() else "cpu"
