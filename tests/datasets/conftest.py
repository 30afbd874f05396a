"""No test here can reach a public address, or the user's own data folder."""

import pytest

from snnkit.datasets import public


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    monkeypatch.setenv("DATASETS_DIR", str(tmp_path / "datasets"))
    for name, source in public.SOURCES.items():
        monkeypatch.setitem(public.SOURCES, name, source._replace(mirrors=("nowhere:{}",)))
