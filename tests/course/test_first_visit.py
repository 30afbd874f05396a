"""A student's visit in a real browser, to the JupyterLab that `snnkit lab` starts."""

import json
import os
import secrets
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.browser.lab import Lab, launch
from tests.tools import free_port, is_listening, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs sh")]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """As after `make lab`: no environment is active, and JupyterLab has no settings yet."""
    home, port, token = tmp_path_factory.mktemp("home"), free_port(), secrets.token_hex(16)
    (home / ".jupyter").mkdir()
    config = {"LabApp": {"expose_app_in_browser": True, "extension_manager": "readonly"}}
    (home / ".jupyter/jupyter_lab_config.json").write_text(json.dumps(config))
    env = {k: v for k, v in os.environ.items() if not k.startswith(("JUPYTER", "MPLBACKEND"))}
    env["JUPYTER_PATH"] = os.environ.get("JUPYTER_PATH", "")  # `make test-colab`'s front end
    env.update(HOME=str(home), PATH=os.defpath, SHELL="/bin/sh", JUPYTER_TOKEN=token)
    command = [sys.executable, "-m", "snnkit", "lab", "--no-browser", f"--port={port}"]
    with launch() as browser, (home / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=home, env=env, stdout=log, stderr=log)
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port), "JupyterLab")
            assert process.poll() is None, (home / "log").read_text()
            url, root = f"http://127.0.0.1:{port}/", home / "snnkit-lessons"
            tab = Lab(SimpleNamespace(url=url, root=root, token=token), browser)
            yield tab
            tab.close()
        finally:
            process.terminate()
            process.wait()


def test_a_notebook_opened_again_shows_a_picture_and_says_what_to_do(lab):
    page = lab.open(["import snnkit as sk\nsk.widgets.MembraneStepper()"], "saved.ipynb")
    lab.run_all()
    page.wait_for_selector(".snnkit svg")
    advice = page.get_by_text("This is a picture of a widget that is not running")
    assert advice.count() == 1 and not advice.is_visible()

    lab.command("docmanager:save")
    lab.restart()
    page.reload()
    page.get_by_text("model not found").wait_for()
    assert advice.is_visible()
    assert page.locator(".jp-OutputArea img").evaluate("image => image.naturalWidth") > 0


def test_the_terminal_runs_the_lessons_command_and_nothing_asks_about_news(lab):
    page, root = lab.open(["1"]), lab.server.root
    assert page.get_by_text("official Jupyter news").count() == 0

    (root / "01-membrane.ipynb").write_text("mine")
    lab.command("terminal:create-new")
    page.locator(".xterm").click()
    page.keyboard.type("python -m snnkit lab --fresh > said 2>&1; touch done\n")
    wait_until((root / "done").exists, "the command to end")
    assert "Wrote 01-membrane-fresh.ipynb" in (root / "said").read_text()
    assert (root / "01-membrane-fresh.ipynb").is_file()
