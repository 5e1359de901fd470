"""The parts of a report, and its two renderers: text, and HTML through page.html."""

import math
import textwrap
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from .._utils.display import printable
from .charts import Chart, Interval

_WIDTH = 88
_MOST_ROWS = 200
"""So a page does not grow with the crowd."""

Row = Sequence[str | list[str] | Interval]


@dataclass
class _Rows(Sequence[Row]):
    """Each is formatted when it is read, since the text shows few of them or none."""

    items: Any
    row: Callable[[Any], Row]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, at: Any) -> Any:
        return (
            list(map(self.row, self.items[at]))
            if isinstance(at, slice)
            else self.row(self.items[at])
        )


@dataclass
class Table:
    """Rows of formatted cells. A list has a line for each item, and an `Interval` is drawn.

    There may be no headings. The columns at the positions `left` hold words, and the others
    numbers. The first `n_open` rows are shown, or all if it is None, and the page folds the others
    away. `size` counts the rows before any were cut off, and the text sends its reader to `rest`
    for those that it leaves out. In a narrow window, or if it `is_stacked`, each row is a block.
    """

    headings: Sequence[str]
    rows: Sequence[Row]
    left: Container[int] = (0,)
    n_open: int | None = None
    size: int = 0
    rest: str = "the page"
    is_stacked: bool = False

    @classmethod
    def of(
        cls, headings: Sequence[str], items: Any, row: Callable[[Any], Row], **layout: Any
    ) -> Self:
        """A table of any number of items, of which 10 are open and at most 200 are shown."""
        return cls(
            headings, _Rows(items[:_MOST_ROWS], row), size=len(items), **{"n_open": 10, **layout}
        )

    def lines(self) -> list[str]:
        from tabulate import tabulate

        shown = self.rows[: self.n_open]
        cells = [
            list(map(_cell_text, row))
            for row in (self.headings, *shown)  # as headers, tabulate would widen their columns
            if row
        ]
        sides = ["left" if at in self.left else "right" for at in range(len(cells[0]))]
        lines = tabulate(cells, tablefmt="plain", colalign=sides, disable_numparse=True).split("\n")
        if n_more := max(self.size, len(self.rows)) - len(shown):
            lines.append(f"And {n_more:,} more: see {self.rest}.")
        return lines


@dataclass
class Section:
    """Sentences, tables and charts under a title, which may be empty.

    A section without parts is left out, and a wide one takes both columns of the page. If the
    parts are too long for a terminal, the text shows `brief` in their place, which may be empty.
    A part that is itself a section is folded away on the page, and left out of the text.
    """

    title: str
    parts: "Sequence[str | Table | Chart | Section]"
    is_wide: bool = False
    brief: Sequence[str | Table] | None = None

    def lines(self) -> list[str]:
        indent, lines = "  " if self.title else "", []
        for part in self.parts if self.brief is None else self.brief:
            if isinstance(part, Table):
                lines += [indent + line for line in part.lines()]
            elif isinstance(part, str):
                lines += _wrapped(part, indent)
        return [printable(self.title), *lines] if self.title and lines else lines


@dataclass
class Report:
    """In order: a sentence on the input, the warnings, the verdict, the sections and the notes.

    The first sentence of the verdict is the page's headline.
    """

    subject: str
    sections: Sequence[Section]
    verdict: Sequence[str] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()

    def text(self) -> str:
        sections = [
            Section("", [self.subject]),
            Section("Read this first", self.warnings),
            Section("", self.verdict),
            *self.sections,
            Section("", [f"Note: {note}" for note in self.notes]),
        ]
        return "\n\n".join("\n".join(lines) for lines in map(Section.lines, sections) if lines)

    def page(self, title: str) -> str:
        """One self-contained page, with no script and no request."""
        return str(_macros().page(self, title))

    def notebook(self, title: str) -> str:
        """The page in a frame, or plain tables in the notebook's own style if nothing is drawn."""
        from html import escape

        if "<svg" not in (plain := str(_macros().plain(self, title))):
            return plain
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        page = escape(self.page(title))
        return f'<iframe sandbox title="dsfast" style="{style}" srcdoc="{page}"></iframe>'


def falling(values: Any) -> Any:
    """The positions of an array's values from the highest down, with ties in their order."""
    return (-values).argsort(kind="stable")


def percent(share: float) -> str:
    if math.isnan(share):
        return "-"
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def span(low: float, high: float, digits: int = 0) -> str:
    return f"{100 * low:.{digits}f}-{high:.{digits}%}"


def some(values: Any, limit: int = 5) -> str:
    shown = ", ".join(map(str, values[:limit]))
    return shown + f" and {len(values) - limit:,} more" * (len(values) > limit)


def _cell_text(cell: str | list[str] | Interval) -> str:
    if isinstance(cell, Interval):
        return ""
    return printable(cell if isinstance(cell, str) else "; ".join(cell))


def _wrapped(sentence: str, indent: str) -> list[str]:
    """Options and identifiers, such as --ordered, stay in one piece."""
    whole: Any = {"break_on_hyphens": False, "break_long_words": False}
    lines = textwrap.wrap(printable(sentence), _WIDTH - len(indent), **whole)
    return [indent + line for line in lines]


@cache
def _macros() -> Any:
    from jinja2 import Environment, PackageLoader

    templates = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0], "."),
        autoescape=True,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").module


def _as_text(value: Any) -> Any:
    """Every value of the template passes through here. Only a macro's output has `__html__`."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
