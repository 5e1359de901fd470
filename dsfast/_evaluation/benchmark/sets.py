"""Data sets with a truth: from a folder, in memory, or drawn anew for each seed."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ..._io.formats import LONG
from ..._io.read import LabelFile, read
from ..._labels.cells import identifier_key, matcher
from ..._labels.gold import gold_mapping
from ..._labels.matrix import LabelMatrix, as_label_matrix
from ..._utils.types import FrameLike, MappingLike, PathLike
from ..._utils.values import preview, to_list
from ...errors import InputError, InputTypeError
from ...simulate import Simulation

DataSet: TypeAlias = tuple[LabelMatrix | FrameLike, MappingLike] | Simulation
Sets: TypeAlias = PathLike | Mapping[str, DataSet | Callable[..., DataSet]]

_LABELS, _TRUTH = ("labels", "label", "answer"), ("truth",)


def read_sets(folder: PathLike) -> dict[str, tuple[LabelFile, dict[str, Any]]]:
    """Read a folder of data sets, for `benchmark`.

    Parameters
    ----------
    folder : str or path
        Each set is a folder in it, at any depth, with the files labels and truth in any format that
        `read` takes. An optional sets.csv at the top has the column name, and any of kind, family
        and ordered.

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
    from ..._io.companions import read_mapping  # which imports pandas

    root, sets, skipped = Path(folder), {}, []
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    index = _read_index(root / "sets.csv")
    for name, labels, truth in find_files(root):
        if labels and truth:
            about = index.pop(name, None) or index.pop(name.rpartition("/")[2], {})
            votes = read(labels, ordered=about.get("ordered", "").lower() in ("true", "1", "yes"))
            to_task, to_class = (
                matcher(to_list(votes.tasks), identifier_key),
                matcher(to_list(votes.classes)),
            )
            known = read_mapping(
                truth, LONG.task, (*LONG.gold, *LONG.label, "value"), to_task, to_class
            )
            kind, family = about.get("kind"), about.get("family")
            sets["/".join(filter(None, [kind, family or (kind and name), name]))] = votes, known
        elif labels or truth:
            skipped.append(name)
    if not sets:
        raise InputError(f"{root} has no folder with both files, such as labels.csv and truth.csv")
    if skipped:
        warnings.warn(
            f"{root}: left out for want of labels or a truth: {', '.join(skipped)}", stacklevel=2
        )
    if unknown := list(index.keys() - skipped):
        warnings.warn(f"{root}: sets.csv names {preview(unknown)}, which is no set", stacklevel=2)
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


def _read_index(path: Path) -> dict[str, dict[str, str]]:
    from ..._io.open import open_table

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
        return read_sets(sets)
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
            f"sets must be a folder, or map each name to a set, not be a {type(sets).__name__}"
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
            "expected (votes, truth), a Simulation, or a function from a seed to either"
        )
    if not (truth := gold_mapping(given[1], "truth")):
        raise InputError("truth has no labels")
    return as_label_matrix(given[0]), truth


def groups_of(name: str) -> tuple[str, str]:
    """The kind and the family of "kind/family/set". A set without a family is its own."""
    parts = name.split("/")
    return parts[0] if len(parts) > 2 else "", "/".join(parts[len(parts) > 2 : -1]) or name
