import pytest

import snnkit as sk
from snnkit.ipu.machine import settings


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in ("ITERATIONS", "REPLICAS", "LOSS_SCALE"):
        monkeypatch.delenv(f"SNNKIT_IPU_{name}", raising=False)
    monkeypatch.delenv("NUM_AVAILABLE_IPU", raising=False)


def test_options_nest_and_come_before_the_environment(monkeypatch):
    assert settings() == (10, 1, 256, 2)
    monkeypatch.setenv("SNNKIT_IPU_ITERATIONS", "3")
    monkeypatch.setenv("SNNKIT_IPU_REPLICAS", "all")
    monkeypatch.setenv("NUM_AVAILABLE_IPU", "4")
    with sk.ipu.options(iterations=7), sk.ipu.options(loss_scale=8):
        assert settings() == (7, 4, 8, 2)
    assert settings() == (3, 4, 256, 2)


@pytest.mark.parametrize(
    "name, text",
    [
        ("ITERATIONS", "many"),
        ("ITERATIONS", "²"),
        ("ITERATIONS", "0"),
        ("ITERATIONS", "2.5"),
        ("REPLICAS", "3"),
        ("REPLICAS", "all"),
        ("LOSS_SCALE", "nan"),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, name, text):
    monkeypatch.setenv(f"SNNKIT_IPU_{name}", text)
    with pytest.raises(ValueError, match=f"SNNKIT_IPU_{name}"):
        settings()


def test_replicas_stay_within_the_notebooks_allowance(monkeypatch):
    monkeypatch.setenv("NUM_AVAILABLE_IPU", "4")
    with pytest.raises(ValueError, match="NUM_AVAILABLE_IPU is 4"), sk.ipu.options(replicas=8):
        pass
