"""A table as people save it reads like a clean one, or the error names the place and the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import snnkit as sk
from snnkit.cli import app
from snnkit.datasets import load, load_inputs
from snnkit.datasets.csv_reader import Table
from tests.datasets.files import assert_same, write, write_all

CLEAN = """\
length,mass,label
-1.5,1200.25,oak
2.25,3,Grüne
0.125,41000,oak
4,5.5,Grüne
5.75,6,oak
6,-7.5,Grüne
"""
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)


def each_line(change, text=CLEAN):
    return "".join(change(n, line) + "\n" for n, line in enumerate(text.splitlines()))


VARIANTS = {
    "semicolons and decimal commas": GERMAN,
    "thousands": GERMAN.replace("1200", "1.200").replace("41000", "41.000"),
    "thousands with spaces": GERMAN.replace("1200", "1\u202f200").replace("41000", "41 000"),
    "quoted thousands": CLEAN.replace("1200.25", '"1,200.25"').replace("41000", '"41,000"'),
    "quoted decimal commas": each_line(lambda n, s: '"' + s.replace(";", '","') + '"', GERMAN),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": "# " + CLEAN.replace(",", "  "),
    "stated separator": "sep=;\n" + GERMAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "title": "Trees of 2024\n\n" + CLEAN,
    "title as wide as the table": "Trees, by Ann, 2024\n" + CLEAN,
    "padded title and settings": "Trees;;\nTarget;forest;\nDate;1.2.2024;\n;;\n" + GERMAN,
    "empty rows": "\n" + HEADER + "\n,,\n" + " \n".join(ROWS) + ",,\n\n",
    "empty columns": each_line(lambda n, s: f",{s},,"),
    "footer": CLEAN + "\nMeasured in May,,\nEnd\n",
    "comments": "# made by, a script\n" + CLEAN.replace("4,5.5", "# odd, this one\n4,5.5"),
    "joined files": "".join([HEADER, *ROWS[:3], "\ufeff", HEADER, *ROWS[3:]]),
    "letter case": CLEAN.replace("label", "LABEL").replace("oak", "Oak", 1),
    "padding": CLEAN.replace(",", " ,  ").replace("\n", "\xa0\n"),
    "pandas' index": each_line(lambda n, s: f"{n or ''},{s}"),
    "an id": each_line(lambda n, s: f"{n or 'Id'},{s}"),
    "label first": each_line(lambda n, s: ",".join(s.split(",")[i] for i in (2, 0, 1))),
    "label called otherwise": CLEAN.replace("label", "species"),
    "notation": CLEAN.replace("0.125", "12.5%").replace("41000", "4.1E+04").replace("-", "−"),
    "no last newline": CLEAN.rstrip(),
}


@pytest.fixture
def clean(tmp_path):
    return load(write(tmp_path / "clean.csv", CLEAN))


def test_values(tmp_path):
    data = load(write_all(tmp_path, {"train.csv": CLEAN, "TEST.CSV": "Label,Mass,length\noak,1,2"}))
    x, y = data.train[:]
    assert x.dtype == torch.float32 and x[:2].tolist() == [[-1.5, 1200.25], [2.25, 3]]
    assert data.class_names == ["Grüne", "oak"] and y.tolist() == [1, 0] * 3
    assert data.test[0][0].tolist() == [2, 1] and data.test[0][1] == 1


@pytest.mark.parametrize("name", VARIANTS)
def test_variants(name, clean, tmp_path):
    assert_same(load(write(tmp_path / "saved.csv", VARIANTS[name])), clean)


@given(
    st.lists(
        st.tuples(
            st.floats(width=32, allow_nan=False, allow_infinity=False), st.integers(-9, 9999)
        ),
        max_size=8,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["", "Results\n", "Résumé, 2024\n\n"]),
)
def test_any_mix_of_conventions(
    tmp_path_factory, rows, separator, decimal, quoting, encoding, title
):
    rows, text = [(0.5, 1), *rows], io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["größe", "n", "note"])
    writer.writerows((repr(x).replace(".", decimal), n, 'a, "b"; c') for x, n in rows)
    path = tmp_path_factory.getbasetemp() / "mix.csv"
    table = Table(write(path, (title + text.getvalue()).encode(encoding)))
    assert list(zip(table.numbers("größe"), table.numbers("n"))) == rows
    assert set(table.text("note")) == {'a, "b"; c'}


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_short_file_is_not_taken_for_another_encoding(encoding, tmp_path):
    for word in ("Grüne", "é", "€", "£5", "°C", "m²", "Zoë’s", "ñandú", "oak"):
        for text in (f"{word}\n1\n", f"{word}\n1\n\n", f'"{word}"\tb\r\n{word}\t{word}'):
            assert Table(write(tmp_path / "t.csv", text.encode(encoding))).columns[0] == word


@pytest.mark.parametrize(
    "text, message",
    [
        ("", " is empty"),
        (HEADER, ", line 1: there are no rows"),
        ("".join(ROWS), "add a row of column names"),
        (CLEAN.replace("5.5", ""), ", line 5, column 'mass': the empty cell is a missing value"),
        ("T\n\n" + CLEAN.replace("5.5", "NaN"), ", line 7, column 'mass': 'NaN' is a missing"),
        (CLEAN.replace("5.5", "5.5 kg"), ", line 5, column 'mass': '5.5 kg' is not a plain"),
        (CLEAN.replace("5.5", "1_0"), "'1_0' is not a plain"),
        (CLEAN.replace("5.5", "1e999"), "'1e999' is not a plain"),
        (CLEAN.replace("5.5", "1e60"), "'1e60' is too large for float32"),
        (CLEAN.replace("5.5", "5,5"), ", line 5: this row has 4 cells, but the header on line 1"),
        (CLEAN.replace(".", ","), ", line 2: this row has 5 cells"),
        (GERMAN.replace("5,5", "5.5"), "'5.5' is not a number with the decimal mark ','"),
        (CLEAN.replace("3,Grüne", "3"), ", line 3, column 'label': the empty cell"),
        (CLEAN.replace("3,Grüne", '3,"Grüne'), ", line 3: unexpected end of data"),
        (CLEAN.replace("5.5", "\0"), ", line 5: this is not text"),
        (b"x,label\n1,\x81\n", " is not text in UTF-8, UTF-16 or Windows-1252"),
        (b"x,label\n1,\x81\n\n", " is not text in UTF-8, UTF-16 or Windows-1252"),
        (CLEAN.replace("mass", "length"), ", line 1: several columns are called 'length'"),
        (CLEAN.replace("mass", ""), ", line 1: column 2 has values but no name"),
        (CLEAN.replace("mass", "class"), "which column holds the labels?"),
        (CLEAN + "16.6,42207,Total\n", ", line 8, column 'label': 'Total' looks like a row of"),
        (CLEAN.replace("Grüne", "oak"), " has the one class 'oak'"),
        (each_line(lambda n, s: f"{s},{f'2024-01-0{n}' if n else 'day'}"), "ignore= (--ignore)"),
        (each_line(lambda n, s: f"{s},{f'tree {n}' if n else 'name'}"), "too many to be categ"),
        ("t,label\n1700000000,a\n1700000001,b\n", "'t' has values near 1700000000 that"),
        ("1,0.5,0\n2,0.25,1\n", "It has no header"),
        ("x,label\n1,0.5\n2,1.5\n", "regression= (--regression)"),
        ("x,label\n" + "".join(f"1,{n}\n" for n in range(99)), "too many to be classes"),
    ],
    ids=lambda value: re.sub(r"\W", "", str(value))[-20:],
)
def test_refusals(text, message, tmp_path):
    with pytest.raises(ValueError, match=rf"bad\.csv.*{re.escape(message)}"):
        load(write(tmp_path / "bad.csv", text))


@pytest.mark.parametrize("text", ["x;label\n1.234;a\n5;b", 'x,label\n"1,234",a\n5,b'])
def test_a_doubtful_mark_is_never_guessed(text, tmp_path):
    path = write(tmp_path / "t.csv", text)
    with pytest.raises(ValueError, match=r"line 2, column 'x': '1.234' is ambiguous.*decimal="):
        load(path)
    assert {Table(path, mark).numbers("x")[0] for mark in ".,"} == {1.234, 1234}


def test_missing_values_on_request(tmp_path):
    table = Table(write(tmp_path / "t.csv", "Batch size;b\n1,5;1\n;2\nNA;3\n"))
    np.testing.assert_equal(
        table.numbers(table.find("batch_size"), missing=True), [1.5, np.nan, np.nan]
    )


@pytest.mark.parametrize(
    "labels, names",
    [
        (["10", "2.0", "2", "-1"], ["-1", "2", "10"]),
        (["0.000", "1.000000000000000000e+00", "01", '"1,0"'], ["0", "1"]),
        (["run 10", "Run 2", "run  10"], ["Run 2", "run 10"]),
        (["010", "02", "1.5", "v1"], ["1.5", "02", "010", "v1"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["no", "No", "no", "yes"], ["no", "yes"]),
        (["None", "=1+1", "<b>"], ["<b>", "=1+1", "None"]),
    ],
)
def test_labels(labels, names, tmp_path):
    text = "x,class\n" + "".join(f"1,{label}\n" for label in labels * 2)
    assert load(write(tmp_path / "t.csv", text)).class_names == names


def codes(tmp_path, *labels):
    rows = "".join(f"{n % len(labels)},{label}\n" for n, label in enumerate(labels * 10))
    return write(tmp_path / "codes.csv", "x,label\n" + rows)


def threshold_network(class_names):
    """Class 0 for x = 0, and class 1 for x = 1."""
    net = sk.Sequential(torch.nn.Linear(1, 2), sk.LIF(0.9))
    net[0].load_state_dict({"weight": torch.tensor([[-4.0], [4]]), "bias": torch.tensor([2.0, -2])})
    pairs = (torch.tensor([[0.0], [1]]), torch.arange(2))
    layout = {"shape": [1], "temporal": False, "columns": [["x", None]]}
    data = sk.datasets.Data(pairs, pairs, 2, class_names, layout=layout)
    sk.fit(net, data, steps=3, epochs=1, progress=False)
    return net


def test_leading_zeros_stay_in_labels_and_predictions(tmp_path, capsys):
    path = codes(tmp_path, "007", "7")
    data = load(path)
    assert data.class_names == ["007", "7"] and "kept apart" in capsys.readouterr().err
    net = threshold_network(data.class_names)
    assert sk.evaluate(net, ([[0.0], [1.0]], ["007", "7"])).accuracy == 1
    with pytest.raises(ValueError, match="'07' is not one of"):
        sk.evaluate(net, ([[0.0]], ["07"]))
    sk.save(net, tmp_path / "net.safetensors")
    app(["predict", str(tmp_path / "net.safetensors"), str(path)], standalone_mode=False)
    assert capsys.readouterr().out.splitlines()[1:3] == ["line 2,007", "line 3,7"]


def test_a_network_whose_classes_lost_their_zeros_still_knows_them(tmp_path):
    net = threshold_network(["7", "8"])  # as release 0.1.0 named them
    assert sk.evaluate(net, load(codes(tmp_path, "007", "008"))).accuracy == 1
    assert sk.evaluate(net, ([[1.0], [0.0]], ["008", "007"])).accuracy == 1


def test_new_inputs_that_are_cut_short(tmp_path, clean):
    with pytest.raises(ValueError, match=r"line 3: .*cut short"):
        load_inputs(write(tmp_path / "new.csv", CLEAN[: CLEAN.index("2.25,3") + 6]), clean.layout)
    short_rows = write(tmp_path / "new.csv", "length,mass,note\n1,2\n3,4")
    assert load_inputs(short_rows, clean.layout)[:].tolist() == [[1, 2], [3, 4]]


def test_regression_with_categories_and_new_inputs(tmp_path, capsys):
    path = write(tmp_path / "t.csv", each_line(lambda n, s: f"{s},{n or 'plot'},{n or 'age'}"))
    data = load(path, label=["MASS", "age"], ignore="plot", regression=True)
    assert data.regression and data.class_names == ["mass", "age"]
    rows = torch.cat([torch.cat(part[:], 1) for part in (data.train, data.test)])
    assert sorted(rows.tolist())[0] == [-1.5, 0, 1, 1200.25, 1]
    assert (
        "'label' becomes an input of 0 or 1 for each of 'Grüne', 'oak'" in capsys.readouterr().err
    )

    layout = json.loads(json.dumps(data.layout))
    inputs = load_inputs(
        write(path, "New trees\nLABEL;extra;Length\nOak;x;1,5\n\nGrüne;y;2"), layout
    )
    assert inputs[:].tolist() == [[1.5, 0, 1], [2, 1, 0]] and inputs.names == ["line 3", "line 5"]
    with pytest.raises(ValueError, match="line 2, column 'label': 'elm' is none of"):
        load_inputs(write(path, "label,length\nelm,1"), layout)
    with pytest.raises(ValueError, match="no column 'length', which the training data has"):
        load_inputs(write(path, "label,size\noak,1"), layout)
    with pytest.raises(ValueError, match="holds a table, but the training data was images"):
        load_inputs(path, load().layout)


def test_new_inputs_in_one_column_with_decimal_commas(tmp_path):
    layout = load(write(tmp_path / "t.csv", CLEAN), ignore="mass").layout
    inputs = load_inputs(write(tmp_path / "new.csv", "length\n1,5\n2,25\n3,5\n"), layout)
    assert inputs[:].tolist() == [[1.5], [2.25], [3.5]]


def test_the_split_is_stratified_seeded_and_said(tmp_path, capsys):
    labels = ["common"] * 80 + ["rare"] * 10 + ["pair"] * 2 + ["single"]
    path = write(
        tmp_path / "t.csv", "x,label\n" + "".join(f"{n},{s}\n" for n, s in enumerate(labels))
    )
    data = load(path)
    out, err = capsys.readouterr()
    assert out == "" and "19 of its 93 samples are held out for testing (stratified, seed 0)" in err
    assert "no test sample of 'single'" in err
    assert data.test.labels.bincount().tolist() == [16, 1, 2]
    x, y = (torch.cat(pair) for pair in zip(data.train[:], data.test[:]))
    assert sorted(x.flatten().tolist()) == list(range(93))
    assert [data.class_names[c] for c in y] == [labels[int(n)] for n in x]
    torch.manual_seed(5)
    assert_same(load(path), data)
    assert not torch.equal(load(path, seed=1).test[:][0], data.test[:][0])
    assert load(path, test_share=0.5).test.labels.bincount().tolist() == [40, 1, 5]


@pytest.mark.parametrize("suffix, library", [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_packed_tables(suffix, library, clean, tmp_path):
    content = library.compress(GERMAN.encode())
    assert_same(load(write(tmp_path / f"t.csv.{suffix}", content)), clean)
    with pytest.raises(ValueError, match=f"t.csv.{suffix} is damaged"):
        load(write(tmp_path / f"t.csv.{suffix}", content[:-9]))


SERIES = "1,0.5,1.5,NaN\n-1,2.5,3.5,4.5\n1,5.5,6.5,7.5\n-1,8.5,NaN,NaN\n"


@pytest.mark.parametrize(
    "text, options",
    [
        (SERIES.replace(",", "\t"), {}),
        (SERIES.replace(",", "  ").replace("1 ", "1.0000000e+00 "), {}),
        ("Gun point\n\n" + SERIES.replace(",NaN", ""), {}),
        ("class,t0,t1,t2\n" + SERIES.replace("NaN", ""), {"temporal": True}),
    ],
    ids=range(4),
)
def test_rows_that_are_series(text, options, tmp_path):
    files = {"Gun_TRAIN.tsv": text, "Gun_TEST.tsv": text.replace(".5", ".25")}
    data = load(write_all(tmp_path, {**files, "README.md": "x"}), **options)
    assert data.class_names == ["-1", "1"] and data.train.labels.tolist() == [1, 0, 1, 0]
    assert data.train.lengths.tolist() == [2, 3, 3, 1] and data.test[0][0].tolist() == [
        [0.25],
        [1.25],
    ]
    assert torch.equal(load_inputs(tmp_path / "Gun_TEST.tsv", data.layout)[:], data.test[:][0])


def test_series_without_labels_or_with_gaps(tmp_path):
    layout = load(write(tmp_path / "t.txt", SERIES)).layout
    assert load_inputs(write(tmp_path / "new.txt", "7,8,9\n"), layout)[0].tolist() == [
        [7],
        [8],
        [9],
    ]
    with pytest.raises(ValueError, match="line 2, column 'column 3': a value is missing before"):
        load(write(tmp_path / "t.txt", SERIES.replace("3.5", "NaN")))
