"""Turn a lesson's source into a notebook, in the student, solution or nbgrader edition."""

from __future__ import annotations

import base64
import tempfile
from typing import Iterator

import nbclient
import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from snnkit.course import source
from snnkit.course.installing import setup_cell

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


def build(lesson: str, edition: str = "student", install_from: str = "") -> NotebookNode:
    """The notebook. It depends only on the source and its pictures, never on the machine."""
    cells = [new for cell in source.read(lesson) for new in _cells(cell, edition, install_from)]
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    return new_notebook(cells=cells, metadata=_METADATA, nbformat_minor=5)


def _cells(cell: source.Cell, edition: str, install_from: str) -> Iterator[NotebookNode]:
    if cell.role == "markdown":
        yield new_markdown_cell(cell.text)
    elif cell.role == "parameters":
        yield new_code_cell(cell.text, metadata={"tags": ["parameters"]})
        folded = {"tags": ["setup"], "jupyter": {"source_hidden": True}}
        yield new_code_cell(setup_cell(install_from), metadata=folded)
    elif cell.role == "widget":
        metadata = {"tags": ["widget"], "picture": cell.name}
        yield new_code_cell(cell.text, metadata=metadata, outputs=picture_outputs(cell.name))
    elif cell.role == "exercise":
        yield from _exercise(cell, edition)
    else:
        yield new_code_cell(cell.text)


def _exercise(cell: source.Cell, edition: str) -> tuple[NotebookNode, NotebookNode]:
    starter, solution = source.starter(cell.text), source.solution(cell.text)
    call = f'sk.course.check("{cell.name}", {cell.name})'
    code = solution if edition == "solution" else starter
    answer = new_code_cell(code, metadata={"tags": ["exercise"]})
    check = new_code_cell(call, metadata={"tags": ["check"]})
    if edition == "nbgrader":
        # The solution follows the starter and replaces it, so that nbgrader releases the starter.
        answer.source += f"\n### BEGIN SOLUTION\n{solution}\n### END SOLUTION"
        check.source += _HIDDEN_TEST.format(call=call)
        answer.metadata.nbgrader = _grading(cell.name, graded=False)
        check.metadata.nbgrader = dict(_grading(f"check_{cell.name}", graded=True), points=1)
    return answer, check


def _grading(name: str, graded: bool) -> dict[str, str | int]:
    roles = {"grade": graded, "locked": graded, "solution": not graded, "task": False}
    return {"grade_id": name, "schema_version": 3, **roles}


def picture_outputs(picture: str) -> list[NotebookNode]:
    """A widget's picture as a cell's saved output: viewers show it, and running replaces it."""
    path = source.picture(picture)
    if not path.is_file():
        return []
    image = {"image/png": base64.b64encode(path.read_bytes()).decode(), "text/plain": CAPTION}
    caption = {"text/markdown": f"*{CAPTION}*", "text/plain": CAPTION}
    return [new_output("display_data", data) for data in (image, caption)]


def to_bytes(notebook: NotebookNode) -> bytes:
    """The file, as Jupyter saves it."""
    return f"{nbformat.writes(notebook)}\n".encode()


def run(notebook: NotebookNode, lesson: str) -> NotebookNode:
    """Fill in the notebook's outputs, from a fresh kernel in an empty folder, and return it."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return nbclient.execute(notebook, cwd=folder, timeout=600)
        except nbclient.exceptions.CellExecutionError as error:
            raise ValueError(f"{lesson} did not run to its end. {error}") from None


def out_of_date() -> list[str]:
    """The committed notebooks that are missing, differ from their source or have no source."""
    folder = source.folder().parent
    wanted = {f"{lesson}.ipynb": to_bytes(build(lesson)) for lesson in source.lessons()}
    # Git may have checked the files out with Windows line ends.
    found = {p.name: p.read_bytes().replace(b"\r\n", b"\n") for p in folder.glob("*.ipynb")}
    return sorted(name for name in {*wanted, *found} if wanted.get(name) != found.get(name))
