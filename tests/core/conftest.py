import contextlib

import pytest

import snnkit as sk


@pytest.fixture(params=["default", "reference"])
def both_back_ends(request):
    with sk.backend("reference") if request.param == "reference" else contextlib.nullcontext():
        yield
