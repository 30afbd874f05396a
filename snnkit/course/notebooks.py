"""Turn a lesson's source into a notebook, in the student, solution or nbgrader edition."""

from __future__ import annotations

import base64
import json
import tempfile
from typing import Any, Dict, Iterator

from snnkit.course import source
from snnkit.course.installing import setup_cell

Json = Dict[str, Any]

CAPTION = "A picture of the widget. In a running notebook, this cell shows the live one."
_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
_HIDDEN_TEST = """
### BEGIN HIDDEN TESTS
result = {call}
assert result.passed, result.message
### END HIDDEN TESTS"""


def build(lesson: str, edition: str = "student", install_from: str = "") -> Json:
    """The notebook. It depends only on the source and its pictures, never on the machine."""
    cells = [new for cell in source.read(lesson) for new in _cells(cell, edition, install_from)]
    for number, cell in enumerate(cells):
        cell["id"] = f"cell-{number}"
    return {"cells": cells, "metadata": _METADATA, "nbformat": 4, "nbformat_minor": 5}


def _cells(cell: source.Cell, edition: str, install_from: str) -> Iterator[Json]:
    if cell.role == "markdown":
        yield {"cell_type": "markdown", "metadata": {}, "source": cell.text}
    elif cell.role == "parameters":
        yield _code(cell.text, tags=["parameters"])
        yield _code(setup_cell(install_from), tags=["setup"], jupyter={"source_hidden": True})
    elif cell.role == "widget":
        yield dict(_code(cell.text, tags=["widget"], picture=cell.name), outputs=still(cell.name))
    elif cell.role == "exercise":
        yield from _exercise(cell, edition)
    else:
        yield _code(cell.text)


def _exercise(cell: source.Cell, edition: str) -> tuple[Json, Json]:
    starter, solution = source.starter(cell.text), source.solution(cell.text)
    call = f'sk.course.check("{cell.name}", {cell.name})'
    answer = _code(solution if edition == "solution" else starter, tags=["exercise"])
    check = _code(call, tags=["check"])
    if edition == "nbgrader":
        # The solution follows the starter and replaces it, so that nbgrader releases the starter.
        answer["source"] += f"\n### BEGIN SOLUTION\n{solution}\n### END SOLUTION"
        check["source"] += _HIDDEN_TEST.format(call=call)
        answer["metadata"]["nbgrader"] = _grading(cell.name, graded=False)
        check["metadata"]["nbgrader"] = dict(_grading(f"check_{cell.name}", graded=True), points=1)
    return answer, check


def _grading(name: str, graded: bool) -> Json:
    roles = {"grade": graded, "locked": graded, "solution": not graded, "task": False}
    return {"grade_id": name, "schema_version": 3, **roles}


def _code(text: str, **metadata: Any) -> Json:
    empty: Json = {"cell_type": "code", "execution_count": None, "outputs": []}
    return dict(empty, metadata=metadata, source=text)


def still(picture: str) -> list[Json]:
    """A widget's picture as a cell's saved output: viewers show it, and running replaces it."""
    path = source.picture(picture)
    if not path.is_file():
        return []
    image = {"image/png": base64.b64encode(path.read_bytes()).decode(), "text/plain": CAPTION}
    caption = {"text/markdown": f"*{CAPTION}*", "text/plain": CAPTION}
    return [{"output_type": "display_data", "data": d, "metadata": {}} for d in (image, caption)]


def to_bytes(notebook: Json) -> bytes:
    """The file, laid out as Jupyter saves it: one line of source to a line, for readable diffs."""
    cells = [dict(cell, source=cell["source"].splitlines(True)) for cell in notebook["cells"]]
    text = json.dumps(dict(notebook, cells=cells), indent=1, sort_keys=True, ensure_ascii=False)
    return f"{text}\n".encode()


def run(notebook: Json, lesson: str) -> Json:
    """A copy with outputs, from a fresh kernel in an empty folder."""
    import nbclient
    import nbformat

    with tempfile.TemporaryDirectory() as folder:
        client = nbclient.NotebookClient(
            nbformat.from_dict(notebook), timeout=600, resources={"metadata": {"path": folder}}
        )
        try:
            return client.execute()
        except nbclient.exceptions.CellExecutionError as error:
            raise ValueError(f"{lesson} did not run to its end. {error}") from None


def drifted() -> list[str]:
    """The committed notebooks that are missing, differ from their source or have no source."""
    folder = source.folder().parent
    wanted = {f"{lesson}.ipynb": to_bytes(build(lesson)) for lesson in source.lessons()}
    # Git may have checked the files out with Windows line ends.
    found = {p.name: p.read_bytes().replace(b"\r\n", b"\n") for p in folder.glob("*.ipynb")}
    return sorted(name for name in {*wanted, *found} if wanted.get(name) != found.get(name))
