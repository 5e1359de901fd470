"""A hook for MkDocs. Each source file that a page links to becomes a page of the site."""

import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"\]\(((?:\.\./)*)\.\./(dsfast/[\w/.]+)\)")


def on_files(files, config):
    pages = files.documentation_pages()
    for path in sorted({path for page in pages for _, path in LINK.findall(page.content_string)}):
        language = "python" if path.endswith(".py") else "cython"
        text = f"# `{path}`\n\n````{language}\n{(ROOT / path).read_text('utf-8')}````\n"
        unlisted = InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, f"{path}.md", content=text, inclusion=unlisted))


def on_page_markdown(markdown, **_):
    return LINK.sub(r"](\1\2.md)", markdown)
