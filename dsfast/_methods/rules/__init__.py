"""Rules that fire or abstain. docs/methods/rules.md has the equations."""

from .method import Rules
from .signs import are_rules

__all__ = ["Rules", "are_rules"]
