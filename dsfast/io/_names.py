"""Finding columns by name."""

import csv
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from .._utils.values import preview
from ._errors import FileError, ambiguous, option
from ._formats import FORMATS, Format
from ._table import Score

ROLES = ("task", "worker", "label")
_NOISE = re.compile(r"[\W_]+")


def comma_list(text: str) -> list[str]:
    """The values in one line of CSV, so that a value with a comma can be quoted."""
    try:
        return [value.strip() for value in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error:
        raise ValueError("give the values on one line, with commas between") from None


def name_key(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return _NOISE.sub("", name[:200].casefold())


def field_of(name: str) -> str:
    """A name without its platform's prefix: mood, from Answer.mood or OUTPUT:mood."""
    return re.split("[.:]", name, maxsplit=1)[-1]


@lru_cache
def _parsed(choice: str) -> tuple[frozenset[str], list[list[str]]]:
    """The whole names, and what stands before and after the star in the others."""
    names = choice.casefold().split()
    whole = frozenset(name_key(name) for name in names if "*" not in name)
    return whole, [name.split("*", 1) for name in names if "*" in name]


class Names:
    """The names of a table's columns. Every method answers with positions."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._keys, self._folded = list(map(name_key, names)), list(map(str.casefold, names))

    def without(self, groups: dict[str, list[int]]) -> "Names":
        gone = set(chain(*groups.values()))
        return Names(["" if at in gone else name for at, name in enumerate(self.names)])

    def of(self, positions: Iterable[int]) -> list[str]:
        return [self.names[at] for at in positions]

    def __str__(self) -> str:
        return f"The columns are {preview(self.names, 50)}."

    def show(self, positions: Iterable[int], limit: int = 12) -> str:
        return preview(self.of(positions), limit)

    def matching(self, *choices: str) -> list[int]:
        """The columns of the first of a format's choices that has any."""
        for whole, starred in map(_parsed, choices):
            if found := [
                at
                for at, (name, key) in enumerate(zip(self._folded, self._keys, strict=True))
                if key in whole or any(name.startswith(a) and name.endswith(z) for a, z in starred)
            ]:
                return found
        return []

    def index(self) -> list[int]:
        """The column in which pandas or R saved its row labels, if there is one."""
        return (
            [0] if self.names[0] in ("", "Unnamed: 0") else self.matching("__index_level_0__")[:1]
        )

    def like(self, name: str) -> list[int]:
        """The columns that a caller may mean by this name, by the strictest rule that has any."""
        if name in self.names:
            return [at for at, each in enumerate(self.names) if each == name]
        key = name_key(name) or None
        fields = (
            x.removesuffix(".responses") if x.endswith(".responses") else field_of(x)
            for x in self.names
        )
        return [at for at, each in enumerate(self._keys) if each == key] or [
            at for at, each in enumerate(fields) if name_key(each.removesuffix(".label")) == key
        ]

    def named(self, name: str, role: str, *usual: str) -> int:
        """The column that a caller gave for this option. Of several, one in a `usual` choice."""
        if found := self.like(name):
            return self.only(sorted(set(found).intersection(self.matching(*usual))) or found, role)
        raise FileError(f"there is no column {name!r}, which was given as {role}. {self}")

    def several(self, given: str | list[str], role: str, *usual: str) -> list[int]:
        """From a list of names, or one text with commas, in which a name may have a star."""
        if isinstance(given, str):
            given = [given] if self.like(given) or self.starred(given) else comma_list(given)
        found = (self.starred(x).values() or [self.named(x, role, *usual)] for x in given)
        return list(dict.fromkeys(chain.from_iterable(found)))

    def starred(self, pattern: str) -> dict[str, int]:
        """The columns that fit a name with a star in it, by what the star stands for."""
        if "*" not in pattern or pattern in self.names:
            return {}
        start, _, end = map(re.escape, pattern.partition("*"))
        fits = re.compile(f"{start}(.*){end}", re.IGNORECASE | re.DOTALL).fullmatch
        found = [
            (match[1], at) for at, match in enumerate(map(fits, self.names)) if match and match[0]
        ]
        if len(dict(found)) < len(found):
            raise FileError(f"two columns that fit {pattern!r} have one name. Rename one. {self}")
        return dict(found)

    def only(self, found: list[int], role: str) -> int:
        if len(found) == 1:
            return found[0]
        if not found:
            form = f" If a row is one worker, set {option('format', 'form')}." * (role != "worker")
            raise FileError(f"found no {role} column. {self} Name it with {option(role)}.{form}")
        if len(set(self.of(found))) == 1:
            raise FileError(f"{len(found)} columns are named {self.show(found[:1])}. Rename one.")
        raise ambiguous(role, self.of(found))

    def format(self, name: str | None) -> Format:
        """The first format whose marks are all here. Of those with this name, the nearest."""
        kinds = [kind for key, kind in FORMATS.items() if name in (None, key.partition(":")[0])]
        found = [[bool(self.matching(mark)) for mark in kind.marks] for kind in kinds]
        shares = [sum(each) / len(each) if each else 1 for each in found]
        return kinds[shares.index(max(shares))]


def header_score(choices: Iterable[Iterable[str]], given: Iterable[str | None] = ()) -> Score:
    """Counts the roles that a row has a name for, and twice the names that the caller gave."""
    roles = [" ".join(each) for each in choices]
    wanted = {name_key(name) for name in given if name}

    def score(row: list[str]) -> int:
        names = Names(row[:200] + row[200:][-200:])
        n_given = len(wanted.intersection(names._keys))
        return 2 * n_given + sum(bool(names.matching(role)) for role in roles)

    return score
