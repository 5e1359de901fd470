"""Writing a file so that it is either whole or untouched."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once the block has ended without error."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".dsfast-{os.urandom(8).hex()}.tmp")
    try:
        descriptor = _inherited(path)
        if descriptor is not None or (os.path.exists(path) and not os.path.isfile(path)):
            # A device, a pipe or a shell's redirection, none of which may be replaced.
            with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
                yield stream
            return
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.errno and error.filename in (draft, None):
            error.filename = os.fspath(path)
        raise


def _inherited(path: str | os.PathLike[str]) -> int | None:
    """The open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    folder, name = os.path.split(path)
    if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
        return int(name)
    for descriptor in (1, 2) if os.path.islink(path) else ():
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None
