"""Files in and out. This package is private: use `dsfast.read`."""

from ._read import LabelFile, read
from ._read import read_questions as read_questions

__all__ = ["LabelFile", "read"]
