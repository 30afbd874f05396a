"""Write small data sets in each format."""

import gzip
import io
import struct
import tarfile
import zipfile

import av
import numpy as np
import soundfile
import torch
from PIL import Image
from scipy.io import savemat

from snnkit.datasets.public import SOURCES
from tests.tools import require_module

MNIST_LABELS = [5, 0, 4, 1, 9, 2, 1, 3, 6, 7, 8]
FASHION_LABELS = [9, 0, 0, 3, 0, 2, 7, 2, 1, 4, 5, 6, 8]


def noise(*shape, seed=0):
    return np.random.RandomState(seed).randint(0, 256, shape).astype(np.uint8)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_all(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    return folder


def idx_bytes(array):
    array = np.asarray(array, np.uint8)
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def mnist_files(labels=MNIST_LABELS):
    arrays = [noise(len(labels), 4, 5), labels, noise(len(labels), 4, 5, seed=1), labels[::-1]]
    contents = (gzip.compress(idx_bytes(array), mtime=0) for array in arrays)
    return dict(zip(SOURCES["mnist"].md5, contents))


def cifar_files():
    """Two records a file. The label of record r in file n is 2n + r, modulo 10."""
    names = [*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"]
    files = {}
    for n, name in enumerate(names):
        planes = b"".join(bytes([value]) * 1024 for value in (255, 51, n))
        records = (bytes([(2 * n + r) % 10]) + planes for r in (0, 1))
        files[f"cifar-10-batches-bin/{name}"] = b"".join(records)
    return files


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), mtime=0)


def cifar_archive():
    return dict.fromkeys(SOURCES["cifar10"].md5, tarred(cifar_files()))


def chirp(hertz=500, rate=8000, seconds=0.3):
    """A tone that swells and fades while it rises by half."""
    t = np.arange(round(rate * seconds)) / rate
    envelope = 0.8 * np.sin(np.pi * t / seconds) ** 2
    return envelope * np.sin(2 * np.pi * hertz * (t + t**2 / seconds / 4))


def sound_bytes(sound, rate=8000, subtype=None, kind="WAV"):
    buffer = io.BytesIO()
    soundfile.write(buffer, sound, rate, subtype, format=kind)
    return buffer.getvalue()


class Pipe(io.BytesIO):
    """A writer cannot go back in it to finish a header."""

    def seekable(self):
        return False


CODECS = {
    "wav": ("wav", "pcm_s16le"), "flac": ("flac", "flac"), "oga": ("ogg", "flac"),
    "mp3": ("mp3", "libmp3lame"), "opus": ("ogg", "libopus"), "m4a": ("ipod", "aac"),
    "aiff": ("aiff", "pcm_s16be"), "caf": ("caf", "alac"), "webm": ("webm", "libopus"),
}  # fmt: skip


def encoded(sound, rate, suffix, buffer=None):
    """A mono sound as FFmpeg writes it."""
    (kind, codec), buffer = CODECS[suffix], buffer or io.BytesIO()
    frame = av.AudioFrame.from_ndarray(np.float32(sound)[None], "flt", "mono")
    frame.sample_rate, frame.pts = rate, 0
    with av.open(buffer, "w", kind) as file:
        stream = file.add_stream(codec, rate, layout="mono")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


def fsdd_files():
    """Takes 4 and 5 of three digits. Speaker "ann" takes 0.1 s, and "bo" 0.2 s."""
    return {
        f"free-spoken-digit-dataset-1.0.10/recordings/{digit}_{speaker}_{take}.wav": sound_bytes(
            chirp(400 * (digit + 1) + take, seconds=seconds)
        )
        for digit in range(3)
        for speaker, seconds in (("ann", 0.1), ("bo", 0.2))
        for take in (4, 5)
    }


def fsdd_archive():
    return dict.fromkeys(SOURCES["fsdd"].md5, tarred(fsdd_files()))


def qtdb_files():
    """Two samples of seven steps: one step of each class, and then one without a label."""
    buffer = io.BytesIO()
    x = noise(2, 7, 4).astype(np.int16) % 3 - 1
    savemat(
        buffer, {"x": x, "y": np.stack([np.eye(7, 6, dtype=np.uint8)] * 2)}, do_compression=True
    )
    return dict.fromkeys(SOURCES["qtdb"].md5, buffer.getvalue())


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def recording(events):
    """(x, y, polarity, microseconds) tuples in N-MNIST's five bytes each."""
    return b"".join(bytes([x, y]) + (p << 23 | t).to_bytes(3, "big") for x, y, p, t in events)


def nmnist_files(split, each=2):
    return {
        f"{split}/{digit}/{n:05}.bin": recording(
            [(n, digit, 0, 0), (33, 33, 1, 1000 * (n + 1))] * 3
        )
        for digit in range(3)
        for n in range(each)
    }


def nmnist_archives():
    return {f"{split.lower()}.zip": zipped(nmnist_files(split)) for split in ("Train", "Test")}


def shd_bytes(times=None, units=None, labels=(0, 1, 1, 0), keys=(b"zero", b"eins"), chunks=None):
    h5py = require_module("h5py")
    times = times or [[0.0, 0.5, 0.5, 1.25]] * len(labels)
    units = units or [[699, n, n, 0] for n in range(len(times))]
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for name, rows, dtype in (("times", times, np.float16), ("units", units, np.uint16)):
            ragged = file.create_dataset(
                f"spikes/{name}", (len(rows),), h5py.vlen_dtype(dtype), chunks=chunks
            )
            for index, row in enumerate(rows):
                ragged[index] = np.array(row, dtype)
        file["labels"] = np.array(labels, np.uint16)
        if keys:
            file["extra/keys"] = np.array(keys)
    return buffer.getvalue()


def shd_archives():
    return {f"{name}.zip": zipped({name: shd_bytes()}) for name in ("shd_train.h5", "shd_test.h5")}


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def npz_bytes(**arrays):
    return zipped({f"{name}.npy": npy_bytes(array) for name, array in arrays.items()})


def image_bytes(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def assert_same(data, expected):
    assert (data.class_names, data.temporal) == (expected.class_names, expected.temporal)
    for ours, theirs in zip(data.train[:] + data.test[:], expected.train[:] + expected.test[:]):
        assert ours.dtype == theirs.dtype and torch.equal(ours, theirs)
