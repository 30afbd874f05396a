import matplotlib.pyplot as plt
import pytest

from snnkit.widgets.base import Widget


@pytest.fixture(autouse=True)
def failures(monkeypatch):
    """The errors of callbacks, which ipywidgets may swallow. A test must clear those it expects."""
    seen, failed = [], Widget._failed

    def note(widget, error):
        seen.append(error)
        failed(widget, error)

    monkeypatch.setattr(Widget, "_failed", note)
    yield seen
    plt.close("all")
    assert seen == []
