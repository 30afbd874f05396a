"""`snnkit bench`, and the page that `report` writes."""

import html
import re
import socket
import sys

import pytest

import snnkit as sk
from snnkit import bench, cli
from snnkit.bench import measure
from snnkit.bench.experiments import EXPERIMENTS

NAME = '=cmd|<img src=x onerror="alert(1)"></script> $x$ %{x}'


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `snnkit bench ...` in an empty folder, and gives its exit code and all that it says."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["snnkit", "bench", *arguments])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.slow
def test_all_quick_runs_everything_offline_and_then_reports(command, monkeypatch, tmp_path):
    def no_network(*args, **kwargs):
        raise AssertionError("--quick must not use the network")

    monkeypatch.setattr(socket, "getaddrinfo", no_network)
    code, said = command(
        "all", "--quick", "--seconds", "0.001", "--network", "dsnn", "--epochs", "1"
    )
    table = bench.read("snnkit-bench.csv")
    assert code == 0 and set(table.experiment) == set(EXPERIMENTS)
    assert set(table.status) == {"ok"} and set(table.data) == {"digits"}
    assert "accuracy: using the shipped digits in place of CIFAR-10" in said
    assert re.search(r"published +A100 +paper +DSNN +9,859", said)
    assert command("report")[0] == 0
    assert (tmp_path / "snnkit-bench.html").read_text("utf-8").count("<h2>") == len(EXPERIMENTS)


def test_an_interrupt_says_how_to_go_on(command, monkeypatch):
    def once(sweep, point):
        if point.protocol == "fast":
            raise KeyboardInterrupt
        return {"images_per_second": 5.0}

    monkeypatch.setattr(measure, "throughput", once)
    code, said = command("baseline", "--quick", "--out", "mine.csv", "--name", NAME)
    assert code == 130 and "goes on from what is in mine.csv" in said
    assert bench.read("mine.csv").device.tolist() == [NAME]


def test_a_class_report_keeps_names_as_text_and_equal_laptops_apart(command, tmp_path):
    rows = bench.recorded("baseline")
    bench.write(rows.assign(device=NAME), "odd.csv")
    bench.write(rows.assign(device="Laptop"), "ana.csv")
    bench.write(rows.assign(device="Laptop", images_per_second=77_777.0), "ben.csv")
    code, said = command("report", "*.csv", "--out", "class.html")
    assert code == 0 and "12 rows from 3 devices" in said
    page = (tmp_path / "class.html").read_text("utf-8")
    ours = page[page.index("<h1>") :]
    assert "<img" not in ours and html.escape(NAME, quote=False) in ours
    assert ours.count("</script>") == ours.count("<script") == 2
    assert all(text in ours for text in ("Laptop (ana)", "Laptop (ben)", "77,777", "46,297"))


def test_a_report_shows_points_that_failed(tmp_path):
    rows = bench.recorded("batch").assign(status="out of memory", images_per_second=float("nan"))
    sk.plot.report(rows, tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text("utf-8").count("<td>out of memory</td>") == len(rows)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("speed", "NAME must be one of 'flops'"),
        ("baseline table.csv", "Name the table with --out"),
        ("baseline --epochs 3", "--epochs does not apply to baseline"),
        ("report table.csv --quick", "--quick does not apply to report"),
        ("report table.csv --out table.csv", "must end in .html"),
        ("report absent.csv", "absent.csv"),
        ("accuracy --cell 25", "such as 1x50"),
        ("baseline --quick --threads 0", "--threads must be from 1 to 1,024"),
        ("baseline --quick --device ipu", "Poplar SDK"),
    ],
)
def test_mistakes_get_a_message(command, arguments, message):
    bench.write(bench.published(), "table.csv")
    code, _ = command(*arguments.split())
    assert code.startswith("Error: ") and message in code
    assert len(bench.read("table.csv")) == 26


@pytest.mark.parametrize(
    "flag",
    [
        f"--seed {10**30}",
        f"--seeds {10**30}",
        f"--threads {10**12}",
        f"--epochs {10**9}",
        "--seconds 1e12",
        "--cell 100000000x1",
        "--cell 1x10000000",
        "--cell 0x1",
        "--lr 1e300",
        "--weight-decay 1e300",
        "--validation 7",
    ],
)
def test_absurd_numbers_are_refused_before_anything_runs(command, monkeypatch, flag):
    monkeypatch.setattr(bench, "run", lambda *args, **options: pytest.fail("It began to run."))
    code, _ = command("all", "--quick", *flag.split())
    assert re.match(rf"Error: .*{flag.split()[0]} must be from ", code)
