"""Binning, and the readers of N-MNIST's and SHD's layouts."""

import pickle
import sys
import warnings
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import snnkit as sk
from snnkit.datasets import Recordings, bin_events, load, load_inputs
from tests.datasets import files
from tests.datasets.files import assert_same, recording, write, write_all
from tests.tools import require_module

TONIC = [("x", int), ("y", int), ("t", int), ("p", int)]
EVENT = st.tuples(st.integers(0, 2), st.integers(0, 1), st.integers(-20, 140), st.integers(0, 1))


@given(st.lists(EVENT, max_size=40), st.integers(1, 17), st.integers(-10, 40), st.integers(1, 99))
def test_each_event_in_the_window_is_counted_once_in_its_bin(events, bins, start, span):
    expected = torch.zeros(bins, 2, 2, 3)
    for x, y, t, p in events:
        if start <= t < start + span:
            expected[int(Fraction(t - start, span) * bins), p, y, x] += 1
    window = {"bins": bins, "start": start / 1e6, "duration": span / 1e6}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        frames = bin_events(np.array(events, TONIC), sensor_size=(3, 2, 2), **window)
    assert torch.equal(frames, expected)
    lost = len(events) - int(expected.sum())
    assert [f"{lost} of {len(events)} events" in str(w.message) for w in caught] == [True][:lost]


def test_a_lone_event_keeps_its_time():
    """Bins that began at the first event would move it to step 0, or lose it."""
    event = np.array([(0, 0, 70_000, 1)], TONIC)
    frames = bin_events(event, sensor_size=(1, 1, 1), bins=10, duration=0.1)
    assert frames.flatten().tolist() == [0] * 7 + [1, 0, 0]


def test_narrow_types_never_wrap():
    narrow = [("x", "i2"), ("y", "u1"), ("t", "u4"), ("p", bool)]
    events = np.array([(639, 255, 4_000_000_000, True)] * 300, narrow)
    frames = bin_events(events, sensor_size=(640, 256, 2), bins=3, duration=4200)
    assert frames[2, 1, 255, 639] == frames.sum() == 300


@pytest.mark.parametrize(
    "event, changes, message",
    [
        ((3, 0, 0, 0), {}, "event 1 has x = 3"),
        ((0, -1, 0, 0), {}, "event 1 has y = -1"),
        ((0, 0, 0, 2), {}, "event 1 has p = 2"),
        ((0, 0, 0, 0), {"bins": 0}, "bins must be at least 1"),
        ((0, 0, 0, 0), {"bins": 10**10}, "limit is 8 GiB"),
        ((0, 0, 0, 0), {"duration": 0}, "duration must"),
        ((0, 0, 0, 0), {"start": float("nan")}, "start must"),
        ((0, 0, 0, 0), {"time_unit": "h"}, "time_unit must"),
        ((0, 0, 0, 0), {"sensor_size": (3, 2)}, "sensor_size must"),
    ],
)
def test_bad_events_and_windows(event, changes, message):
    window = {"sensor_size": (3, 2, 2), "bins": 2, "duration": 1, **changes}
    with pytest.raises(ValueError, match=message):
        bin_events(np.array([event], TONIC), **window)


def test_plain_arrays_are_not_events():
    with pytest.raises(TypeError, match="structured array"):
        bin_events(np.zeros((5, 4)), sensor_size=(1, 1, 1), bins=1, duration=1)


class LikeTonic(list):
    sensor_size = (3, 2, 2)


def test_recordings_of_unequal_length_become_one_data_set():
    pairs = LikeTonic(
        (np.array([(n, 1, 777 * t, 0) for t in range(5 * n)], TONIC), name)
        for n, name in enumerate(["off", "on", "off"])
    )
    recordings = Recordings.from_dataset(pairs, bins=4)
    x, y = recordings[torch.tensor([2, 0, 1])]
    assert x.shape == (3, 4, 2, 2, 3) and x.transpose(0, 1).is_contiguous()
    assert x.flatten(1).sum(1).tolist() == [10, 0, 5] and y.tolist() == [0, 0, 1]
    assert torch.equal(x[0], bin_events(pairs[2][0], **recordings.window))
    assert torch.equal(recordings[-1][0], x[0]) and len(list(recordings)) == 3
    assert torch.equal(pickle.loads(pickle.dumps(recordings.subset([2])))[0][0], x[0])


def stream(times):
    return np.rec.fromarrays([times, [0] * len(times)], names="t,x")


ONE_PIXEL = {"sensor_size": (1, 1, 1), "bins": 3}
EPOCH = 1605537493718345  # microseconds since 1970


@pytest.mark.parametrize(
    "times, unit",
    [
        ([0.00001, 0.00002, 0.009], "s"),
        (np.float32([0.01, 0.02, 9]), "ms"),
        (EPOCH / 1e6 + np.array([0, 0.00001, 0.009]), "s"),
    ],
)
def test_times_in_another_unit_are_never_taken_for_microseconds(times, unit):
    events, start = stream(times), "first" if times[0] > 1 else 0
    with pytest.raises(ValueError, match="time_unit="):
        bin_events(events, duration=0.01, start=start, **ONE_PIXEL)
    with pytest.raises(ValueError, match="time_unit="):
        Recordings.from_dataset([(events, 0)], start=start, **ONE_PIXEL)
    recordings = Recordings.from_dataset([(events, 0)], time_unit=unit, **ONE_PIXEL)
    assert recordings[0][0].flatten().tolist() == [2, 0, 1]
    assert torch.equal(bin_events(events, **recordings.window), recordings[0][0])


def test_whole_seconds_and_fractional_microseconds():
    with pytest.raises(ValueError, match="time_unit="):
        bin_events(stream([0.0, 1.0, 2.0]), duration=3, **ONE_PIXEL)
    for times, unit in (
        ([0.0, 1.0, 2.0], "s"),
        ([0.5, 1e6, 2.5e6], None),
        ([0, 10**9, 2 * 10**9], "ns"),
    ):
        frames = bin_events(stream(times), duration=3, time_unit=unit, **ONE_PIXEL)
        assert frames.flatten().tolist() == [1, 1, 1]


@pytest.mark.parametrize("duration", [None, 0.01])
def test_times_since_1970_count_from_each_recordings_first_event(duration, capsys):
    pairs = [(stream(EPOCH + n * 10**9 + np.array([0, 10, 9000])), n) for n in range(2)]
    recordings = Recordings.from_dataset(pairs, duration=duration, **ONE_PIXEL)
    assert recordings[:][0].flatten(1).tolist() == [[2, 0, 1]] * 2
    assert "first event" in capsys.readouterr().err
    assert torch.equal(bin_events(pairs[1][0], **recordings.window), recordings[1][0])


def test_a_cameras_recordings_train_and_score_as_they_are():
    pairs = LikeTonic(
        (np.array([(n % 2, 0, EPOCH + n * 10**9 + t, 0) for t in range(0, 9000, 90)], TONIC), n % 2)
        for n in range(8)
    )
    net = sk.models.dsnn(16, input_shape=(2, 2, 3), classes=2, seed=0)
    sk.fit(net, pairs, epochs=15, lr=0.05, progress=False)
    assert sk.evaluate(net, pairs).accuracy == 1


def test_a_clock_that_runs_on_between_recordings():
    pairs = [(stream(n * 10**9 + np.array([0, 10, 9000])), n) for n in (1, 2)]
    recordings = Recordings.from_dataset(pairs, **ONE_PIXEL)
    assert recordings.window["start"] == "first"
    assert recordings[:][0].flatten(1).tolist() == [[2, 0, 1]] * 2


def test_the_window_of_release_0_1_0_reads_files_as_it_did(tmp_path):
    window = {"sensor_size": [3, 1, 1], "bins": 2, "duration": 0.01, "start": 0.0}
    path = write(tmp_path / "new.bin", recording([(2, 0, 0, 9000)]))
    assert load_inputs(path, {"window": window})[0].tolist() == [[0, 0, 0], [0, 0, 1]]
    assert Recordings.from_dataset([(stream([1]), 0)], **window).window == window


def nmnist(folder):
    return write_all(folder, {**files.nmnist_files("Train"), **files.nmnist_files("Test")})


def test_nmnist_bytes(tmp_path):
    # x = 1, y = 2, on, at 0x04_93_e0 = 300,000 us; a clock overflow; then x = 3, y = 4, off, at 5.
    write(nmnist(tmp_path) / "Train/0/00000.bin", bytes.fromhex("01028493e0 00f0000000 0304000005"))
    data = load(tmp_path, bins=340)
    x, label = data.train[0]
    assert x.nonzero().tolist() == [[8, 0, 4, 3], [300, 1, 2, 1]] and x.sum() == 2 and label == 0
    assert (
        data.temporal
        and x.shape == (340, 2, 34, 34)
        and data.test.labels.tolist() == [0, 0, 1, 1, 2, 2]
    )


def test_nmnist_in_folders_archives_or_both(tmp_path):
    data = load(nmnist(tmp_path / "a"))
    strays = {"__MACOSX/Test/0/._00000.bin": "x", "Test/.DS_Store": "x"}
    archives = {
        **files.nmnist_archives(),
        "test.zip": files.zipped({**strays, **files.nmnist_files("Test")}),
    }
    assert_same(load(write_all(tmp_path / "b", archives)), data)
    (tmp_path / "b/test.zip").rename(tmp_path / "b/Test.zip")
    assert_same(load("nmnist", write_all(tmp_path / "b", files.nmnist_files("train"))), data)


def test_events_outside_the_window_are_reported(tmp_path):
    with pytest.warns(UserWarning, match=r"36 of 72 events \(50.00%\).*of 0.01 s from 0.001 s"):
        data = load(nmnist(tmp_path), start=0.001, duration=0.01, bins=10)
    assert data.train[1][0].sum((1, 2, 3)).tolist() == [0, 3] + [0] * 8


@pytest.mark.filterwarnings("error")
def test_the_default_window_holds_every_event(tmp_path):
    assert load(nmnist(tmp_path / "a")).layout["window"]["duration"] == 0.34
    write(tmp_path / "a/Test/0/00000.bin", recording([(1, 1, 0, 0), (2, 2, 0, 1_999_999)]))
    data = load(tmp_path / "a")
    assert data.layout["window"]["duration"] == 2 and data.test[0][0][-1].sum() == 1
    path = write(tmp_path / "long.h5", files.shd_bytes(times=[[0, 1, 2, 3]] * 4))
    assert load(path).train[:][0].flatten(1).sum(1).tolist() == [4, 4]


def test_own_recordings_from_another_sensor(tmp_path):
    names = [f"{label}/{n}.bin" for label in ("left", "right") for n in range(5)]
    write_all(tmp_path, dict.fromkeys(names, recording([(99, 3, 1, 7)])))
    with pytest.raises(ValueError, match=r"0\.bin: event 1 has x = 99.*sensor_size="):
        load(tmp_path)
    data = load(tmp_path, sensor_size=(100, 4, 2), bins=2)
    assert data.class_names == ["left", "right"] and data.test.labels.tolist() == [0, 1]
    inputs = load_inputs(tmp_path / "left", data.layout)
    assert inputs.names[4] == "4.bin" and torch.equal(inputs[:2], data.test[:][0])


@pytest.mark.parametrize("content", [b"", b"1234567"])
def test_a_recording_that_is_cut_short(content, tmp_path):
    write(nmnist(tmp_path) / "Test/1/00001.bin", content)
    with pytest.raises(ValueError, match=rf"00001\.bin holds {len(content)} bytes"):
        load(tmp_path)


def test_shd(tmp_path):
    data = load(write_all(tmp_path / "a", files.shd_archives()), bins=14)
    x, label = data.train[2]
    assert x.shape == (14, 700) and label == 1 and data.class_names == ["zero", "eins"]
    assert x.nonzero().tolist() == [[0, 699], [5, 2], [12, 0]] and x[5, 2] == 2
    write_all(tmp_path / "b", dict.fromkeys(["ssc_train.h5", "ssc_test.h5"], files.shd_bytes()))
    assert_same(load(tmp_path / "b", bins=14), data)
    assert torch.equal(load_inputs(tmp_path / "b/ssc_test.h5", data.layout)[:], data.test[:][0])
    assert len(load(tmp_path / "b/ssc_test.h5").test) == 2


@pytest.mark.parametrize(
    "contents, message",
    [
        ({"times": [[0.1]] * 4}, "recording 0 has 1 times and 4 units"),
        ({"times": [[np.nan] * 4] * 4}, "recording 0 has an event whose time is NaN"),
        ({"units": [[700] * 4] * 4}, "recording 0: event 1 has x = 700"),
        ({"times": [[0.1] * 4] * 3}, "3 recordings, but labels of the shape"),
        ({"labels": [0, 1, 2]}, "sample 2 has the label 2, but there are 2 class names"),
    ],
)
def test_bad_shd_files(contents, message, tmp_path):
    with pytest.raises(ValueError, match=rf"own\.h5.*{message}"):
        load(write(tmp_path / "own.h5", files.shd_bytes(**contents)))


def test_shd_says_what_to_install_before_it_downloads(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match="pip install h5py"):
        load("shd")


def test_shd_can_be_split_by_speaker(tmp_path):
    path = write(tmp_path / "own.h5", files.shd_bytes(labels=[0, 1] * 5))
    with require_module("h5py").File(path, "a") as file:
        file["extra/speaker"] = np.arange(10) // 2
    spikes = load(path, group="speaker").test[:][0].sum(1)
    first, second = spikes[:, :10].argmax(1)  # recording n has most spikes in unit n
    assert first % 2 == 0 and second == first + 1
