"""The bytes of a saved model. docs/model-format.md describes them."""

import os
import struct
from typing import Any, NamedTuple

import numpy as np

from ._atomic import atomic_write
from ._columns import encode_column
from ._core.shard import Pairs, Totals
from ._memory import require_memory
from ._method import Learnt
from ._types import Values
from ._values import to_list

MAGIC = b"DSFAST\r\n"
VERSION = 1
_PREFIX = struct.Struct("<8sIQ")  # the magic, the version, and the length of the header
_DIGEST_SIZE = 32
_MAX_COUNT = 1e18  # far above any real count, and far below what could overflow a kernel


class Contents(NamedTuple):
    method: str
    options: dict[str, Any]
    workers: Values
    classes: Values
    pairs: Pairs
    learnt: Learnt


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    # These are imported here, and in `read`, to keep them out of `import dsfast`.
    import hashlib
    import json

    from ._tagged_json import to_json

    pairs, learnt = contents.pairs, contents.learnt
    header = {
        "method": contents.method,
        "options": {name: to_json(value) for name, value in contents.options.items()},
        "n_pairs": pairs.size,
        "totals": [[name, t.counts.shape[1], len(t.mass)] for name, t in learnt.items()],
    }
    for name, values in (("workers", contents.workers), ("classes", contents.classes)):
        header[name] = {
            "dtype": values.dtype.name,
            "values": [to_json(value) for value in to_list(values)],
        }
    text = json.dumps(header, allow_nan=False).encode()
    arrays = [pairs.worker.astype("<i4"), pairs.label.astype("<i4"), pairs.count.astype("<f8")]
    arrays += [a.astype("<f8") for t in learnt.values() for a in (t.counts, t.mass)]
    digest = hashlib.sha256()
    with atomic_write(path) as file:
        for part in (_PREFIX.pack(MAGIC, VERSION, len(text)), text, *(a.tobytes() for a in arrays)):
            digest.update(part)
            file.write(part)
        file.write(digest.digest())


def read(path: str | os.PathLike[str]) -> Contents:
    """Raises ValueError, with a message that leaves the file's name to the caller."""
    import hashlib

    with open(os.fspath(path), "rb") as file:
        data = file.read(_PREFIX.size)
        if not data or not MAGIC.startswith(data[: len(MAGIC)]):
            raise ValueError("it is not a dsfast model")
        if len(data) < _PREFIX.size:
            raise ValueError("it is truncated")
        _, version, header_size = _PREFIX.unpack(data)
        if version > VERSION:
            raise ValueError(
                f"it has format version {version}, which is newer than the version {VERSION} "
                "that this dsfast reads. Upgrade dsfast."
            )
        require_memory(3 * os.fstat(file.fileno()).st_size, "reading it")
        data += file.read()
    body = memoryview(data)[:-_DIGEST_SIZE]
    if version < 1 or hashlib.sha256(body).digest() != data[-_DIGEST_SIZE:]:
        raise ValueError("it is truncated or altered, since its checksum does not match")
    try:
        return _parse(body[_PREFIX.size :], header_size)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError) as error:
        raise ValueError(f"its contents are damaged ({error!r})") from None


def _parse(body: memoryview, header_size: int) -> Contents:
    import json

    from ._tagged_json import from_json

    header = json.loads(bytes(body[:header_size]))
    offset = header_size

    def take(dtype: str, *shape: int) -> Values:
        nonlocal offset
        size = np.dtype(dtype).itemsize * shape[0] * (shape[1] if len(shape) > 1 else 1)
        if min(shape) < 0 or offset + size > len(body):
            raise ValueError("its arrays are shorter than its header says")
        array = np.frombuffer(body[offset : offset + size], dtype).astype(dtype[1:]).reshape(shape)
        offset += size
        if not (np.abs(array) <= _MAX_COUNT).all():
            raise ValueError("it holds counts that are not finite")
        return array

    def identifiers(name: str) -> Values:
        values, dtype = (
            list(map(from_json, header[name]["values"])),
            np.dtype(header[name]["dtype"]),
        )
        if dtype.kind not in "biufMmO":
            raise ValueError(f"its {name} have the unknown type {dtype}")
        array = np.fromiter(values, dtype, len(values))
        distinct = encode_column(array, "label" if name == "classes" else "worker").values
        if len(distinct) != len(array):
            raise ValueError(f"its {name} are repeated or missing")
        return array

    workers, classes, size = identifiers("workers"), identifiers("classes"), header["n_pairs"]
    pairs = Pairs(
        take("<i4", size), take("<i4", size), take("<f8", size), len(workers), len(classes)
    )
    learnt = {
        name: Totals(take("<f8", size, columns), take("<f8", n_mass))
        for name, columns, n_mass in header["totals"]
    }
    if offset != len(body):
        raise ValueError("its arrays are longer than its header says")
    options = {name: from_json(value) for name, value in header["options"].items()}
    return Contents(header["method"], options, workers, classes, pairs, learnt)
