import matplotlib.pyplot as plt
import pytest

from snnkit.widgets.screen import Screen


@pytest.fixture(autouse=True)
def failures(monkeypatch):
    """The errors that widgets show. A test must clear those it expects."""
    seen, show = [], Screen.show

    def note(screen, view):
        if screen.widget.error not in (None, *seen):
            seen.append(screen.widget.error)
        show(screen, view)

    monkeypatch.setattr(Screen, "show", note)
    yield seen
    plt.close("all")
    assert seen == []
