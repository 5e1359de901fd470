"""What dsfast raises, warns of and notes, for programs to tell apart without reading the text.

The wording of a message may change between releases. Its class and its code do not.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

__all__ = [
    "AmbiguousInputError",
    "DownloadError",
    "DsfastError",
    "DsfastWarning",
    "InputError",
    "InputTypeError",
    "InputWarning",
    "MissingExtraError",
    "ModelFileError",
    "Note",
    "ResultWarning",
    "TooLargeError",
]


class DsfastError(Exception):
    """The base of dsfast's errors, each of which is also a built-in error."""


class InputError(DsfastError, ValueError):
    """The labels, a file or an argument has a value that dsfast cannot use."""


class AmbiguousInputError(InputError):
    """The labels can be read in more than one way. The message names the options that decide."""


class ModelFileError(InputError):
    """A saved model is damaged, is not a model at all, or needs a later release."""


class InputTypeError(DsfastError, TypeError):
    """An argument has the wrong type, or the method has no such option."""


class TooLargeError(DsfastError, ValueError, MemoryError):
    """A request needs more memory than this process can have."""


class MissingExtraError(DsfastError, ImportError):
    """An optional library is not installed. The message says how to install it."""


class DownloadError(DsfastError, OSError):
    """A data set cannot be fetched, or the download is not the published file."""


class Note(str):
    """A sentence about a result. It is a `str`, with a code that says which kind it is.

    Attributes
    ----------
    code : str
        One of the codes that the manual lists, such as "not_converged".

    Examples
    --------
    >>> import dsfast
    >>> result = dsfast.aggregate({"task": [1, 2], "worker": ["a", "b"], "label": ["x", "y"]})
    >>> "no_overlap" in [note.code for note in result.notes]
    True
    """

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = code
        return note

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)


class DsfastWarning(UserWarning):
    """The base of dsfast's warnings."""

    @property
    def code(self) -> str:
        """One of the codes that the manual lists, as on a `Note`."""
        return getattr(self.args[0], "code", "") if self.args else ""


class InputWarning(DsfastWarning):
    """The input was used, but part of it was left out, changed or looks mistaken."""


class ResultWarning(DsfastWarning):
    """An answer, a score or an interval may mislead."""


@contextmanager
def about(question: object) -> Iterator[None]:
    """An error within the block names the question, unless that is None, for the only one."""
    try:
        yield
    except DsfastError as error:
        if question is None:
            raise
        kind = next(x for x in type(error).__mro__ if x.__module__ == __name__)
        raise kind(f"question {question!r}: {error}") from None


def warn(note: Note, category: type[DsfastWarning] = InputWarning) -> None:
    """Warn on behalf of the nearest caller outside dsfast."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "dsfast":
        frame, level = frame.f_back, level + 1
    warnings.warn(note, category, level)
