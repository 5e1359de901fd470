"""The benchmark's way of filling a page, until it builds a `Report` itself."""

from collections.abc import Callable
from typing import Any

from .._utils.display import name
from .sections import Report, Section, Table

Sections = dict[str, list[Any]]


def fill_page(report: Any, title: str, sizes: str, verdict: list[str], sections: Sections) -> str:
    def part(x: Any) -> Any:
        return x["table"] if isinstance(x, dict) and "table" in x else x

    built = [
        Section(heading, list(map(part, x)), isinstance(x[-1], dict) and "is_wide" in x[-1])
        for heading, x in sections.items()
    ]
    return Report(sizes, built, verdict, report.warnings, report.notes).page(name(title, 200))


def table_of(
    headings: list[str], items: Any, row: Callable[[Any], list[Any]], n_open: int = 10
) -> dict[str, Any]:
    return {"table": Table.of(headings, items, row, n_open=n_open)}
