"""Write measurements into docs/performance.md."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

DOCS = Path(__file__).resolve().parent.parent / "docs"


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def replace_section(name: str, text: str) -> None:
    """Replace what stands between the comments <!-- name --> and <!-- /name -->."""
    page, start, end = DOCS / "performance.md", f"<!-- {name} -->\n", f"\n<!-- /{name} -->"
    before, rest = page.read_text(encoding="utf-8").split(start)
    page.write_text(before + start + text + rest[rest.index(end) :], encoding="utf-8")
