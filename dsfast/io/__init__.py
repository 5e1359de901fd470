"""Files in and out. This package is private: use `dsfast.read`."""

from ._read import read
from ._read import read_questions as read_questions
from ._votes import LabelFile

__all__ = ["LabelFile", "read"]
