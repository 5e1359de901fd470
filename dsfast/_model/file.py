"""Saving and loading a model. docs/model-format.md describes the bytes."""

import hashlib
import io
import json
import math
import operator
import os
import struct
from collections.abc import Callable
from contextlib import nullcontext
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from .._core.score import Rule
from .._core.shard import Counts, Pairs
from .._em.method import Method
from .._em.stats import NO_CELLS, CellCounts, Stats, from_arrays, to_arrays
from .._labels.cells import numbers_of
from .._labels.classes import Classes
from .._labels.columns import encode_column
from .._methods.ratings import Ratings
from .._methods.recent import WINDOWS
from .._methods.registry import create_method
from .._utils.atomic import atomic_write
from .._utils.checks import is_missing
from .._utils.memory import require_memory
from .._utils.types import Floats, Values
from .._utils.values import to_list
from ..errors import InputError, InputTypeError, ModelFileError
from . import migration
from .classifier import ClassifierWeight
from .correction import Correction, GroupCorrection
from .parts import Parts

MAGIC = b"DSFAST\r\n"
VERSION = 3
_PREFIX = struct.Struct("<8sIQ")  # the magic, the version, and the length of the header
_SIZES = struct.Struct("<QQ")  # the lengths of the names and of the rule, before the digest
_DIGEST_SIZE = 32
_MAX_COUNT = 1e18  # far above any real count, and far below what could overflow a kernel
_BYTES_A_NAME = 300  # while the header is written. The arrays are written without a copy.

_ADDITIONS: dict[str, Any] = {"correction": Correction, "classifier": ClassifierWeight}


class Resumable(NamedTuple):
    """What a stream adds to its model's file."""

    fields: dict[str, Any]
    """Values that `_to_json` takes."""
    arrays: list[Floats]


def save(path: Any, model: Parts, rule: Rule, stream: Resumable | None = None) -> None:
    (method, workers, pairs, stats, *_), classes = model, model.classes.values
    scale = model.classes.scale
    additions = {name: x for name in _ADDITIONS if (x := getattr(model, name)) is not None}
    require_memory(_BYTES_A_NAME * (len(workers) + len(classes)), "saving the model")
    header: dict[str, Any] = {
        "method": method.name,
        "options": {name: _to_json(getattr(method, name)) for name in method.declared},
        "scale": None if scale is None else scale.tolist(),
        "n_pairs": pairs.size,
        "stats": [[name, *(a.shape for a in to_arrays(value))] for name, value in stats.items()],
        "additions": list(additions),
    }
    if len(model.recent):
        header["n_recent"] = len(model.recent)
    if stream:
        fields = {name: _to_json(value) for name, value in stream.fields.items()}
        header["stream"] = fields | {"arrays": [array.shape for array in stream.arrays]}
    named, by_group = {"workers": workers, "classes": classes}, list[Floats]()
    if model.group_correction:
        named["groups"], *by_group = model.group_correction
    for name, values in named.items():
        header[name] = {
            "dtype": values.dtype.name,
            "values": [_to_json(value) for value in to_list(values)],
        }
    text = json.dumps(header, allow_nan=False).encode()
    arrays: list[tuple[Values, str]] = [(pairs.worker, "<i4"), (pairs.label, "<i4")]
    arrays += [(a, "<f8") for value in (pairs.count, *stats.values()) for a in to_arrays(value)]
    arrays += [(a, "<f8") for addition in (*additions.values(), by_group) for a in addition]
    arrays += [(model.recent, "<i4"), *((a, "<f8") for a in (stream.arrays if stream else ()))]
    identifiers = map(_from_json, chain(header["classes"]["values"], header["workers"]["values"]))
    names = b"".join(map(_encoded_name, identifiers))
    parts = chain(
        [_PREFIX.pack(MAGIC, VERSION, len(text)), text],
        (_bytes_of(*array) for array in arrays),
        [names, _bytes_of(rule.values, "<f8"), _SIZES.pack(len(names), rule.values.nbytes)],
    )
    digest = hashlib.sha256()
    with nullcontext(path) if _is_open(path, "write") else atomic_write(path) as file:
        for part in parts:
            digest.update(part)
            _write_all(file, part)
        _write_all(file, digest.digest())
        if hasattr(file, "flush"):
            file.flush()


def _bytes_of(array: Values, dtype: str) -> Any:
    return np.ascontiguousarray(array, dtype).ravel().view(np.uint8).data


def _encoded_name(value: Any) -> bytes:
    name = value if isinstance(value, bytes) else str(value).encode(errors="surrogatepass")
    return len(name).to_bytes(4, "little") + name


def _write_all(file: Any, part: Any) -> None:
    """A file without a buffer may take only the start of a write."""
    while len(part):
        n_taken = file.write(part)
        if n_taken == 0 or (n_taken is None and isinstance(file, io.RawIOBase)):
            raise BlockingIOError(
                "the file accepts no more bytes, so only part of the model was written"
            )
        part = b"" if n_taken is None else memoryview(part)[n_taken:]


def _is_open(file: Any, method: str) -> bool:
    """Some kinds of path have `read` and `write` too."""
    if isinstance(file, str | bytes | os.PathLike):
        return False
    if not hasattr(file, method):
        raise InputTypeError(f"expected a path or a binary file, not a {type(file).__name__}")
    if isinstance(file, io.TextIOBase) or getattr(file, "encoding", None):
        raise InputTypeError("a model needs a binary file. Open it with 'rb' or 'wb'.")
    return True


_Loaded = tuple[Parts, Rule | None, Resumable | None]


def load(path: Any) -> _Loaded:
    """A file of version 1 has no rule."""
    if _is_open(path, "read"):
        return _read_named(path, "the model", 0)
    with open(name := os.fspath(path), "rb") as file:
        return _read_named(file, name, os.fstat(file.fileno()).st_size)


def _read_named(file: Any, name: str, size: int) -> _Loaded:
    try:
        return _read(file, size)
    except (TypeError, ValueError) as error:
        raise ModelFileError(f"cannot load {name}: {error}") from None


def _read(file: Any, size: int) -> _Loaded:
    data = file.read(len(MAGIC))
    if not data:
        raise InputError("it is not a dsfast model: it is empty, or was already read to its end")
    if MAGIC.startswith(data):  # any other file may be endless
        require_memory(3 * size, "reading it")
        data += file.read()
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise InputError("it is not a dsfast model")
    if len(data) < _PREFIX.size:
        raise InputError("it is truncated")
    _, version, header_size = _PREFIX.unpack_from(data)
    if version > VERSION:
        raise InputError(
            f"it has format version {version}, which is newer than the version {VERSION} "
            "that this dsfast reads. Upgrade dsfast."
        )
    body = memoryview(data)[:-_DIGEST_SIZE]
    if version < 1 or hashlib.sha256(body).digest() != data[-_DIGEST_SIZE:]:
        raise InputError("it is truncated or altered, since its checksum does not match")
    body, rule = body[_PREFIX.size :], None
    try:
        if version > 1:
            body, rule = _split_rule(body)
        parts, stream = _parse(body, header_size, version)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError) as error:
        raise InputError(f"its contents are damaged ({error!r})") from None
    if rule is not None and rule.shape != (len(parts.workers), len(parts.classes)):
        raise InputError("its scoring rule does not match its workers or classes")
    return parts, rule, stream


def _split_rule(body: memoryview) -> tuple[memoryview, Rule]:
    """What precedes the names, which only other languages need, and the rule that follows them."""
    end = len(body) - _SIZES.size
    names_size, rule_size = _SIZES.unpack_from(body, end) if end > 0 else (0, 0)
    if names_size + rule_size > end or rule_size % 8:
        raise InputError("its scoring rule is not at the position that the file records")
    rule = Rule(np.frombuffer(body[end - rule_size : end], "<f8"))
    return body[: end - rule_size - names_size], rule


def _parse(body: memoryview, header_size: int, version: int) -> tuple[Parts, Resumable | None]:
    header = json.loads(bytes(body[:header_size]))
    offset = header_size

    def take(dtype: str, *shape: int) -> Values:
        nonlocal offset
        shape = tuple(map(operator.index, shape))
        size = np.dtype(dtype).itemsize * math.prod(shape)
        if min(shape, default=0) < 0 or offset + size > len(body):
            raise InputError("its arrays are shorter than its header says")
        array = np.frombuffer(body[offset : offset + size], dtype).astype(dtype[1:]).reshape(shape)
        offset += size
        if not (np.abs(array) <= _MAX_COUNT).all():
            raise InputError("it holds counts that are not finite")
        return array

    def identifiers(name: str) -> Values:
        values, dtype = (
            list(map(_from_json, header[name]["values"])),
            np.dtype(header[name]["dtype"]),
        )
        if dtype.kind not in "biufMmO":
            raise InputError(f"its {name} have the unknown type {dtype}")
        array = np.fromiter(values, dtype, len(values))
        if name == "classes":
            n_distinct = len(encode_column(array, "label").values)
        else:  # which may be of any types, since they can arrive apart
            n_distinct = len({x for x in to_list(array) if type(x) is str or not is_missing(x)})
        if n_distinct != len(array):
            raise InputError(f"its {name} are repeated or missing")
        return array

    workers, classes, size = identifiers("workers"), identifiers("classes"), header["n_pairs"]
    pairs = Pairs(
        take("<i4", size), take("<i4", size), take("<f8", size), len(workers), len(classes)
    )
    entries = migration.version1_entries(header, size) if version == 1 else header["stats"]
    stats = {name: from_arrays(*(take("<f8", *s) for s in shapes)) for name, *shapes in entries}
    additions = dict.fromkeys(_ADDITIONS)
    for name in header.get("additions", ()):
        kind = _ADDITIONS[name]
        additions[name] = kind(*(take("<f8", *shape) for shape in kind.layout(pairs)))
    if "groups" in header:
        if additions["correction"] is None:
            raise InputError("it has groups, but not the audit's correction that they need")
        names = identifiers("groups")
        by_group = (take("<f8", *shape) for shape in GroupCorrection.layout(pairs, len(names)))
        additions["group_correction"] = GroupCorrection(names, *by_group)
    if (weight := additions["classifier"]) and (weight.power < 0 or (weight.mean < 1e-100).any()):
        raise InputError("its classifier's weight is out of range")
    recent = take("<i4", header.get("n_recent", 0), 4)
    is_inside = (recent >= (0, 0, 0, -1)) & (recent < (2**24, len(workers), *[len(classes)] * 2))
    if len(recent) >= WINDOWS[-1] or not is_inside.all() or (np.diff(recent[:, 0]) < 0).any():
        raise InputError("its recent votes are out of range")
    stream = None
    if (fields := header.get("stream")) is not None:
        arrays = [take("<f8", *shape) for shape in fields.pop("arrays")]
        stream = Resumable({name: _from_json(value) for name, value in fields.items()}, arrays)
    if offset != len(body):
        raise InputError("its arrays are longer than its header says")
    options = {name: _from_json(value) for name, value in header["options"].items()}
    scale, are_ratings = header.get("scale"), header["method"] == Ratings.name
    if are_ratings or scale is not None:
        scale = numbers_of(np.array(scale, float).reshape(-1))
        if scale.shape != classes.shape or np.isnan(scale).any():
            raise InputError("its rating scale does not have a number for each class")
    method = create_method(header["method"], options, Classes(classes, True, scale, are_ratings))
    if version == 1:
        stats = migration.from_version1(pairs, stats)
    if version <= 2:
        stats = migration.from_version2(stats)
    method = migration.method_of(method, stats)
    _check_stats(method, pairs, stats)
    return Parts(method, workers, pairs, stats, **additions, recent=recent), stream


def _check_stats(method: Method, pairs: Pairs, stats: Stats) -> None:
    shapes = {name: tuple(a.shape for a in to_arrays(value)) for name, value in stats.items()}
    cells = [name for name, value in stats.items() if isinstance(value, CellCounts)]
    shapes |= {name: NO_CELLS for name in cells if shapes[name] == ((stats[name].count.size,),) * 3}
    if shapes != method.layout(pairs):
        raise InputError(f"its arrays do not match the method {method.name!r}")
    most = pairs.count * (1 + 1e-6) + 1e-9
    for name, value in stats.items():
        if isinstance(value, Counts) and (
            (value.by_pair < 0).any()
            or (value.by_state < 0).any()
            or (value.by_pair.sum(axis=1) > most).any()
        ):
            raise InputError(f"its counts ({name}) are negative, or exceed its number of labels")
    for pair, true, count in (to_arrays(stats[name]) for name in cells):
        is_outside = (pair < 0) | (pair >= pairs.size) | (true < 0) | (true >= pairs.n_classes)
        if (is_outside | (count < 0)).any() or (np.bincount(pair, count, pairs.size) > most).any():
            raise InputError(
                "its confusion cells are out of range, or their counts exceed its number of labels"
            )


def _to_json(value: Any) -> Any:
    """JSON that keeps the value's type: {"tag": content} for what JSON itself lacks."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
        value = value.item()
    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
        return value
    for tag, (tagged_kind, encode, _) in _TAGS.items():
        if kind is tagged_kind:
            return {tag: encode(value)}
    raise InputTypeError(
        f"{value!r} cannot be saved, since a model file cannot keep its type, {kind.__name__}. "
        "Use text, numbers, booleans, bytes, UUIDs, Python's or NumPy's dates, or tuples of those."
    )


def _from_json(content: Any) -> Any:
    if not isinstance(content, dict):
        return content
    [(tag, inner)] = content.items()
    return _TAGS[tag][2](inner)


_TAGS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, str, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "date": (date, date.isoformat, date.fromisoformat),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "datetime64": (np.datetime64, str, np.datetime64),
    "tuple": (tuple, lambda v: list(map(_to_json, v)), lambda c: tuple(map(_from_json, c))),
    "dict": (dict, lambda v: _to_json(tuple(v.items())), lambda c: dict(_from_json(c))),
}
