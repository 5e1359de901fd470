"""Files in and out. This package is private: use `dsfast.read`."""

from ._read import read, read_questions
from ._votes import LabelFile

__all__ = ["LabelFile", "read", "read_questions"]
