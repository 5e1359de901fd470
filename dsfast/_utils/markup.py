"""Tables of text as Markdown or LaTeX, in which every cell stays text."""

import re
from collections.abc import Container, Sequence

from .display import printable

# An underscore within a word means nothing, and names are easier to read without a backslash.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: "{" + sign + "}" for sign in "[*"}  # which the end of the row before would take
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)


class Bold(str):
    """A cell to be set in bold."""


Rows = Sequence[Sequence[str]]


def markdown_table(blocks: Sequence[Rows], right: Container[int]) -> str:
    """The first block is the row of headings. The columns at the positions `right` hold numbers."""

    def cell(text: str) -> str:
        escaped = _MARKDOWN.sub(r"\\\g<0>", printable(text))
        return f"**{escaped}**" if isinstance(text, Bold) else escaped

    head, *rows = ([*map(cell, row)] for block in blocks for row in block)
    rule = ["---:" if at in right else "---" for at in range(len(head))]
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *rows))


def latex_table(blocks: Sequence[Rows], right: Container[int]) -> str:
    """As `markdown_table`, with a rule between the blocks. It needs no package."""

    def cell(text: str) -> str:
        escaped = re.sub(r"^-(?=\d)", "$-$", printable(text).translate(_LATEX))
        return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped

    sides = "".join("r" if at in right else "l" for at in range(len(blocks[0][0])))
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\hline"]
    for block in blocks:
        lines += [*(" & ".join(map(cell, row)) + r" \\" for row in block), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])
