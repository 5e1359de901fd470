"""Rules that fire or abstain. docs/methods/rules.md has the equations."""

from .method import Rules

__all__ = ["Rules"]
