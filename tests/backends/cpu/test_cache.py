"""The cache of compiled neurons survives what happens to files."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from snnkit.backends.cpu import cache, compiler
from tests.tools import ROOT, require, wait_until

pytestmark = pytest.mark.skipif(os.name == "nt", reason="These are about POSIX files and signals.")

USE = """
import torch, snnkit as sk
from tests.neurons.common import AdaptiveLIF
print(sk.explain(AdaptiveLIF(), torch.rand(64, 2, 32))[0].backend)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    require(compiler.command(), "A C++ compiler")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "snnkit" / "kernels"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Writes a library whose `answer()` is 42."""
    made = tmp_path_factory.mktemp("library") / "answer.so"
    command = [*require(compiler.command(), "A C++ compiler"), "-shared", "-xc", "-", "-o", made]
    subprocess.run(command, input=b"int answer(void) { return 42; }", check=True)
    return lambda path: shutil.copy(made, path)


def start(**variables):
    options = {"cwd": ROOT, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    return subprocess.Popen([sys.executable, "-c", USE], env={**os.environ, **variables}, **options)


@pytest.mark.slow
def test_a_kill_two_builders_at_once_and_then_a_process_with_no_compiler(folder, tmp_path):
    hanging = tmp_path / "hanging"
    hanging.write_text("#!/bin/sh\necho half > step.so\nsleep 600\n")
    hanging.chmod(0o700)
    killed = start(CXX=str(hanging))
    wait_until(lambda: list(folder.glob("draft-*/step.so")), "the compiler to start")
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    assert not list(folder.glob("*.so"))

    assert [process.communicate()[0] for process in [start(), start()]] == ["cpu\n"] * 2
    assert start(CXX="no-such-compiler").communicate()[0] == "cpu\n"
    assert folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b""])
def test_a_damaged_entry_is_removed_and_never_loaded(folder, build, damage, monkeypatch):
    assert cache.add("key", build).answer() == cache.find("key").answer() == 42
    (entry,) = folder.glob("*.so")
    data = entry.read_bytes()
    entry.unlink()  # this process has the old file mapped
    entry.write_bytes(damage(data))
    monkeypatch.setattr(ctypes, "CDLL", pytest.fail)
    assert cache.find("key") is None and not entry.exists()


def test_a_home_that_cannot_be_written_to_is_done_without(folder, build):
    folder.parent.write_text("a file, where even root cannot make a folder")
    assert cache.add("key", build).answer() == 42
    assert cache.folder().stat().st_mode & 0o777 == 0o700 and cache.folder() != folder


def test_a_folder_that_turns_out_read_only_or_full_is_done_without(folder, build):
    def refusing(path):
        if folder in path.parents:
            raise PermissionError("Read-only file system")
        build(path)

    assert cache.add("key", refusing).answer() == 42 and not list(folder.iterdir())


def test_a_folder_that_others_can_write_to_is_not_trusted(folder, build):
    cache.add("planted", build)
    folder.chmod(0o777)
    assert cache.find("planted") is None


def test_the_least_recently_used_entries_and_abandoned_drafts_go(folder, build, monkeypatch):
    monkeypatch.setattr(cache, "MOST_ENTRIES", 2)
    for key in ("old", "used"):
        cache.add(key, build)
    (folder / "draft-abandoned").mkdir()
    for path in folder.iterdir():
        os.utime(path, (0, time.time() - (9000 if path.name.startswith("used") else 5000)))
    cache.find("used")
    cache.add("new", build)
    assert sorted(path.name.partition("-")[0] for path in folder.iterdir()) == ["new", "used"]
