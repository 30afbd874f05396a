import pytest

from snnkit.backends.cpu import library
from tests.tools import require


@pytest.fixture(autouse=True, scope="package")
def _kernels():
    require(library.problem() is None, f"the compiled kernels ({library.problem()})")
