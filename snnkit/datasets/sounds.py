"""Read folders of sound files by class, as spectrograms."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import Any, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from snnkit import _checks
from snnkit.datasets import folders, labels
from snnkit.datasets.common import check_size, notify, parsing
from snnkit.datasets.containers import Data, Samples, make_data
from snnkit.functional.encode import spectrogram

SUFFIXES = (".wav", ".wave", ".flac", ".ogg", ".mp3")
_SILENCE = 1e-4  # of full scale: the dither in a silent 16-bit file stays below it
_PADDING = 0.02  # seconds of zeros, which no microphone gives
# libsndfile reads what is left of a cut WAV file, and says so only in its log.
_CUT = re.compile(r"^data : (\d+) \(should be (\d+)\)", re.MULTILINE)
_PERHAPS_CUT = re.compile("end-of-stream bit|Junk after the last page|from 'ds64' chunk")
_UNKNOWN_SIZE = 0x7FFF0000  # a program that writes to a pipe puts this or more in the header


def decode(content: bytes, source: object) -> tuple[Tensor, int]:
    """A file's sound as float32 `[samples, channels]`, and its sample rate."""
    import soundfile

    if not content:
        raise ValueError(f"{source} is empty.")
    try:
        with soundfile.SoundFile(io.BytesIO(content)) as file:
            check_size(4 * file.frames * file.channels, source)
            sound = file.read(file.frames, "float32", always_2d=True)
            rate, kind, promised, log = file.samplerate, file.format, file.frames, file.extra_info
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise ValueError(f"{source} is damaged, or is not a sound file ({cause}).") from None
    if (cut := _CUT.search(log)) and int(cut[2]) + 1 < int(cut[1]) < _UNKNOWN_SIZE:
        raise ValueError(
            f"{source} is cut short: it holds {int(cut[2]):,} of {int(cut[1]):,} bytes of sound."
        )
    if len(sound) < sound.shape[1]:
        raise ValueError(f"{source} is empty: it has a header, but no sound.")
    if not np.isfinite(sound).all():
        raise ValueError(f"{source} is damaged: it holds values that are NaN or infinite.")
    if np.ptp(sound, axis=0).max() < _SILENCE:
        raise ValueError(f"{source} is silent.")
    if len(sound) < 0.99 * promised or _PERHAPS_CUT.search(log):  # an MP3's length is an estimate
        notify(f"{source} seems cut short, and is read as far as it goes: {len(sound) / rate:g} s.")
    if str(source).lower().endswith(".wav") and kind not in ("WAV", "WAVEX", "RF64"):
        notify(f"{source} is named as a WAV file, but holds {kind}, and is read as that.")
    return torch.from_numpy(sound), rate


def hear_all(
    files: Iterable[tuple[object, bytes]], settings: dict[str, Any], source: object
) -> list[Tensor]:
    """The spectrogram of each (name, content). One error lists the files that cannot be used."""
    heard, faults, narrow, size = [], [], [], 0
    for name, content in files:
        try:
            sound, rate = decode(content, name)
        except ValueError as error:
            faults.append(str(error))
            continue
        with parsing(name, "a sound at a usable sample rate"):
            heard.append(_trimmed(spectrogram(_unpadded(sound, rate), rate, **settings)))
        if rate < 2 * settings["highest"]:
            narrow.append(f"{name} has a sample rate of {rate:,} Hz")
        size += 4 * heard[-1].numel()
        check_size(size, source)
    if len(faults) == 1:
        raise ValueError(f"{faults[0]} Replace it, or remove it.")
    if faults:
        listed = "\n  ".join(faults[:20]) + (
            f"\n  and {len(faults) - 20} more" * (len(faults) > 20)
        )
        raise ValueError(f"{source}: replace or remove these {len(faults)} files.\n  {listed}")
    if narrow:
        others = f", and {len(narrow) - 1:,} more files have one" if narrow[1:] else ""
        notify(f"{narrow[0]}{others}, too low to fill the bands up to {settings['highest']:g} Hz.")
    return heard


def _unpadded(sound: Tensor, rate: int) -> Tensor:
    """A sound without the long runs of zeros that an editor leaves at its ends."""
    filled = sound.any(1).nonzero()[:, 0]
    start, end, long = int(filled[0]), int(filled[-1]) + 1, _PADDING * rate
    kept = sound[start if start > long else 0 : end if len(sound) - end > long else None]
    return kept if len(kept) > long else sound


def _trimmed(levels: Tensor) -> Tensor:
    """A spectrogram without the silent steps at its ends."""
    audible = levels.any(1).nonzero()[:, 0].tolist() or [0]
    return levels[audible[0] : audible[-1] + 1].clone()


def hear_files(files: Sequence[Path], settings: dict[str, Any], source: object) -> list[Tensor]:
    check_size(max(file.stat().st_size for file in files), f"The longest sound in {source}")
    return hear_all(((file, file.read_bytes()) for file in files), settings, source)


def checked(bands: int, hop: float, highest: float) -> dict[str, Any]:
    """The keywords of `encode.spectrogram`, as a layout records them."""
    if not 1e-3 <= _checks.positive("hop", hop) <= 1:
        raise ValueError(f"hop is in seconds, from 0.001 to 1, such as 0.01; got {hop}.")
    return {
        "bands": _checks.whole_number("bands", bands, most=512),
        "hop": float(hop),
        "highest": _checks.positive("highest", highest),
    }


def read(folder: Path, *, bands: int = 32, hop: float = 0.01, highest: float = 4000) -> Data:
    """`<class>/<sound>`, or `train/` and `test/` of those."""
    settings = checked(bands, hop, highest)
    files, classes = zip(*folders.by_class(folder, SUFFIXES))
    numbers, names = labels.number_classes(*classes, source=folder)
    every = [file for part in files for file in part]
    heard = hear_files(every, settings, folder)
    _note_copies(every, heard, torch.cat(numbers).tolist())
    inputs = (heard[: len(files[0])], heard[len(files[0]) :])
    parts = [Samples(x, y, temporal=True) for x, y in zip(inputs, numbers)]
    return make_data(parts, names, sound=settings)


def _note_copies(files: Sequence[Path], heard: Sequence[Tensor], classes: Sequence[int]) -> None:
    """A sound that is filed under two classes has the wrong label in one of them."""
    seen: dict[int, tuple[Path, int]] = {}
    for file, levels, label in zip(files, heard, classes):
        other, other_label = seen.setdefault(hash(levels.numpy().tobytes()), (file, label))
        if other_label != label:
            notify(f"{file} and {other} are the same sound in two classes, so one is mislabelled.")
