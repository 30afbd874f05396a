"""A real JupyterLab on this machine, and a page of it in Chromium."""

import ast
import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat

from tests.tools import (
    PATIENCE,
    ROOT,
    free_port,
    is_listening,
    require_module,
    require_program,
    wait_until,
)

_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # so that every cell is in the page
}
_KERNEL = "window.jupyterapp.shell.currentWidget.sessionContext.session.kernel"


@contextmanager
def launch():
    """The Chromium that is on the PATH."""
    program = require_program("chromium", "chromium-browser", "google-chrome")
    with require_module("playwright.sync_api").sync_playwright() as playwright:
        # Without a GPU, Chromium would emulate one, which is slower than painting directly.
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser
        browser.close()


class Server:
    """`snnkit lab` on a free port, with all its files and settings in `folder`."""

    def __init__(self, folder):
        self.root, self.token = Path(folder) / "notebooks", secrets.token_hex(16)
        self.root.mkdir()
        home = Path(folder) / "home"
        for name, settings in _SETTINGS.items():
            path = home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(settings))
        kernel = home / "data" / "kernels" / "python3"
        kernel.mkdir(parents=True)
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec = {"argv": command, "display_name": "Python 3", "language": "python"}
        (kernel / "kernel.json").write_text(json.dumps(spec))

        folders = {
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTER_RUNTIME_DIR": "runtime",
            "JUPYTERLAB_SETTINGS_DIR": "settings",
            "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
            "IPYTHONDIR": "ipython",
        }
        env = {**os.environ, **{name: str(home / place) for name, place in folders.items()}}
        env.update(JUPYTER_TOKEN=self.token, JUPYTER_PREFER_ENV_PATH="0")
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), env.get("PYTHONPATH")]))
        env.pop("MPLBACKEND", None)
        # As after `make lab`, this Python is not on the PATH.
        others = (place for place in os.get_exec_path() if place != os.path.dirname(sys.executable))
        env["PATH"] = os.pathsep.join(others)
        # pyenv and conda put their own Python first in a shell's start-up file.
        (home / ".bashrc").write_text("python() { echo another Python; }\n")
        env["HOME"] = str(home)
        config = {
            "ServerApp": {"ip": "127.0.0.1"},
            "LabApp": {"expose_app_in_browser": True, "extension_manager": "readonly"},
        }
        (home / "config").mkdir()
        for name in ("jupyter_server_config.json", "jupyter_lab_config.json"):
            (home / "config" / name).write_text(json.dumps(config))
        port = f"--port={free_port()}"  # an old server does not say what port 0 became
        command = [sys.executable, "-m", "snnkit", "lab", self.root, "--no-browser", port]
        with open(home / "server.log", "w") as log:
            self._process = subprocess.Popen(command, env=env, stdout=log, stderr=log)

        def address():
            assert self._process.poll() is None, (home / "server.log").read_text()
            texts = [path.read_text() for path in home.glob("runtime/jpserver-*.json")]
            found = texts and texts[0].endswith("}") and json.loads(texts[0])
            return found and is_listening(found["port"]) and found["url"]

        self.url = wait_until(address, "JupyterLab to start")

    def stop(self):
        self._process.terminate()
        try:
            self._process.wait(30)
        except subprocess.TimeoutExpired:
            self._process.kill()


class Lab:
    """One browser tab. Requests to anywhere but the server are refused, and kept in `outside`."""

    def __init__(self, server, browser, **options):
        self.server, self.outside = server, []
        self.context = browser.new_context(
            **{"viewport": {"width": 1366, "height": 768}, **options}
        )
        self.context.set_default_timeout(PATIENCE * 1000)
        self.context.route(self._is_outside, self._refuse)
        self.page = self.context.new_page()
        self.page.on("websocket", self._note_socket)

    def _is_outside(self, url):
        parts = urlsplit(url)
        return bool(parts.netloc) and parts.netloc != urlsplit(self.server.url).netloc

    def _refuse(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def _note_socket(self, socket):
        if self._is_outside(socket.url):
            self.outside.append(socket.url)

    def open(self, notebook, name=None):
        """Open a copy of a notebook file, or a new notebook with these code cells."""
        if isinstance(notebook, (str, Path)):
            name = Path(shutil.copy(notebook, self.server.root)).name
        else:
            name = name or f"{secrets.token_hex(4)}.ipynb"
            book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, notebook)))
            book.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
            nbformat.write(book, str(self.server.root / name))
        workspace = f"lab/workspaces/{secrets.token_hex(4)}"
        self.page.goto(f"{self.server.url}{workspace}/tree/{name}?token={self.server.token}")
        self.page.wait_for_selector(".jp-Notebook .jp-Cell")
        self.wait_for_kernel()
        return self.page

    def wait_for_kernel(self):
        ready = f"{_KERNEL}.connectionStatus == 'connected' && {_KERNEL}.status == 'idle'"
        self.page.wait_for_function(
            f"() => {{ try {{ return {ready} }} catch {{ return false }} }}"
        )

    def command(self, name, **arguments):
        """Run one of JupyterLab's commands, as its menus do, and wait for it to end."""
        script = "async ([name, args]) => { await window.jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def run_all(self):
        self.command("notebook:run-all-cells")
        errors = self.page.locator("[data-mime-type='application/vnd.jupyter.error']")
        stderr = self.page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        assert errors.all_inner_texts() + stderr.all_inner_texts() == []

    def run_cell(self, index):
        self.page.evaluate(
            "index => { window.jupyterapp.shell.currentWidget.content.activeCellIndex = index }",
            index,
        )
        self.command("notebook:run-cell")

    def restart(self):
        self.page.evaluate(f"async () => {{ await {_KERNEL}.restart() }}")
        self.wait_for_kernel()

    def ask(self, expression):
        """The value of an expression in the kernel. This is no cell, so it pauses nothing."""
        script = f"""async expression => {{
            const request = {{code: "", silent: true, user_expressions: {{it: expression}}}};
            return (await {_KERNEL}.requestExecute(request).done).content.user_expressions.it
        }}"""
        answer = self.page.evaluate(script, expression)
        assert answer["status"] == "ok", answer
        return ast.literal_eval(answer["data"]["text/plain"])

    def close(self):
        self.page.evaluate("async () => window.jupyterapp?.serviceManager.sessions.shutdownAll()")
        self.context.close()
