"""Tables grow row by row, and survive interrupts, kills and a lack of memory."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import torch

from snnkit import bench
from snnkit.bench import journal, measure


@pytest.fixture
def sweep(tiny, tmp_path, monkeypatch):
    """Runs `batch`, with a measurement that calls `faults[batch size]` first."""

    def run(faults=(), **options):
        def throughput(sweep, point):
            run.measured.append(point.batch_size)
            dict(faults).get(point.batch_size, lambda: None)()
            return {"images_per_second": point.batch_size / 3}

        run.measured = []
        monkeypatch.setattr(measure, "throughput", throughput)
        chosen = {"networks": "DSNN", "protocols": "fast", "out": run.out, **tiny, **options}
        return bench.batch([1, 2, 4], **chosen)

    run.out = tmp_path / "new folder" / "table.csv"
    return run


def raising(error):
    def fault():
        raise error

    return fault


def test_an_interrupted_sweep_resumes(sweep):
    with pytest.raises(KeyboardInterrupt):
        sweep({2: raising(KeyboardInterrupt())}, name="=A1")
    assert bench.read(sweep.out).batch_size.tolist() == [1]
    table = sweep(name="=A1")
    assert sweep.measured == [2, 4]
    assert table.equals(bench.read(sweep.out)) and table.batch_size.tolist() == [1, 2, 4]


@pytest.mark.parametrize("change", [{"seed": 1}, {"name": "other"}, {"seconds": 0.002}])
def test_other_settings_are_other_points(sweep, change):
    sweep()
    sweep(**change)
    assert sweep.measured == [1, 2, 4] and len(bench.read(sweep.out)) == 6


def test_resuming_after_a_spreadsheet_keeps_what_was_added(sweep):
    with pytest.raises(KeyboardInterrupt):
        sweep({4: raising(KeyboardInterrupt())})
    edited = bench.read(sweep.out).assign(table_version=1, seat=["window", "door"])
    edited.to_csv(sweep.out, sep=";", decimal=",", index=False)
    sweep()
    assert sweep.measured == [4] and bench.read(sweep.out).seat.tolist() == ["window", "door", ""]


@pytest.mark.parametrize(
    "fault",
    [
        lambda: torch.empty(2**60, dtype=torch.uint8),
        raising(MemoryError()),
        raising(torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")),
        raising(Exception("'poplar_graph_memory_allocation_error': Out of memory on tile 0")),
    ],
)
def test_running_out_of_memory_is_a_row(sweep, fault):
    table = sweep({2: fault})
    assert table.status.tolist() == ["ok", "out of memory", "ok"]
    assert table.images_per_second.isna().tolist() == [False, True, False]


def test_other_errors_are_not_hidden(sweep):
    with pytest.raises(RuntimeError, match="shapes"):
        sweep({1: raising(RuntimeError("shapes cannot be multiplied"))})
    assert not sweep.out.exists()


def test_a_point_that_kills_the_process_twice_is_passed_over(sweep):
    left = []

    def killed():
        left.append(sweep.out.read_bytes())  # the file as a kill would leave it
        raise SystemExit

    for _ in range(2):
        with pytest.raises(SystemExit):
            sweep({2: killed})
        sweep.out.write_bytes(left[-1])
    table = sweep()
    assert sweep.measured == [4] and table.status.tolist() == ["ok", "out of memory", "ok"]
    assert "killed twice" in table.note[1]


def test_deleted_rows_are_measured_again(sweep):
    sweep()
    for kept, again in [(3, [4]), (1, [1, 2, 4])]:
        sweep.out.write_text("".join(sweep.out.read_text().splitlines(keepends=True)[:kept]))
        sweep()
        assert sweep.measured == again


def test_a_file_that_is_no_table_is_left_alone(sweep):
    sweep.out.parent.mkdir()
    sweep.out.write_text("name,mark\nAda,1\n")
    with pytest.raises(ValueError, match="not a table"):
        sweep()
    assert sweep.out.read_text() == "name,mark\nAda,1\n" and sweep.measured == []


def test_two_runs_with_one_file_keep_every_row(sweep, monkeypatch):
    both_have_read = threading.Barrier(2)

    def write(table, path):
        with suppress(threading.BrokenBarrierError):  # under a lock, the other cannot get here
            both_have_read.wait(1)
        bench.write(table, path)

    monkeypatch.setattr(journal, "write", write)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: sweep(name=name), ["one", "two"]))
    table = bench.read(sweep.out)
    assert sorted(table.device) == ["one"] * 3 + ["two"] * 3 and set(table.status) == {"ok"}


def test_an_interrupt_keeps_the_row_that_another_run_finished(sweep):
    def overtaken():
        sweep()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep({1: overtaken})
    assert bench.read(sweep.out).batch_size.tolist() == [1, 2, 4]


def test_runs_that_are_still_measuring_a_point_do_not_count_as_killed(sweep):
    def two_more_start():
        sweep({1: sweep})

    table = sweep({1: two_more_start})
    assert bench.read(sweep.out).status.tolist() == table.status.tolist() == ["ok"] * 3
    assert {path.name for path in sweep.out.parent.iterdir()} <= {"table.csv", ".table.csv.lock"}


def test_half_a_training_run_is_not_recorded(tiny, tmp_path, monkeypatch):
    def interrupted(*args, **kwargs):
        return type("History", (), {"interrupted": True})

    monkeypatch.setattr(measure, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bench.accuracy([(1, 1)], out=tmp_path / "table.csv", **tiny)
    assert not (tmp_path / "table.csv").exists()
