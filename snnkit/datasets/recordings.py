"""A data set of event recordings, which are counted into time bins a batch at a time."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Callable, Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from snnkit import _checks
from snnkit.datasets.containers import Index, Samples
from snnkit.datasets.events import BINS, Binned, Named, Window, is_events
from snnkit.datasets.labels import number_classes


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
                yield f"Recording {index}", _checked(events)

        source = type(dataset).__name__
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
        frames = self._window.frames(self._chosen(index))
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
    binned = window.bin_all(recordings(), source)
    return Recordings(binned, torch.zeros(len(binned)), window)


def _checked(events: np.ndarray) -> np.ndarray:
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
    window, name = Window(sensor_size, bins, duration, start, time_unit), "The recording"
    return window.frames(window.bin_all([(name, _checked(events))], name))[0]
