"""No test here can reach a public address, or the user's own data folder."""

import pytest

from snnkit.datasets import download


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    monkeypatch.setenv("DATASETS_DIR", str(tmp_path / "datasets"))
    for name, source in download.SOURCES.items():
        monkeypatch.setitem(download.SOURCES, name, source._replace(mirrors=("nowhere:{}",)))
