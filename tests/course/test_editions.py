import json
import re
import shutil

import nbformat
import pytest

from snnkit import _files
from snnkit.course import notebooks, pages, source

LESSONS = source.lessons()


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """A copy of the notebooks and their sources, which a test may change."""
    copy = shutil.copytree(_files.shipped("notebooks"), tmp_path / "notebooks")
    monkeypatch.setattr(source, "folder", lambda: copy / "source")
    return copy / "source"


def test_the_committed_notebooks_match_their_source(snnkit):
    assert "match" in snnkit("course", "sync", "--check")


@pytest.mark.parametrize("changed", ["01-membrane.ipynb", "source/01-membrane.md"])
def test_drift_is_caught_and_mended(snnkit, sources, changed):
    path = sources.parent / changed
    path.write_bytes(path.read_bytes().replace(b"Predict", b"Guess"))
    with pytest.raises(ValueError, match=r"source: 01-membrane\.ipynb\."):
        snnkit("course", "sync", "--check")
    snnkit("course", "sync")
    assert notebooks.out_of_date() == []


def test_sync_keeps_a_notebook_that_has_no_source(snnkit, sources):
    (sources.parent / "mine.ipynb").write_text("{}")
    with pytest.raises(ValueError, match=r"mine\.ipynb"):
        snnkit("course", "sync")
    assert (sources.parent / "mine.ipynb").read_text() == "{}"


def test_a_windows_checkout_has_not_drifted(sources):
    for path in [*sources.glob("*.md"), *sources.parent.glob("*.ipynb")]:
        path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert notebooks.out_of_date() == []


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ("```python gadget\nx = 1\n```", "marked 'gadget'"),
        ("```python exercise=unheard_of\nx = 1  # SOLUTION\n```", "without a check"),
        ("```python exercise=decays\nx = 1\n```", "must mark its solution"),
        ("```python exercise=decays\nx = 1  # SOLUTION\nf(2)  # SOLUTION\n```", "must mark"),
        ("```python\nx = 1  # SOLUTION\n```", "must mark its solution"),
        ("```python\nx = 1\n", "never closed"),
    ],
)
def test_a_faulty_source_is_refused(sources, block, words):
    (sources / "new.md").write_text(f"# New\n\n{block}\n")
    with pytest.raises(ValueError, match=rf"new\.md.*{words}"):
        source.read("new")


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_committed_notebook_is_complete(lesson):
    path = _files.shipped("notebooks") / f"{lesson}.ipynb"
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    (parameters,) = tagged(notebook, "parameters")
    assert parameters.source.startswith("threads = 1")
    assert len(tagged(notebook, "setup")) == 1 and "widgets" not in notebook.metadata
    for cell in notebook.cells:
        assert "SOLUTION" not in cell.source
        if cell.cell_type == "code" and "sk.widgets." in cell.source:
            assert "image/png" in cell.outputs[0].data, "Run `snnkit course pictures`."
        for link in re.findall(r"\]\(([^)]+)\)", cell.source * (cell.cell_type == "markdown")):
            assert (path.parent / link).is_file(), link
    assert path.stat().st_size < 300_000


def test_the_index_links_every_lesson_and_every_picture_is_used():
    cells = {lesson: source.read(lesson) for lesson in LESSONS}
    index = "".join(cell.text for cell in cells.pop(source.INDEX))
    assert all(f"]({lesson}.ipynb)" in index for lesson in cells)
    used = [cell.name for lesson in cells.values() for cell in lesson if cell.role == "widget"]
    assert sorted(used) == sorted(path.stem for path in source.picture("any").parent.iterdir())


def test_build_writes_the_editions_and_replaces_nothing_unasked(snnkit, tmp_path):
    command = ("course", "build", tmp_path, "1", "00-start", "--no-run")
    snnkit(*command)
    assert sorted(p.relative_to(tmp_path).as_posix() for p in tmp_path.rglob("*.*")) == [
        "html/01-membrane.html",
        "html/index.html",
        "nbgrader/nbgrader_config.py",
        "nbgrader/source/01-membrane/01-membrane.ipynb",
        "solution/00-start.ipynb",
        "solution/01-membrane.ipynb",
        "student/00-start.ipynb",
        "student/01-membrane.ipynb",
    ]
    answer = "u = beta * u + x - threshold * z"
    for path in tmp_path.rglob("01-membrane.*"):
        assert (answer in path.read_text("utf-8")) == (path.parent.name not in ("student", "html"))
    index = (tmp_path / "html/index.html").read_text("utf-8")
    assert re.findall(r'href="([^#"]+)"', index) == ["index.html", "01-membrane.html"]

    edited, removed = tmp_path / "solution/01-membrane.ipynb", tmp_path / "student/00-start.ipynb"
    edited.write_text("mine")
    removed.unlink()
    with pytest.raises(FileExistsError, match="--force"):
        snnkit(*command)
    assert edited.read_text() == "mine" and not removed.exists()
    snnkit(*command, "--force")
    assert json.loads(edited.read_bytes())["cells"]


def test_any_choice_of_pages_has_an_index_that_links_them(snnkit, tmp_path):
    def linked_after_building(*lessons):
        snnkit("course", "build", tmp_path, *lessons, "--edition", "html", "--no-run")
        return re.findall(r'href="(\d+)-', index.read_text("utf-8"))

    index = tmp_path / "html/index.html"
    assert linked_after_building("7", "8") == ["07", "08"]
    assert linked_after_building("2") == ["02", "07", "08"]
    assert 'href="index.html"' in (tmp_path / "html/07-inside-an-ipu.html").read_text("utf-8")
    index.write_text("mine")
    assert linked_after_building("3") == [] and index.read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["99"], "no lesson '99'"), (["--edition", "pdf"], "'student', 'solution'")],
)
def test_build_refuses_what_does_not_exist(snnkit, tmp_path, arguments, words):
    with pytest.raises(ValueError, match=words):
        snnkit("course", "build", tmp_path / "out", *arguments)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS)
def test_a_page_has_its_formulas_and_pictures_inside_it(lesson):
    page = pages.render(notebooks.build(lesson), LESSONS)
    prose = re.sub(r"<pre>.*?</pre>|<code>.*?</code>", "", page, flags=re.DOTALL)
    assert "$" not in prose and "⟦" not in prose and "<script" not in page
    assert all(address.startswith("data:") for address in re.findall(r'src="([^"]*)"', page))
    assert page.count("image/png") == sum(cell.role == "widget" for cell in source.read(lesson))


def test_output_stays_text_on_a_page():
    notebook = notebooks.build(source.INDEX)
    cell = next(cell for cell in notebook["cells"] if cell["source"].startswith("neuron ="))
    cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "<i>a & b</i>"}]
    assert "<pre>&lt;i&gt;a &amp; b&lt;/i&gt;</pre>" in pages.render(notebook, ())


@pytest.mark.slow
def test_a_page_has_the_plots_that_running_it_gives(snnkit, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    snnkit("course", "build", tmp_path, source.INDEX, "--edition", "html")
    assert (tmp_path / "html/index.html").read_text("utf-8").count("data:image/png") == 1


def test_a_page_leaves_out_scripts_that_are_meant_for_jupyter():
    notebook = notebooks.build(LESSONS[0])
    loader = {"data": {"text/html": '  <script type="text/javascript">require([])</script>'}}
    table = {"data": {"text/html": "<table>kept</table>"}}
    cell = {"cell_type": "code", "source": "", "metadata": {}, "outputs": [loader, table]}
    page = pages.render({"cells": [notebook["cells"][0], cell]}, ())
    assert "<table>kept</table>" in page and "<script" not in page
