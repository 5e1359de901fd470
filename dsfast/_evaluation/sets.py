"""Data sets with a truth: from a folder, in memory, or drawn anew for each seed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from .._io.formats import LONG
from .._io.read import LabelFile, read, read_questions
from .._labels.cells import identifier_key, matcher
from .._labels.matrix import LabelMatrix, as_label_matrix
from .._labels.multi_select import options_matcher
from .._utils.types import FrameLike, MappingLike, PathLike
from .._utils.values import preview, to_list
from ..errors import InputError, InputTypeError, Note, warn
from ..simulate import Simulation
from .scores import labels_by_task

DataSet: TypeAlias = tuple[LabelMatrix | FrameLike, MappingLike] | Simulation
Sets: TypeAlias = PathLike | Mapping[str, DataSet | Callable[..., DataSet]]

_LABELS, _TRUTH = ("labels", "label", "answer"), ("truth",)


def read_sets(folder: PathLike) -> dict[str, tuple[LabelFile, dict[str, Any]]]:
    """Read a folder of data sets, for `benchmark`.

    Parameters
    ----------
    folder : str or path
        Each set is a folder in it, at any depth, with the files labels and truth in any format that
        `read` takes. An optional sets.csv at the top has the column name, and any of kind, family,
        ordered and question. The column question names the column to read with `read_questions`,
        which a multi-select set needs.

    Returns
    -------
    dict
        From name to `(votes, truth)`, whose identifiers and labels are text. A name is the set's
        path, after any kind and family, as in "judges/llmbar/natural".

    Raises
    ------
    ValueError
        If the folder holds no set, or a file cannot be read.

    Examples
    --------
    >>> import dsfast
    >>> from pathlib import Path
    >>> pets = Path("data", "pets")
    >>> pets.mkdir(parents=True)
    >>> _ = (pets / "labels.csv").write_text("task,worker,label\\n1,ana,cat\\n1,ben,dog\\n")
    >>> _ = (pets / "truth.csv").write_text("task,label\\n1,cat\\n")
    >>> votes, truth = dsfast.read_sets("data")["pets"]
    >>> truth
    {'1': 'cat'}
    """
    root, sets, skipped = Path(folder), {}, []
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    index = _read_index(root / "sets.csv")
    for name, labels, truth in find_files(root):
        if labels and truth:
            about = index.pop(name, None) or index.pop(name.rpartition("/")[2], {})
            ordered = about.get("ordered", "").lower() in ("true", "1", "yes")
            if question := about.get("question"):
                [votes] = read_questions(labels, [question], ordered=ordered).values()
            else:
                votes = read(labels, ordered=ordered)
            known = read_truth(truth, votes)
            kind, family = about.get("kind"), about.get("family")
            sets["/".join(filter(None, [kind, family or (kind and name), name]))] = votes, known
        elif labels or truth:
            skipped.append(name)
    if not sets:
        raise InputError(
            f"{root} has no folder with both a labels file and a truth file, such as labels.csv "
            "and truth.csv"
        )
    if skipped:
        text = (
            f"{root}: these folders were left out because they lack a labels file or a truth file: "
            f"{', '.join(skipped)}"
        )
        warn(Note("set_incomplete", text))
    if unknown := list(index.keys() - skipped):
        text = f"{root}: sets.csv names {preview(unknown)}, but no such data set was found"
        warn(Note("set_unknown", text))
    return sets


def find_files(root: Path) -> Iterator[tuple[str, Path | None, Path | None]]:
    """Each folder's name, labels and truth. Hidden ones, like an editor's copies, are no sets."""
    for place, inner, _ in os.walk(root, followlinks=True):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        name = "/".join(Path(place).relative_to(root).parts) or root.resolve().name
        yield name, _file(Path(place), _LABELS), _file(Path(place), _TRUTH)


def _file(folder: Path, stems: tuple[str, ...]) -> Path | None:
    found = sorted(x for x in folder.iterdir() if x.name.partition(".")[0] in stems and x.is_file())
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def read_truth(path: Path, votes: LabelFile) -> dict[str, Any]:
    from .._io.companions import Keys, read_mapping  # which imports pandas

    tasks, to_label = to_list(votes.tasks), matcher(to_list(votes.classes))
    if votes.options is not None:
        tasks, to_label = [task for task, _ in tasks], options_matcher(votes.options)
    keys = Keys(LONG.task, matcher(tasks, identifier_key))
    return read_mapping(path, keys, (*LONG.gold, *LONG.label, "value"), to_label)


def _read_index(path: Path) -> dict[str, dict[str, str]]:
    from .._io.open import open_table

    if not path.exists():
        return {}
    with open_table(path, lambda row: "name" in row) as table:
        if "name" not in table.names:
            raise InputError(f"{path} needs a column named 'name'")
        cells = zip(*(table[at].tolist() for at in range(len(table.names))), strict=True)
    rows = (dict(zip(table.names, row, strict=True)) for row in cells)
    return {row["name"]: row for row in rows}


def as_sets(sets: Any) -> dict[str, Any]:
    """From a mapping by name, a folder, or a list of those. A function's sets are drawn later."""
    if isinstance(sets, str | os.PathLike):
        sets = read_sets(sets)
    if isinstance(sets, Mapping):
        found = {}
        for name, each in sets.items():
            try:
                found[str(name)] = each if callable(each) else with_truth(each)
            except (TypeError, ValueError) as error:
                raise type(error)(f"the set {name!r}: {error}") from None
        return found
    if not isinstance(sets, Iterable) or hasattr(sets, "columns"):
        raise InputTypeError(
            "sets must be a folder, or map each name to a data set, but it is a "
            f"{type(sets).__name__}"
        )
    found = {}
    for part in map(as_sets, sets):
        if twice := found.keys() & part.keys():
            raise InputError(f"two sets are named {min(twice)!r}")
        found |= part
    return found


def with_truth(given: Any) -> tuple[LabelMatrix, dict[Any, Any]]:
    if isinstance(given, Simulation):
        return given.votes, dict(enumerate(given.truth.tolist()))
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputTypeError(
            "expected (votes, truth), a Simulation, or a function that takes a seed and returns "
            "one of those"
        )
    votes = as_label_matrix(given[0])
    if not (truth := labels_by_task(given[1], votes, "truth")):
        raise InputError("truth has no labels")
    return votes, truth


def groups_of(name: str) -> tuple[str, str]:
    """The kind and the family of "kind/family/set". A set without a family is its own."""
    parts = name.split("/")
    return parts[0] if len(parts) > 2 else "", "/".join(parts[len(parts) > 2 : -1]) or name
