"""Findings as text and as a page. It reads only their public fields."""

from ._page import render_page
from ._questions import questions_page, questions_text
from ._text import render_text

__all__ = ["questions_page", "questions_text", "render_page", "render_text"]
