"""The three ways to install: a wheel, a git address, and a source archive with no tools at all."""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
import zipfile

import pytest

from tests.packaging.installing import Installation, build, call, copy_source
from tests.tools import free_port, is_listening, require, require_program, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return copy_source(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    used = copy_source(folder)
    for leftover in ("notebooks/.ipynb_checkpoints/old.ipynb", "ops/ipu/build/ops.so"):
        (used / leftover).parent.mkdir(exist_ok=True)
        (used / leftover).touch()
    return build("sdist", used, folder / "dist")


@pytest.fixture(scope="module")
def wheel(archive, tmp_path_factory):
    """Built from the source archive, so that a file missing from either is noticed."""
    require_program("c++", "g++", "clang++", "cl")
    folder = tmp_path_factory.mktemp("wheel")
    shutil.unpack_archive(archive, folder)
    return build("wheel", next(folder.iterdir()), folder / "dist")


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("home")).install(wheel)


@pytest.fixture(scope="module")
def from_git(source, tmp_path_factory):
    require_program("c++", "g++", "clang++", "cl")
    git = (require_program("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    installation = Installation(tmp_path_factory.mktemp("home"))
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        call(*git, *arguments, cwd=source, env=installation.env)
    return installation.install(f"git+{source.as_uri()}")


@pytest.fixture(scope="module")
def without_tools(archive, tmp_path_factory):
    home = tmp_path_factory.mktemp("home") / "Zoë's cours d'été"
    (home / "tmp").mkdir(parents=True)
    # Latin-1, which is like a Western Windows. In plain ASCII, pip cannot open such a path.
    locales = tmp_path_factory.mktemp("locales")
    require(os.path.exists("/usr/share/i18n/locales/en_US"), "The package locales")
    call("localedef", "-i", "en_US", "-f", "ISO-8859-1", locales / "en_US", cwd=locales)
    installation = Installation(
        home, TMPDIR=str(home / "tmp"), LOCPATH=str(locales), LC_ALL="en_US"
    )
    installation.env["PATH"] = str(installation.bin)
    installation.command = [installation.bin / "python", "-m", "snnkit"]  # pip's script needs UTF-8
    encoding = installation.python("-c", "import locale; print(locale.getpreferredencoding())")
    assert encoding.strip() == "ISO-8859-1"
    return installation.install(shutil.copy(archive, home))


@pytest.fixture(params=["from_wheel", "from_git", "without_tools"])
def installed(request):
    """An installation, and whether it should have the kernels."""
    return request.getfixturevalue(request.param), request.param != "without_tools"


def test_the_wheel_serves_any_python_and_has_every_shipped_file(wheel, source):
    assert "-py3-none-" in wheel.name and not wheel.name.endswith("-any.whl")
    right = {
        prefix + path.relative_to(source).as_posix()
        for prefix, folders in (("", ["snnkit"]), ("snnkit/_", ["data", "notebooks", "ops"]))
        for folder in folders
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as opened:
        names = opened.namelist()
    (kernels,) = {name for name in names if ".dist-info/" not in name} ^ right
    assert kernels.startswith("snnkit/backends/cpu/_kernels.")
    assert any(name.endswith("/LICENSE") for name in names)


def test_train(installed):
    installation, fused = installed
    output = installation.snnkit("train", "--epochs", 1, "--steps", 4)
    assert f"the {'cpu' if fused else 'reference'} back end" in output
    assert float(re.search(r"([\d.]+)%\s*\Z", output)[1]) > 80


def test_doctor(installed):
    installation, fused = installed
    output = installation.python("-m", "snnkit", "doctor")
    assert ("agrees with the reference loop" in output) == fused
    assert ("without a C++ compiler" in output and "on the reference loop" in output) != fused
    assert "4,000 for training" in output and "MISSING" not in output


OWN_NEURON = """
import collections, torch, snnkit as sk
Level = collections.namedtuple("Level", "membrane")
class Own(sk.Neuron):
    def initial_state(self, x):
        return Level(torch.zeros_like(x))
    def update(self, x, state):
        membrane = torch.tanh(state.membrane) + x
        return sk.surrogate.ATan()(membrane - 1), Level(membrane)
print(sk.explain(Own(), torch.rand(25, 3, 35))[0].backend)
"""


@pytest.mark.parametrize("installed", ["from_wheel", "from_git"], indirect=True)
def test_an_installation_compiles_a_users_neuron(installed, monkeypatch):
    installation, _ = installed
    monkeypatch.delitem(installation.env, "SNNKIT_CXXFLAGS")
    assert installation.python("-c", OWN_NEURON).strip() == "cpu"
    assert list(installation.home.glob(".cache/snnkit/kernels/*.so"))


def test_doctor_prints_an_accented_path_in_an_ascii_locale(without_tools):
    env = {**without_tools.env, "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    output = call(*without_tools.command, "doctor", cwd=without_tools.home, env=env)
    assert without_tools.home.name in output


def test_lab_serves_the_lessons_and_keeps_earlier_work(installed, source):
    installation, _ = installed
    names = sorted(path.name for path in (source / "notebooks").glob("*.ipynb"))
    lessons = installation.home / "mes leçons"
    lessons.mkdir()
    (lessons / names[-1]).write_text("my work")
    port = free_port()
    command = [*installation.command, "lab", lessons, "--no-browser", f"--port={port}"]
    borrowed = {"JUPYTERLAB_DIR": f"{sys.prefix}/share/jupyter/lab", "JUPYTER_TOKEN": "test"}
    log = installation.home / "lab.log"
    with log.open("wb") as file:
        options = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        server = subprocess.Popen(
            command, cwd=installation.home, env={**installation.env, **borrowed}, **options
        )

    def is_ready():
        assert server.poll() is None, log.read_text(errors="replace")
        return f":{port}/lab".encode() in log.read_bytes() and is_listening(port)

    try:
        wait_until(is_ready, f"an address in {log}")
        get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        with get(f"http://127.0.0.1:{port}/api/contents?token=test", timeout=300) as reply:
            served = {entry["name"] for entry in json.load(reply)["content"]}
        with get(f"http://127.0.0.1:{port}/lab?token=test", timeout=300) as reply:
            assert b"JupyterLab" in reply.read()
    finally:
        server.kill()
        server.wait()
    assert served >= set(names)
    assert (lessons / names[-1]).read_text() == "my work"
