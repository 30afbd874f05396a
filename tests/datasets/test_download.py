"""Downloads, from a server that the test starts."""

import hashlib
import http.server
import socket
import threading

import pytest

from snnkit.datasets import load, public
from tests.datasets import files

SOURCES = dict(public.SOURCES)  # as shipped, before any test points them elsewhere
CONTENTS = {
    "mnist": files.mnist_files,
    "fashion-mnist": lambda: files.mnist_files(files.FASHION_LABELS),
    "cifar10": files.cifar_archive,
    "nmnist": files.nmnist_archives,
    "shd": files.shd_archives,
    "fsdd": files.fsdd_archive,
    "qtdb": files.qtdb_files,
}


class Handler(http.server.BaseHTTPRequestHandler):
    """The first part of the path says how this mirror behaves."""

    def do_GET(self):
        _, manner, name = self.path.split("/")
        self.server.requests.append((manner, name))
        content = self.server.files[name]
        if manner == "moved":
            self.send_response(301)
            self.send_header("Location", f"/good/{name}")
        else:
            self.send_response(404 if manner == "gone" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"wrong": content[::-1], "cut": content[:10]}.get(manner, content))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:

        def offer(name, *manners, port=running.server_port):
            contents, source = CONTENTS[name](), SOURCES[name]
            assert set(contents) == set(source.md5)
            running.files = {(source.remote or {}).get(f, f): c for f, c in contents.items()}
            public.SOURCES[name] = source._replace(
                mirrors=tuple(f"http://127.0.0.1:{port}/{manner}/{{}}" for manner in manners),
                md5={file: hashlib.md5(content).hexdigest() for file, content in contents.items()},
            )
            return contents

        running.requests, running.offer = [], offer
        thread = threading.Thread(target=running.serve_forever, args=[0.01])
        thread.start()
        yield running
        running.shutdown()
        thread.join()


def held(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*")}


@pytest.mark.parametrize("name", SOURCES)
def test_downloads_once_into_datasets_dir_with_a_progress_bar(name, server, tmp_path, capsys):
    contents = server.offer(name, "good")
    data = load(name)
    assert held(tmp_path / "datasets" / name) == contents
    assert capsys.readouterr().err.count("100%") >= len(contents)
    files.assert_same(load(name), data)
    assert len(server.requests) == len(contents)


def test_root_outranks_datasets_dir(server, tmp_path):
    contents = server.offer("cifar10", "good")
    load("CIFAR-10", tmp_path / "my données")
    assert held(tmp_path / "my données" / "cifar10") == contents
    assert not (tmp_path / "datasets").exists()


def test_only_missing_files_are_fetched(server, tmp_path):
    contents = server.offer("mnist", "good")
    files.write_all(tmp_path / "mnist", dict(list(contents.items())[:3]))
    load("mnist", tmp_path)
    assert server.requests == [("good", "t10k-labels-idx1-ubyte.gz")]


def test_mirrors_are_tried_in_turn_and_redirects_followed(server, tmp_path):
    contents = server.offer("cifar10", "gone", "wrong", "cut", "moved")
    load("cifar10", tmp_path)
    assert [manner for manner, _ in server.requests] == ["gone", "wrong", "cut", "moved", "good"]
    assert held(tmp_path / "cifar10") == contents


@pytest.mark.parametrize(
    "manner, cause", [("gone", "HTTP status 404"), ("wrong", "wrong checksum"), ("cut", "")]
)
def test_a_failed_download_leaves_nothing(manner, cause, server, tmp_path):
    server.offer("mnist", manner)
    with pytest.raises(OSError, match=f"Could not download mnist: .*{cause}"):
        load("mnist", tmp_path)
    assert held(tmp_path / "mnist") == {}


def test_an_interrupted_download_leaves_nothing(server, tmp_path, monkeypatch):
    server.offer("cifar10", "good")
    during = []

    def interrupted(response, chunk_size):
        yield b"the first bytes"
        during.extend(held(tmp_path / "cifar10"))
        raise KeyboardInterrupt

    monkeypatch.setattr("requests.Response.iter_content", interrupted)
    with pytest.raises(KeyboardInterrupt):
        load("cifar10", tmp_path)
    assert during and "cifar-10-binary.tar.gz" not in during
    assert held(tmp_path / "cifar10") == {}


def test_the_offline_message_can_be_followed(server, tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))  # ours, and not listening
        contents = server.offer("nmnist", "good", port=unanswered.getsockname()[1])
        with pytest.raises(OSError, match="DATASETS_DIR") as caught:
            load("N-MNIST")
        folder = tmp_path / "datasets" / "nmnist"
        assert f"put them in {folder}:" in str(caught.value)
        for file in contents:
            assert f"{file}: {public.SOURCES['nmnist'].addresses(file)[0]}" in str(caught.value)
        files.write_all(folder, contents)
        assert len(load("N-MNIST").train) == 6
