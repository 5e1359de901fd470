"""Rules that fire or abstain. docs/rules.md has the equations."""

from .method import Rules

__all__ = ["Rules"]
