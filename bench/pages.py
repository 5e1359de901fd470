"""Writing measured tables into the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def table(headings, rows):
    """Markdown, with the first column to the left and the others to the right."""
    lines = [headings, ["---"] + ["---:"] * (len(headings) - 1), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def rewrite(page, marker, text):
    """Replace what lies between <!-- marker --> and <!-- /marker --> on a page of the docs."""
    print(text, flush=True)
    path = DOCS / page
    between = rf"(?s)(?<=<!-- {marker} -->\n).*?(?=<!-- /{marker} -->)"
    content, n_found = re.subn(between, lambda _: text, path.read_text("utf-8"))
    if n_found != 1:
        raise SystemExit(f"{path} has no section marked {marker}")
    path.write_text(content, "utf-8")
