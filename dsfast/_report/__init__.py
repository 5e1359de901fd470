"""Findings as text and as a page. It reads only their public fields."""

from .page import render_page
from .questions import questions_page, questions_text
from .text import render_text

__all__ = ["questions_page", "questions_text", "render_page", "render_text"]
