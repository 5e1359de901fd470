"""Finding columns by name."""

import re
from collections.abc import Iterable
from functools import lru_cache

from .._utils.values import preview
from ._errors import FileError, option
from ._formats import FORMATS, Format
from ._table import Score

ROLES = ("task", "worker", "label")
_NOISE = re.compile(r"[\W_]+")


def squashed(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return _NOISE.sub("", name[:200].casefold())


def field_of(name: str) -> str:
    """A name without its platform's prefix: mood, from Answer.mood or OUTPUT:mood."""
    return re.split("[.:]", name, maxsplit=1)[-1]


@lru_cache
def _parsed(choice: str) -> tuple[frozenset[str], tuple[str, ...]]:
    names = choice.casefold().split()
    whole = frozenset(squashed(name) for name in names if not name.endswith("*"))
    return whole, tuple(name[:-1] for name in names if name.endswith("*"))


class Names:
    """The names of a table's columns. Every method answers with positions."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._keys = [squashed(name) for name in names]

    def __str__(self) -> str:
        return f"The columns are {preview(self.names, 50)}."

    def show(self, positions: Iterable[int], limit: int = 12) -> str:
        return preview([self.names[at] for at in positions], limit)

    def matching(self, *choices: str) -> list[int]:
        """The columns of the first of a format's choices that has any."""
        for whole, prefixes in map(_parsed, choices):
            if found := [
                at
                for at, (name, key) in enumerate(zip(self.names, self._keys, strict=True))
                if key in whole or (prefixes and name.casefold().startswith(prefixes))
            ]:
                return found
        return []

    def like(self, name: str) -> list[int]:
        """The columns that a caller may mean by this name, by the strictest rule that has any."""
        if name in self.names:
            return [at for at, each in enumerate(self.names) if each == name]
        key = squashed(name) or None
        return [at for at, each in enumerate(self._keys) if each == key] or [
            at
            for at, each in enumerate(self.names)
            if squashed(field_of(each).removesuffix(".label")) == key
        ]

    def named(self, name: str, role: str, *usual: str) -> int:
        """The column that a caller gave for this option. Of several, one in a `usual` choice."""
        if found := self.like(name):
            return self.only(sorted(set(found).intersection(self.matching(*usual))) or found, role)
        raise FileError(f"there is no column {name!r}, which was given as {role}. {self}")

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
            raise FileError(f"found no {role} column. {self} Name it with {option(role)}.")
        if len({self.names[at] for at in found}) == 1:
            raise FileError(f"{len(found)} columns are named {self.show(found[:1])}. Rename one.")
        raise FileError(
            f"the {role} could be in any of the columns {self.show(found, 30)}. "
            f"Choose one with {option(role)}."
        )

    def format(self) -> Format:
        """The first format whose marks are all here."""
        return next(f for f in FORMATS.values() if all(map(self.matching, f.marks.split())))


def header_score(choices: Iterable[tuple[str, ...]], given: Iterable[str | None] = ()) -> Score:
    """Counts the roles that a row has a name for, and twice the names that the caller gave."""
    roles = [" ".join(each) for each in choices]
    wanted = {squashed(name) for name in given if name}

    def score(row: list[str]) -> int:
        names = Names(row[:200] + row[200:][-200:])
        n_given = len(wanted.intersection(names._keys))
        return 2 * n_given + sum(bool(names.matching(role)) for role in roles)

    return score
