"""The `lab` fixture: a tab of a real JupyterLab, from which no request may leave the machine."""

import pytest

from tests.browser.lab import Lab, Server, launch


@pytest.fixture(scope="module")
def browser():
    with launch() as chromium:
        yield chromium


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    running = Server(tmp_path_factory.mktemp("lab"))
    yield running
    running.stop()


@pytest.fixture
def lab(server, browser):
    tab = Lab(server, browser)
    yield tab
    tab.close()
    assert tab.outside == []
