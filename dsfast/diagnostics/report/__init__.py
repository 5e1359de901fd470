"""Findings as text and as a page. It reads only their public fields."""

from ._page import render_page
from ._text import render_text

__all__ = ["render_page", "render_text"]
