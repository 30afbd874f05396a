"""Count events into time bins, in an explicit window and without losing any."""

from __future__ import annotations

import math
import numbers
import warnings
from dataclasses import asdict, dataclass, replace
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence, Tuple, Union

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from snnkit import _checks
from snnkit.datasets.common import check_size, notify, option
from snnkit.datasets.containers import Index, Samples
from snnkit.datasets.labels import number_classes

BINS = 100
MICROSECONDS = 1_000_000
_UNITS = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}  # in microseconds
_LONGEST = 1e6  # seconds in a window

Events = Union[np.ndarray, Mapping[str, np.ndarray]]  # "t", "x", and perhaps "y" and "p"
Named = Tuple[object, Events]  # a recording, after what messages call it


class Binned(NamedTuple):
    """One recording, at two bytes an event for sensors of up to 65,536 channels."""

    channels: np.ndarray  # the channel of each event in the window, bin after bin
    counts: np.ndarray  # how many of them each bin has


def microseconds(times: np.ndarray, unit: str, source: object) -> np.ndarray:
    """Times as whole microseconds, so that rounding moves no event across the edge of a bin."""
    if times.dtype.kind == "f" or unit != "us":
        times = np.rint(times.astype(np.float64) * _UNITS[unit])
        if not (np.abs(times) < 2.0**62).all():
            raise ValueError(f"{source} has an event whose time is NaN, infinite or too large.")
    return times.astype(np.int64)


@dataclass
class Window:
    """A sensor, and `bins` equal spans from `start`, as `bin_events` describes them."""

    sensor_size: Sequence[int]  # width, height, polarities
    bins: int
    duration: float
    start: float | str = 0.0
    time_unit: str | None = None

    def __post_init__(self) -> None:
        size = tuple(self.sensor_size) if isinstance(self.sensor_size, Iterable) else ()
        if len(size) != 3 or size[2] not in (1, 2):
            raise ValueError(
                "sensor_size must be (width, height, 1 or 2 polarities), such as (34, 34, 2), "
                f"got {self.sensor_size!r}."
            )
        is_time = isinstance(self.start, numbers.Real) and abs(float(self.start)) < 1e12
        if not is_time and self.start != "first":
            raise ValueError(f"start must be a time in seconds, or 'first'; got {self.start!r}.")
        if not 1e-6 <= _checks.positive("duration", self.duration) <= _LONGEST:
            raise ValueError(f"duration must be from 1e-6 to 1e6 seconds, got {self.duration}.")
        if self.time_unit is not None:
            _checks.one_of("time_unit", self.time_unit, _UNITS)
        self.sensor_size = [_checks.whole_number("Each size in sensor_size", n) for n in size]
        self.bins = _checks.whole_number("bins", self.bins)
        self.duration = float(self.duration)
        self.start = float(self.start) if is_time else "first"
        check_size(4 * math.prod(self.shape), "One binned recording", "Use fewer bins.")

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a binned recording. A sensor with one row has no axis for rows."""
        width, height, polarities = self.sensor_size
        if height > 1:
            return (self.bins, polarities, height, width)
        return (self.bins, polarities, width) if polarities > 1 else (self.bins, width)

    def times(self, events: Events, source: object) -> np.ndarray:
        """Whole microseconds since the start."""
        times = microseconds(np.asarray(events["t"]), self.time_unit or "us", source)
        if isinstance(self.start, str) or self.has_dates(events):
            return times - times.min() if len(times) else times
        return times - round(self.start * MICROSECONDS)

    def has_dates(self, events: Events) -> bool:
        """Whether no window from 0 could reach these times, as with those counted from 1970."""
        first = float(events["t"][0]) if len(events["t"]) else 0
        return self.start == 0 and first * _UNITS[self.time_unit or "us"] > _LONGEST * MICROSECONDS

    def check_unit(self, recordings: Iterable[Named], source: object) -> Iterator[Named]:
        """Pass the recordings on, then refuse floats that are too small to be microseconds."""
        latest, fractions = 0.0, False
        for name, events in recordings:
            yield name, events
            times = np.asarray(events["t"])
            if self.time_unit is None and times.dtype.kind == "f" and len(times):
                relative = self.start == "first" or float(times[0]) > 1e9  # seconds since 1970
                latest = max(latest, float(np.ptp(times) if relative else times.max()))
                fractions = fractions or bool((times % 1).any())
        # They fit the window if read as seconds or, where they have fractions, as milliseconds.
        if 0 < latest <= self.duration * (1000 if fractions else 1):
            raise ValueError(
                f"{source}: the times are floats that span only {latest:g}, which is too little "
                "for microseconds. Give their unit to bin_events or Recordings.from_dataset: "
                "time_unit='s', 'ms' or 'us'."
            )

    def bin(self, events: Events, source: object) -> Binned:
        """Sort the events of one recording into the bins."""
        channels, since = self._channels(events, source), self.times(events, source)
        span = round(self.duration * MICROSECONDS)
        inside = (since >= 0) & (since < span)
        bins, channels = since[inside] * self.bins // span, channels[inside]
        if (bins[1:] < bins[:-1]).any():
            channels = channels[np.argsort(bins, kind="stable")]
        return Binned(channels, np.bincount(bins, minlength=self.bins).astype(np.int32))

    def _channels(self, events: Events, source: object) -> np.ndarray:
        fields = (events.dtype.names or ()) if isinstance(events, np.ndarray) else events
        width, height, polarities = self.sensor_size
        channels = np.zeros(len(events["t"]), np.int64)
        for name, size in (("p", polarities), ("y", height), ("x", width)):
            if size == 1 and (name == "p" or name not in fields):
                continue  # with one polarity, Tonic calls it 1
            if name not in fields:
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

    def covering(self, recordings: Iterable[Named], source: object, least: float) -> Window:
        """The window that ends just past the last event, but lasts at least `least` seconds."""
        last = longest = 0
        for name, events in self.check_unit(recordings, source):
            if len(times := self.times(events, name)):
                last, longest = max(last, int(times.max())), max(longest, int(np.ptp(times)))
        start, shorter_than_a_bin = self.start, 0 < longest < last / max(self.bins, BINS)
        if start == 0 and shorter_than_a_bin and last >= least * MICROSECONDS:
            notify(f"{source}: the clock runs on, so each recording starts at its first event.")
            start, last = "first", longest
        return replace(self, start=start, duration=max(least, (last + 1) / MICROSECONDS))


class Recordings(Samples):
    """A data set of event recordings. A sample is float32 counts `[T, ...]`.

    As with `Samples`, several indices give a batch `[B, T, ...]`. Only the events are stored.

    >>> import numpy as np
    >>> events = np.array([(1500, 2)], dtype=[("t", int), ("x", int)])
    >>> Recordings.from_dataset([(events, 0)], sensor_size=(3, 1, 1), bins=2, duration=0.002)[0]
    (tensor([[0., 0., 0.],
            [0., 0., 1.]]), 0)
    """

    def __init__(self, binned: Sequence[Binned], labels: ArrayLike, window: Window) -> None:
        self._binned, self._window = binned, window
        self.labels, self.temporal = torch.as_tensor(labels), True

    @classmethod
    def from_dataset(
        cls,
        dataset: Sequence[tuple[np.ndarray, Any]],
        *,
        bins: int = BINS,
        duration: float | None = None,
        start: float | str = 0.0,
        sensor_size: Sequence[int] | None = None,
        time_unit: str | None = None,
    ) -> Recordings:
        """Read (events, label) pairs, such as a Tonic data set without a transform.

        The arguments are those of `bin_events`. `sensor_size` defaults to the data set's own, and
        `duration` to just past the last event: state it, to bin two data sets alike.
        """
        size = getattr(dataset, "sensor_size", ()) if sensor_size is None else sensor_size
        labels: list[Any] = [None] * _checks.whole_number("The number of recordings", len(dataset))

        def every() -> Iterable[Named]:
            for index in range(len(dataset)):
                events, label = dataset[index]
                labels[index] = label.item() if hasattr(label, "item") else label
                if not is_events(events) or events.ndim != 1:
                    raise TypeError(
                        "Events must be a structured array with one axis and the fields t, x and "
                        f"perhaps y and p, got {getattr(events, 'dtype', type(events).__name__)}. "
                        "numpy.rec.fromarrays([t, x], names='t,x') makes one."
                    )
                yield f"Recording {index}", events

        source = "The events" if type(dataset) is list else type(dataset).__name__
        samples = read(every, source, size, bins, duration, start, time_unit=time_unit)
        if any(isinstance(label, str) for label in labels):
            labels = number_classes(labels, source=source)[0][0].tolist()
        return cls(samples._binned, labels, samples._window)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return self._window.shape

    @property
    def window(self) -> dict[str, Any]:
        """The keywords with which `from_dataset` bins other recordings in the same way."""
        return {name: value for name, value in asdict(self._window).items() if value is not None}

    def subset(self, indices: Index) -> Recordings:
        part = Recordings(self._chosen(indices), self.labels[indices], self._window)
        part.origin = self.origin and self.origin.subset(indices)
        return part

    def contents(self) -> Iterator[bytes]:
        return (counts.tobytes() + channels.tobytes() for channels, counts in self._binned)

    def _chosen(self, index: Index) -> list[Binned]:
        return [self._binned[n] for n in torch.arange(len(self))[index].reshape(-1).tolist()]

    def _inputs_at(self, index: Index) -> Tensor:
        """Event counts `[B, T, ...]`. Time is outermost in memory, as networks want it."""
        chosen, (bins, *sensor) = self._chosen(index), self.sample_shape
        batch, size = len(chosen), math.prod(sensor)
        check_size(4 * bins * batch * size, f"A batch of {batch:,}", "Take fewer at a time.")
        frames = torch.from_numpy(np.zeros(bins * batch * size, np.float32))
        starts = np.arange(bins) * batch * size
        for b, (channels, counts) in enumerate(chosen):
            indices = torch.from_numpy(np.repeat(starts + b * size, counts) + channels)
            frames.index_add_(0, indices, frames.new_ones(()).expand(len(indices)))
        frames = frames.view(bins, batch, *sensor).transpose(0, 1)
        return frames[0] if self.labels[index].dim() < self.labels.dim() else frames


def read(
    recordings: Callable[[], Iterable[Named]],
    source: object,
    sensor_size: Sequence[int],
    bins: int,
    duration: float | None,
    start: float | str,
    least: float = 0,
    time_unit: str | None = None,
) -> Recordings:
    """Bin all that `recordings()` gives, with placeholders for labels.

    Without a `duration`, the window holds every event, and lasts at least `least` seconds.
    """
    window = Window(sensor_size, bins, 1.0 if duration is None else duration, start, time_unit)
    if duration is None:
        window = window.covering(recordings(), source, least)
    binned, size, total, dated = [], 0, 0, False
    for name, events in window.check_unit(recordings(), source):
        binned.append(window.bin(events, name))
        total, dated = total + len(events["t"]), dated or window.has_dates(events)
        size += binned[-1].channels.nbytes + binned[-1].counts.nbytes
        check_size(size, source)
    if dated:
        notify(f"{source}: times look like dates, so a window starts at its first event.")
    if outside := total - sum(len(recording.channels) for recording in binned):
        opens = "the first event" if dated or window.start == "first" else f"{window.start:g} s"
        warnings.warn(
            f"{source}: {outside:,} of {total:,} events ({outside / total:.2%}) lie outside the "
            f"window of {window.duration:g} s from {opens}, and are left out. To keep them, change "
            f"{option('start')} or {option('duration')}.",
            stacklevel=3,
        )
    return Recordings(binned, torch.zeros(len(binned)), window)


def bin_events(
    events: np.ndarray,
    *,
    sensor_size: Sequence[int],
    bins: int,
    duration: float,
    start: float | str = 0.0,
    time_unit: str | None = None,
) -> Tensor:
    """Count events in `bins` equal spans from `start` up to, but not at, `start + duration`.

    Every event in that window is counted once, and a warning reports any outside it.

    Args:
        events: a structured array with the fields `t`, `x`, and perhaps `y` and `p`.
        sensor_size: (width, height, polarities). The result is `[bins, polarities, height,
            width]`, or `[bins, width]` for (width, 1, 1).
        duration, start: in seconds. With `start="first"` the window opens at the first event, as
            it does by default for times that are counted from 1970.
        time_unit: that of `t`: "s", "ms", "us" or "ns". By default microseconds, as in Tonic;
            but floats that are too small for that are refused.

    >>> import numpy as np
    >>> events = np.rec.fromarrays([[0, 10, 1500], [0, 0, 1]], names="t,x")
    >>> bin_events(events, sensor_size=(2, 1, 1), bins=2, duration=0.002)
    tensor([[2., 0.],
            [0., 1.]])
    """
    window = asdict(Window(sensor_size, bins, duration, start, time_unit))
    return Recordings.from_dataset([(events, 0)], **window)[0][0]


def is_events(sample: object) -> bool:
    """Whether `sample` is a structured array of events, as Tonic's data sets give."""
    return isinstance(sample, np.ndarray) and {"t", "x"} <= set(sample.dtype.names or ())
