"""Write measurements into the docs."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

DOCS = Path(__file__).resolve().parent.parent / "docs"


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def replace_section(name: str, text: str, file: str = "performance.md") -> None:
    """Replace what stands between the comments <!-- name --> and <!-- /name -->."""
    page, start, end = DOCS / file, f"<!-- {name} -->\n", f"\n<!-- /{name} -->"
    before, rest = page.read_text(encoding="utf-8").split(start)
    page.write_text(before + start + text + rest[rest.index(end) :], encoding="utf-8")
