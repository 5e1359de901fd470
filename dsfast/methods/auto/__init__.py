"""The default method, in parts. docs/default.md has the equations."""

from .method import Auto

__all__ = ["Auto"]
