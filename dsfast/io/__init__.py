"""Files in and out. `dsfast.read` is the door, and `LabelFile` is what it returns."""

from ._read import read
from ._votes import LabelFile

__all__ = ["LabelFile", "read"]
