"""Truncated and corrupted files give a data set or a clear error, and sizes are bounded."""

import gzip
import os
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snnkit.datasets import common, load
from tests.datasets import files
from tests.datasets.damage import DAMAGE, damaged
from tests.datasets.files import image_bytes, noise, npy_bytes, npz_bytes, write, write_all
from tests.datasets.test_tables import CLEAN, GERMAN
from tests.tools import require_module

X, Y = noise(6, 3) / 7, np.arange(6) % 2


def images(kind):
    content = image_bytes(noise(9, 8, 3), kind)
    return {f"{name}/{n}.{kind}": content for name in "ab" for n in range(2)}


def sound(n):
    return files.sound_bytes(files.chirp(500 + n, seconds=0.05))


# The files of each format, of which the first is damaged, and the path to load.
FORMATS = {
    "idx": (lambda: {n[:-3]: gzip.decompress(c) for n, c in files.mnist_files().items()}, ""),
    "idx.gz": (files.mnist_files, ""),
    "cifar": (files.cifar_files, ""),
    "cifar.tar.gz": (files.cifar_archive, ""),
    "nmnist": (lambda: files.nmnist_files("Train"), ""),
    "nmnist.zip": (files.nmnist_archives, ""),
    "shd": (lambda: {"d.h5": files.shd_bytes()}, "d.h5"),
    "shd.zip": (files.shd_archives, ""),
    "wav": (lambda: {f"{n % 2}/{n}.wav": sound(n) for n in range(4)}, ""),
    "fsdd.tar.gz": (files.fsdd_archive, ""),
    "npz": (lambda: {"d.npz": npz_bytes(x=X, y=Y)}, "d.npz"),
    "csv": (lambda: {"d.csv": CLEAN.encode()}, "d.csv"),
    "csv, German": (lambda: {"d.csv": f"Title\n{GERMAN}".encode("utf-16")}, "d.csv"),
    **{
        kind: (lambda kind=kind: images(kind), "") for kind in ("png", "jpeg", "bmp", "gif", "tiff")
    },
}
CHECKSUMMED = ("idx.gz", "cifar.tar.gz", "shd.zip", "fsdd.tar.gz", "npz")


def data_or_clear_error(path, culprit):
    try:
        data = load(path)
    except ValueError as error:
        assert type(error) is ValueError and culprit in str(error)
        return None
    for x, y in (data.train[:], data.test[:]):
        assert (
            len(x) == len(y) > 0 and x.isfinite().all() and 0 <= y.min() <= y.max() < data.classes
        )
    return data


@pytest.mark.filterwarnings("ignore:.*outside the window")
@pytest.mark.parametrize("name", [name for name in FORMATS if name != "shd"])  # HDF5 may hang
def test_damaged_files(name, tmp_path):
    make, target = FORMATS[name]
    contents = make()
    whole, victim = load(write_all(tmp_path, contents) / target), next(iter(contents))

    @settings(max_examples=60)
    @given(DAMAGE)
    def check(damage):
        path = write(tmp_path / victim, damaged(contents[victim], damage))
        data = data_or_clear_error(tmp_path / target, path.name)
        if data is not None and name in CHECKSUMMED:
            files.assert_same(data, whole)

    check()


@given(DAMAGE, st.sampled_from("xy"))
def test_a_damaged_array_in_a_sound_archive(tmp_path_factory, damage, victim):
    arrays = {"x.npy": npy_bytes(X), "y.npy": npy_bytes(Y)}
    arrays[f"{victim}.npy"] = damaged(arrays[f"{victim}.npy"], damage)
    data_or_clear_error(
        write(tmp_path_factory.getbasetemp() / "d.npz", files.zipped(arrays)), "d.npz"
    )


@pytest.mark.parametrize("name", FORMATS)
def test_every_reader_keeps_to_the_limit(name, tmp_path, monkeypatch):
    make, target = FORMATS[name]
    monkeypatch.setattr(common, "LIMIT", 40)
    with pytest.raises(ValueError, match="of memory, and the limit is"):
        load(write_all(tmp_path, make()) / target)


def peak_memory(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def huge_table(folder):
    os.truncate(write(folder / "d.csv", CLEAN), 2**30 + 1)
    return folder / "d.csv", {}


def hollow_hdf5(folder):
    with require_module("h5py").File(write(folder / "d.h5", files.shd_bytes()), "a") as file:
        del file["labels"]
        file.create_dataset("labels", (10**9,), "u2", chunks=True)
    return folder / "d.h5", {}


def huge_recording(folder):
    os.truncate(write_all(folder, files.nmnist_files("Train")) / "Train/0/00000.bin", 10 * 2**30)
    return folder, {}


def huge_images(folder):
    return write_all(folder, images("png")), {"image_size": 50_000}


@pytest.mark.parametrize("make", [huge_table, hollow_hdf5, huge_recording, huge_images])
def test_refusal_comes_before_allocation(make, tmp_path):
    path, options = make(tmp_path)

    def refused():
        with pytest.raises(ValueError, match=r"limit|promises"):
            load(path, **options)

    assert peak_memory(refused) < 2**23


GROWING = {
    "csv": lambda n: {
        "d.csv": "a;b;label\n" + "".join(f"{i},5;{i};{i % 2}\n" for i in range(20 * n))
    },
    "npz": lambda n: {"d.npz": npz_bytes(x=noise(20 * n, 30) / 3, y=np.arange(20 * n) % 2)},
    "images": lambda n: {f"d/{i % 2}/{i}.png": image_bytes(noise(20, 20)) for i in range(n)},
    "sounds": lambda n: {f"d/{i % 2}/{i}.wav": sound(i) for i in range(n)},
    "events": lambda n: {
        f"d/{i % 2}/{i}.bin": files.recording([(1, 2, 1, 3)]) * 999 for i in range(n)
    },
}


@pytest.mark.parametrize("name", GROWING)
def test_ten_times_the_data_takes_at_most_about_ten_times_the_memory(name, tmp_path):
    small, large = (
        next(write_all(tmp_path / str(n), GROWING[name](n)).iterdir()) for n in (20, 200)
    )
    load(small)  # imports are not counted
    assert peak_memory(lambda: load(large)) < 11 * peak_memory(lambda: load(small))


@pytest.mark.parametrize("kind", range(2, 16))
def test_ragged_rows_of_a_damaged_type_do_not_crash_hdf5(kind, tmp_path):
    content = bytearray(files.shd_bytes())
    content[content.index(b"\x19\0\0\0\x10\0\0\0") + 1] = kind  # the byte after a ragged class
    with pytest.raises(ValueError, match=r"d\.h5 is damaged"):
        load(write(tmp_path / "d.h5", content))
