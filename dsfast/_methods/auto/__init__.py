"""The default method, in parts. docs/methods/default.md has the equations."""

from .method import Auto

__all__ = ["Auto"]
