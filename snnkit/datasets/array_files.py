"""Get the arrays out of NumPy's and MATLAB's files, without unpickling anything."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import IO, Sequence

import numpy as np

from snnkit.datasets import folders
from snnkit.datasets.common import check_size, parsing

NPY = (".npy",)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an .npz or .mat file, or of a folder of .npy files, by name.

    The one array of an .npy file is called "x".
    """
    if path.is_dir():
        files = named_files(path)
        check_size(sum(file.stat().st_size for file in files.values()), path)
        return {name: read_arrays(file)["x"] for name, file in files.items()}
    if path.suffix.lower() == ".mat":
        return _read_matlab(path)
    with parsing(path, "a NumPy file"), path.open("rb") as file:
        if path.suffix.lower() in NPY:
            check_size(path.stat().st_size, path)
            return {"x": _read_array(file, str(path))}
        archive = zipfile.ZipFile(file)
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        check_size(sum(member.file_size for member in members.values()), path)
        return {key: _read_array(archive.open(m), f"{path}: {key!r}") for key, m in members.items()}


def named_files(folder: Path) -> dict[str, Path]:
    """The .npy files under a folder. Both `train_x.npy` and `train/x.npy` are "train_x"."""
    files = (file for file in folders.walk(folder) if file.suffix.lower() in NPY)
    return {"_".join(file.relative_to(folder).with_suffix("").parts): file for file in files}


def _read_array(stream: IO[bytes], source: str) -> np.ndarray:
    try:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise ValueError(
            f"{source} holds Python objects, which would have to be unpickled, and that can run "
            "code. Save text with array.astype(str), and pad sequences of unequal length."
        ) from None
    if stream.read(1):  # reading to the end also has zipfile test its checksum
        raise ValueError(f"{source} holds more than its shape, {array.shape}. Save it again.")
    return array


def _read_matlab(path: Path) -> dict[str, np.ndarray]:
    from scipy import io, sparse

    arrays = {}
    with parsing(path, "a MATLAB file from save -v7 or earlier"), path.open("rb") as file:
        check_size(sum(8 * np.prod(shape, dtype=float) for _, shape, _ in io.whosmat(file)), path)
        # Without mat_dtype, whole numbers come in the narrow type that they were packed in.
        for name, value in io.loadmat(file, mat_dtype=True).items():
            array = value.toarray() if sparse.issparse(value) else np.asarray(value)
            if array.dtype == object and all(np.size(cell) == 1 for cell in array.flat):
                array = np.array([cell.item() for cell in array.flat])  # a cell array of labels
            if not name.startswith("__"):  # MATLAB has no vectors, only matrices of one row
                arrays[name] = array[0] if array.ndim == 2 and len(array) == 1 else array
    return arrays


def stacked(files: Sequence[Path], source: Path) -> dict[str, np.ndarray]:
    """Files of one sample each as the array "x", padded and with "lengths" if theirs differ."""
    check_size(sum(file.stat().st_size for file in files), source)
    samples = [np.atleast_1d(read_arrays(file)["x"]) for file in files]
    for file, x in zip(files, samples):
        if x.shape[1:] != samples[0].shape[1:] or not x.size:
            raise ValueError(
                f"{file} has the shape {x.shape}, and {files[0].name} {samples[0].shape}. Samples "
                "may differ only in their first axis, which is then time, and may not be empty."
            )
    lengths = np.array([len(x) for x in samples])
    check_size(len(files) * max(x.nbytes for x in samples), source)
    axes = [(0, 0)] * (samples[0].ndim - 1)
    x = np.stack([np.pad(x, [(0, lengths.max() - len(x)), *axes], "edge") for x in samples])
    return {"x": x, "lengths": lengths} if np.ptp(lengths) else {"x": x}
