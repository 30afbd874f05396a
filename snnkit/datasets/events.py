"""Count events into time bins, in an explicit window and without losing any."""

from __future__ import annotations

import math
import numbers
import warnings
from dataclasses import dataclass
from typing import Iterable, Mapping, NamedTuple, Sequence, Union

import numpy as np
import torch
from torch import Tensor

from snnkit import _checks
from snnkit.datasets.common import check_size, option

BINS = 100
MICROSECONDS = 1_000_000

Events = Union[np.ndarray, Mapping[str, np.ndarray]]  # "t", "x", and perhaps "y" and "p"


class Binned(NamedTuple):
    """One recording, at two bytes an event for sensors of up to 65,536 channels."""

    channels: np.ndarray  # the channel of each event in the window, bin after bin
    counts: np.ndarray  # how many of them each bin has
    outside: int  # how many events the window leaves out


@dataclass(frozen=True)
class Window:
    """A sensor, and `bins` equal spans that cover [start, start + duration), in seconds."""

    sensor_size: Sequence[int]  # width, height, polarities
    bins: int
    duration: float
    start: float = 0.0

    def __post_init__(self) -> None:
        size = tuple(self.sensor_size) if isinstance(self.sensor_size, Iterable) else ()
        if len(size) != 3 or size[2] not in (1, 2):
            raise ValueError(
                "sensor_size must be (width, height, 1 or 2 polarities), such as (34, 34, 2), "
                f"got {self.sensor_size!r}."
            )
        if not isinstance(self.start, numbers.Real) or not abs(float(self.start)) < 1e12:
            raise ValueError(f"start must be a time in seconds, got {self.start!r}.")
        if not 1e-6 <= _checks.positive("duration", self.duration) <= 1e6:
            raise ValueError(f"duration must be from 1e-6 to 1e6 seconds, got {self.duration}.")
        plain = {
            "sensor_size": [_checks.whole_number("Each size in sensor_size", n) for n in size],
            "bins": _checks.whole_number("bins", self.bins),
            "duration": float(self.duration),
            "start": float(self.start),
        }
        vars(self).update(plain)
        check_size(4 * math.prod(self.shape), "One binned recording", "Use fewer bins.")

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a binned recording. A sensor with one row has no axis for rows."""
        width, height, polarities = self.sensor_size
        if height > 1:
            return (self.bins, polarities, height, width)
        return (self.bins, polarities, width) if polarities > 1 else (self.bins, width)

    def bin(self, events: Events, source: object) -> Binned:
        """Sort the events of one recording into the bins."""
        channels, times = self._channels(events, source), np.asarray(events["t"])
        if times.dtype.kind == "f":
            if not (np.abs(times) < 2.0**62).all():
                raise ValueError(f"{source} has an event whose time is NaN or infinite.")
            times = np.rint(times)
        # In whole microseconds, so that rounding never moves an event across an edge.
        since = times.astype(np.int64) - round(self.start * MICROSECONDS)
        span = round(self.duration * MICROSECONDS)
        inside = (since >= 0) & (since < span)
        bins, channels = since[inside] * self.bins // span, channels[inside]
        if (bins[1:] < bins[:-1]).any():
            channels = channels[np.argsort(bins, kind="stable")]
        counts = np.bincount(bins, minlength=self.bins).astype(np.int32)
        return Binned(channels, counts, len(times) - len(bins))

    def _channels(self, events: Events, source: object) -> np.ndarray:
        fields = (events.dtype.names or ()) if isinstance(events, np.ndarray) else events
        width, height, polarities = self.sensor_size
        channels = np.zeros(len(events["t"]), np.int64)
        for name, size in (("p", polarities), ("y", height), ("x", width)):
            if name == "p" and size == 1:
                continue  # Tonic gives such events the polarity 1
            if name not in fields:
                if size == 1:
                    continue
                raise ValueError(
                    f"{source} has no field {name!r}, which sensor_size={tuple(self.sensor_size)} "
                    "calls for. Give that axis the size 1."
                )
            values = np.asarray(events[name])
            values = np.where(values == -1, 0, values) if name == "p" else values
            fits = (values >= 0) & (values < size)
            fits = fits & (values % 1 == 0) if values.dtype.kind == "f" else fits
            if not fits.all():
                first = int(fits.argmin())
                raise ValueError(
                    f"{source}: event {first + 1} has {name} = {values[first]}, but the sensor's "
                    f"{name} is a whole number from 0 to {size - 1}. The recording is damaged, or "
                    "needs another sensor_size=(width, height, polarities)."
                )
            channels = channels * size + values.astype(np.int64)
        return channels.astype(np.uint16 if width * height * polarities <= 2**16 else np.uint32)

    def bin_all(self, recordings: Iterable[tuple[object, Events]], source: object) -> list[Binned]:
        """Bin (name, events) pairs, one at a time, and warn of events that are left out."""
        binned, size = [], 0
        for name, events in recordings:
            binned.append(self.bin(events, name))
            size += binned[-1].channels.nbytes + binned[-1].counts.nbytes
            check_size(size, source)
        outside = sum(recording.outside for recording in binned)
        if outside:
            total = outside + sum(len(recording.channels) for recording in binned)
            warnings.warn(
                f"{source}: {outside:,} of {total:,} events ({outside / total:.2%}) lie outside "
                f"the window from {self.start:g} s to {self.start + self.duration:g} s, and are "
                f"left out. To keep them, change {option('start')} or {option('duration')}.",
                stacklevel=2,
            )
        return binned

    def frames(self, recordings: Sequence[Binned]) -> Tensor:
        """Event counts `[B, T, ...]`. Time is outermost in memory, as networks want it."""
        batch, size = len(recordings), math.prod(self.shape[1:])
        check_size(4 * self.bins * batch * size, f"A batch of {batch:,}", "Take fewer at a time.")
        frames = torch.from_numpy(np.zeros(self.bins * batch * size, np.float32))
        starts = np.arange(self.bins) * batch * size
        for b, (channels, counts, _) in enumerate(recordings):
            places = torch.from_numpy(np.repeat(starts + b * size, counts) + channels)
            frames.index_add_(0, places, frames.new_ones(()).expand(len(places)))
        return frames.view(self.bins, batch, *self.shape[1:]).transpose(0, 1)


def is_events(sample: object) -> bool:
    """Whether `sample` is a structured array of events, as Tonic's data sets give."""
    return isinstance(sample, np.ndarray) and {"t", "x"} <= set(sample.dtype.names or ())


def check_events(events: np.ndarray) -> np.ndarray:
    """Return `events` if they are such an array."""
    if not is_events(events) or events.ndim != 1:
        got = f"an array of {events.dtype}" if hasattr(events, "dtype") else type(events).__name__
        raise TypeError(
            "Events must be a structured array with one axis and the fields t, x and perhaps y "
            f"and p, got {got}. numpy.rec.fromarrays([t, x], names='t,x') makes one."
        )
    return events


def bin_events(
    events: np.ndarray,
    *,
    sensor_size: Sequence[int],
    bins: int,
    duration: float,
    start: float = 0.0,
) -> Tensor:
    """Count events in `bins` equal spans from `start` up to, but not at, `start + duration`.

    Every event in that window is counted once, and a warning reports any outside it.

    Args:
        events: a structured array with the fields `t` (microseconds, as in Tonic), `x`, and
            perhaps `y` and `p`.
        sensor_size: (width, height, polarities). The result is `[bins, polarities, height,
            width]`, or `[bins, width]` for (width, 1, 1).
        duration, start: in seconds.

    >>> import numpy as np
    >>> events = np.rec.fromarrays([[0, 10, 1500], [0, 0, 1]], names="t,x")
    >>> bin_events(events, sensor_size=(2, 1, 1), bins=2, duration=0.002)
    tensor([[2., 0.],
            [0., 1.]])
    """
    window, name = Window(sensor_size, bins, duration, start), "The recording"
    return window.frames(window.bin_all([(name, check_events(events))], name))[0]
