"""Read sound files as spectrograms."""

from __future__ import annotations

import io
import math
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterable, Sequence, Tuple

import numpy as np
import torch
from torch import Tensor

from snnkit import _checks
from snnkit.datasets.common import check_size, notify, parsing
from snnkit.datasets.containers import Samples
from snnkit.functional.encode import spectrogram

SUFFIXES = (
    ".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".aiff", ".aif",
    ".aifc", ".caf", ".au", ".wma", ".amr", ".3gp", ".mp4", ".webm", ".mka", ".w64", ".wv", ".sph",
)  # fmt: skip
_FFMPEG = {
    # Without this list, a playlist could make FFmpeg open other files or addresses.
    "format_whitelist": "wav,w64,flac,ogg,mp3,mov,aac,aiff,caf,au,asf,amr,matroska,wv,nistsphere",
    "max_probe_packets": "1",  # a search of each WAV file for other codecs takes ten times as long
}
_SILENCE = 1e-4  # of full scale: the dither in a silent 16-bit file stays below it
_PADDING = 0.02  # seconds of zeros, which no microphone gives
_UNKNOWN_SIZE = 0x7FFF0000  # a program that writes to a pipe puts this or more in the header

Decoder = Callable[[bytes, object], Tuple[np.ndarray, int]]


def _decode(content: bytes, source: object) -> tuple[np.ndarray, int]:
    """A file's sound as `[samples, channels]`, and its sample rate."""
    import av

    # That search costs time for each byte of the first packet, and decoding for each packet.
    options = {**_FFMPEG, "max_size": str(1024 + 16 * math.isqrt(len(content)))}
    if _is_unfinished(content):
        options["ignore_length"] = "1"
    pieces, size = [], 0
    opened = partial(av.open, io.BytesIO(content), "r", options=options, metadata_errors="ignore")
    with parsing(source, "a sound file"), opened() as file:
        stream = file.streams.audio[0]
        interleaver = av.AudioResampler(stream.format.packed)  # which costs nothing for WAV files
        for decoded in file.decode(stream):
            for frame in interleaver.resample(decoded):
                pieces.append(frame.to_ndarray().reshape(frame.samples, -1))
                size += 4 * pieces[-1].size
                check_size(size, source)
        # The length of a bare MP3 or AAC stream is a guess, unless a header gave its start too.
        guessed = file.format.name in ("mp3", "aac") and not stream.start_time
        promised = 0 if guessed else (stream.duration or 0) * (stream.time_base or 0)
    if not pieces or sum(map(len, pieces)) < pieces[0].shape[1]:
        raise ValueError(f"{source} is empty: it has a header, but no sound.")
    sound, rate = np.concatenate(pieces), frame.sample_rate
    if len(sound) / rate < 0.95 * promised - 0.05:  # codecs drop a short lead-in
        notify(f"{source} seems cut short, and is read as far as it goes: {len(sound) / rate:g} s.")
    return sound, rate


def _stated_size(content: bytes) -> int:
    """The size that a WAV file's header states. Decoders silently take the smaller one."""
    return 8 + int.from_bytes(content[4:8], "little") if content[:4] == b"RIFF" else len(content)


def _is_unfinished(content: bytes) -> bool:
    """Whether more sound follows the stated end, as when a recorder was stopped abruptly."""
    rest = content[_stated_size(content) :]
    return len(rest) > 8 and rest[:3].upper() not in (b"ID3", b"LIS", b"TAG")


def _sound(content: bytes, source: object, decode: Decoder) -> tuple[Tensor, int]:
    """A sound from -1 to 1, without the long runs of zeros that an editor leaves at its ends."""
    if not content:
        raise ValueError(f"{source} is empty.")
    if len(content) + 8 < (stated := _stated_size(content)) < _UNKNOWN_SIZE:
        raise ValueError(f"{source} is cut short: it holds {len(content):,} of {stated:,} bytes.")
    decoded, rate = decode(content, source)
    sound = decoded.astype(np.float32)
    if decoded.dtype.kind != "f":
        sound = sound / np.float32(2.0 ** (8 * decoded.itemsize - 1)) - (decoded.dtype.kind == "u")
    if not np.isfinite(sound).all():
        raise ValueError(f"{source} is damaged: it holds values that are NaN or infinite.")
    if np.ptp(sound, axis=0).max() < _SILENCE:
        raise ValueError(f"{source} is silent.")
    filled = np.flatnonzero(sound.any(1))
    start, end, long = filled[0], filled[-1] + 1, _PADDING * rate
    kept = sound[start if start > long else 0 : end if len(sound) - end > long else None]
    return torch.from_numpy(kept if len(kept) > long else sound), rate


def spectrograms(
    files: Iterable[tuple[Path, bytes]], settings: dict[str, Any], source: Path, decode: Decoder
) -> Samples:
    """The spectrogram of each (file, content). One error lists the files that cannot be used."""
    sequences, faults, low_rates, size = [], [], [], 0
    for file, content in files:
        try:
            sound, rate = _sound(content, file, decode)
        except ValueError as error:
            faults.append(str(error))
            continue
        with parsing(file, "a sound at a usable sample rate"):
            levels = spectrogram(sound, rate, **settings)
        audible = np.flatnonzero(levels.numpy().any(1)).tolist() or [0]
        sequences.append(levels[audible[0] : audible[-1] + 1].clone())
        if rate < 2 * settings["highest"]:
            low_rates.append(f"{file} has a sample rate of {rate:,} Hz")
        size += 4 * sequences[-1].numel()
        check_size(size, source)
    if faults:
        listed = "\n  ".join([*faults[:20], "and more"] if faults[20:] else faults)
        these = f"these {len(faults)} files" if faults[1:] else "this file"
        raise ValueError(f"{source}: replace or remove {these}.\n  {listed}")
    if low_rates:
        others = f", and {len(low_rates) - 1:,} more files have one" if low_rates[1:] else ""
        notify(
            f"{low_rates[0]}{others}, too low to fill the bands up to {settings['highest']:g} Hz."
        )
    return Samples(sequences, torch.zeros(len(sequences)), temporal=True)


def checked(bands: int, hop: float, highest: float) -> dict[str, Any]:
    """The keywords of `encode.spectrogram`, as a layout records them."""
    if not 1e-3 <= _checks.positive("hop", hop) <= 1:
        raise ValueError(f"hop is in seconds, from 0.001 to 1, such as 0.01; got {hop}.")
    return {
        "bands": _checks.whole_number("bands", bands, most=512),
        "hop": float(hop),
        "highest": _checks.positive("highest", highest),
    }


def read(
    files: Sequence[Path],
    source: Path,
    *,
    bands: int = 32,
    hop: float = 0.01,
    highest: float = 4000,
) -> tuple[Samples, dict[str, Any]]:
    """A spectrogram from each file, and their layout."""
    settings = checked(bands, hop, highest)
    check_size(max(file.stat().st_size for file in files), f"The longest sound in {source}")
    contents = ((file, file.read_bytes()) for file in files)
    return spectrograms(contents, settings, source, _decode), {"sound": settings}
