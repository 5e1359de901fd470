"""JSON and Parquet: records whose fields have names."""

import json
import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .._core import encode
from .._labels.cells import Refusal
from .._labels.columns import encode_column, ordered_categories
from .._utils.checks import MAX_COUNT
from .._utils.extras import import_extra
from .._utils.literals import DECODER
from .._utils.memory import require_memory
from .formats import LONG, VOTES
from .grids import choose_sheet
from .names import KEY, Names, Score
from .options import Choices, parsing
from .table import MAX_COLUMNS, MAX_LINE, Stored, Table, at_most, from_cells, limit_expansion
from .text import ANSWER_KEYS, NO_CLASS, as_text, is_shape, trimmed

JSON_START = re.compile(rb'\s*(\[\s*)?(\{\s*["}]|\]\s*$)')
_NEXT = re.compile(r"[^\s,\ufeff]")


def read_json(text: str, choices: Choices, score: Score) -> tuple[Table, str]:
    """Also returns whether its rows are counted by line or by record."""
    lines, sizes, keys, texts, unit = list[int](), list[int](), [], [], "line"
    remarks, shared = list[str](), dict[str, str]()
    for line, value, size, is_all in _values(text):
        if isinstance(value, dict) and (is_all or all(map(_has_votes, value.values()))):
            value = _records_of(value, choices.sheet, score, remarks)
        records = value if isinstance(value, list) else [value]
        unit = "record" if records is value else unit
        at_most(MAX_LINE, size // max(len(records), 1), "characters in a line or a record", line)
        for number, record in enumerate(records, lines[-1] + 1 if lines else 1):
            if not isinstance(record, dict):
                raise Refusal("a JSON record must be an object, in braces", at=line)
            for row in _flattened(record):
                lines.append(line if unit == "line" else number)
                sizes.append(len(row))
                keys += [shared.setdefault(key, key) for key in row]
                texts += [shared.setdefault(x, x) for x in map(as_text, row.values())]
    columns, names = encode.encode_objects(keys)
    rows, names = np.arange(len(lines)).repeat(sizes), [trimmed(as_text(x)) for x in names]
    table = from_cells(names, np.array(lines), rows, columns, texts)
    table.remarks = remarks
    return table, unit


def _values(text: str) -> Iterator[tuple[int, Any, int, bool]]:
    """Each one's line, value and length, and whether it is the only one."""
    end, start, line = 0, 0, 1
    require_memory(4 * len(text) + 100 * text.count(","), "parsing the JSON")
    while found := _NEXT.search(text, end):
        line, start, is_first = (
            line + text.count("\n", start, found.start()),
            found.start(),
            not end,
        )
        try:
            value, end = DECODER.raw_decode(text, start)
        except RecursionError:
            raise Refusal("the JSON is nested too deeply", at=line) from None
        except json.JSONDecodeError as error:
            cause = "is not valid" if error.pos < len(text.rstrip()) else "is cut short"
            raise Refusal(f"the JSON {cause}: {error.msg}", at=error.lineno) from None
        yield line, value, end - start, is_first and not _NEXT.search(text, end)


def _records_of(whole: dict[str, Any], sheet: str | None, score: Score, remarks: list[str]) -> Any:
    """A file's only object may be one record, be keyed by anything, or have them under a key."""
    if whole.keys() == {"columns", "index", "data"}:  # pandas' "split"
        with parsing("a table"):
            return [dict(zip(whole["columns"], row, strict=True)) for row in whole["data"]]
    names, kinds = Names(list(whole)), {*map(type, whole.values())}
    tasks = [whole[name] for name in names.of(names.matching(*LONG.task))]
    lists = {
        key: x for key, x in whole.items() if isinstance(x, list) and {*map(type, x)} == {dict}
    }
    if len(kinds) == 1 and kinds < {dict, list} and not (lists or _holds_records(whole)):
        rows = {key: x if kinds == {dict} else dict(enumerate(x, 1)) for key, x in whole.items()}
        if tasks and all(
            str(at).isdecimal() for x in rows.values() for at in x
        ):  # as pandas writes a frame, column by column
            index = dict.fromkeys(at for column in rows.values() for at in column)
            require_memory(100 * len(index) * len(rows), "parsing the JSON")
            return [{name: column.get(at) for name, column in rows.items()} for at in index]
        if kinds == {list} and len({*map(len, rows.values())}) > 1:
            return [{KEY: key, "votes": votes} for key, votes in whole.items()]
        return [{KEY: key} | row for key, row in rows.items()]
    if tasks and (set(lists) <= {*VOTES.split(), "completions", "options"} or "data" in whole):
        return whole
    if len({frozenset(x[0]) for x in lists.values()}) == 1 < len(lists) and sheet is None:
        return [{KEY: key} | record for key, records in lists.items() for record in records]
    inner: dict[str, Any] = lists | {
        key: x
        for key, x in whole.items()
        if isinstance(x, dict) and {*map(type, x.values())} & {dict, list} and not tasks
    }
    if not inner:
        return whole
    first = {key: x[0] if key in lists else next(iter(x.values())) for key, x in inner.items()}
    scores = {key: score(list(x)) if isinstance(x, dict) else -1 for key, x in first.items()}
    remarks.append(f"the records under {(key := choose_sheet(scores, sheet, 'key'))!r}")
    return inner[key] if key in lists else _records_of(inner[key], None, score, remarks)


def _has_votes(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(VOTES.split())


def _holds_records(whole: dict[str, Any]) -> bool:
    """Whether it only wraps the object that has them, perhaps beside one of metadata."""
    return len(whole) < 3 and any(name in whole for name in ("data", "items", "records", "tasks"))


def _flattened(record: dict[str, Any]) -> list[dict[str, Any]]:
    """The exports that nest their answers, laid out as the columns that the formats name."""
    annotations = record.get("annotations", record.get("completions"))
    try:
        if isinstance(annotations, list) and isinstance(record.get("data"), dict):
            platform = "Label Studio"
            task = {f"data.{key}": value for key, value in record["data"].items()}
            task |= {key: NO_CLASS for key in ("predictions", "drafts") if record.get(key)}
            return [task | {"id": record.get("id")} | _annotation(x) for x in annotations or [{}]]
        if isinstance(record.get("responses"), dict) and isinstance(record.get("fields"), dict):
            platform = "Argilla"
            row = {key: x for key, x in record.items() if key not in ("fields", "responses")}
            for name, answers in record["responses"].items():
                for suffix, key in (("", "value"), (".users", "user_id"), (".status", "status")):
                    row[f"{name}.responses{suffix}"] = [each.get(key) for each in answers]
            return [record["fields"] | row]
    except (AttributeError, LookupError, TypeError):
        raise Refusal(
            f"the answers of task {record.get('id')!r} are not as {platform} exports them. Export "
            "them in full, not as identifiers."
        ) from None
    if "_task_hash" in record and record.get("_session_id") and not record.get("_annotator_id"):
        return [record | {"_annotator_id": record["_session_id"]}]  # older Prodigy has only that
    return [record]


def _annotation(annotation: dict[str, Any]) -> dict[str, Any]:
    worker, action = annotation.get("completed_by"), annotation.get("last_action") or ""
    reviews = [review for review in annotation.get("reviews") or () if isinstance(review, dict)]
    review = max(reversed(reviews), key=lambda each: each.get("created_at") or "", default={})
    is_refused = review.get("accepted") is False and "accepted" not in action
    row: dict[str, Any] = {
        "completed_by": worker.get("email") or worker.get("id")
        if isinstance(worker, dict)
        else worker,
        "annotation_id": annotation.get("id"),
        "was_cancelled": bool(annotation.get("was_cancelled") or annotation.get("skipped")),
        "last_action": "rejected" if is_refused else action,
        **{time: annotation.get(time) for time in ("created_at", "updated_at")},
    }
    for entry in (
        each for each in annotation.get("result") or () if each.get("value") and "from_name" in each
    ):
        value = entry["value"]
        keys = value.keys() & ANSWER_KEYS
        answer = {min(keys): value[min(keys)]} if keys and not is_shape(value) else NO_CLASS
        for prefix in ("result", "ground_truth")[: 1 + bool(annotation.get("ground_truth"))]:
            row.setdefault(f"{prefix}.{entry['from_name']}", []).append(answer)
    return row


def read_parquet(file: Any) -> Table:
    """A column is read only if it is used."""
    open_file = partial(import_extra("pyarrow.parquet", "parquet").ParquetFile, file)
    packed_size = os.path.getsize(file) if isinstance(file, str) else file.seek(0, 2)
    with parsing("Parquet"):
        plain, chunks = open_file(), dict[str, list[Any]]()
        metadata, schema = plain.metadata, plain.schema_arrow
        at_most(MAX_COLUMNS, len(names := schema.names), "columns")
        at_most(MAX_COUNT, metadata.num_rows, "cells that hold labels")
        require_memory(32 * metadata.num_rows, "reading the file")
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                chunks.setdefault(chunk.path_in_schema, []).append(chunk)
        # A text that repeats is read once. Lists and delta-coded text are limited instead.
        delta = {x for x in chunks for c in chunks[x] if "BYTE_ARRAY" in "".join(c.encodings)}
        coded = set(names).intersection(chunks) - delta
        reader = open_file(metadata=metadata, read_dictionary=list(coded))

        # pandas stores a range of row labels as its ends alone.
        spans = [
            x
            for x in (schema.pandas_metadata or {}).get("index_columns", ())
            if isinstance(x, dict)
        ]
        index = {
            str(x["name"]): range(x["start"], x["stop"], x["step"]) for x in spans if x["name"]
        }
        index = {name: span for name, span in index.items() if len(span) == metadata.num_rows}

    def load(at: int) -> Stored:
        if at >= len(names):
            numbers = map(str, [*index.values()][at - len(names)])
            return None, np.arange(metadata.num_rows, dtype=np.int32), list(numbers)
        name, codes, texts, size = names[at], [np.empty(0, np.int32)], list[str](), 0
        limit_expansion(sum(x.total_uncompressed_size for x in chunks.get(name, ())), packed_size)
        with parsing("Parquet"):
            for batch in reader.iter_batches(2**22 if name in coded else 256, None, [name], False):
                size += 0 if name in coded else max(batch.nbytes - 100 * len(batch), 0)
                limit_expansion(size, packed_size)
                if (cells := batch.column(name)).type.num_fields:  # lists and structs
                    own, values = encode.encode_objects(list(map(as_text, cells.to_pylist())))
                else:
                    own, distinct, _ = column = encode_column(cells, "task")
                    values = column.by_code(distinct.astype(object), None).tolist()
                codes.append(own + len(texts))
                texts += map(as_text, values)
            return None, np.concatenate(codes).reshape(metadata.num_rows), texts

    def order_of(name: str) -> list[str]:
        with parsing("Parquet"):
            return list(map(as_text, ordered_categories(plain.read([name])[0]) or ()))

    ordered = (at for at, each in enumerate(schema) if getattr(each.type, "ordered", False))
    orders: Any = {at: partial(order_of, names[at]) for at in ordered}
    return Table([*names, *index], np.arange(metadata.num_rows) + 1, load, orders=orders)
