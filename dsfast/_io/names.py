"""Finding columns by name."""

import csv
import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from itertools import chain

from .._labels.cells import Refusal
from .._utils.values import preview
from ..errors import InputError
from .options import option

FILE, KEY = "(file)", "(key)"
"""The columns that hold the names of several files, and the keys of a JSON object."""
Score = Callable[[list[str]], int]
"""How many of the wanted columns a row names, if it is taken as the header."""
_NOISE = re.compile(r"[\W_]+")


def comma_list(text: str) -> list[str]:
    """The values in one line of CSV, so that a value with a comma can be quoted."""
    try:
        return [value.strip() for value in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error:
        raise InputError("give the values on one line, with commas between") from None


def name_key(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return name if name in (FILE, KEY) else _NOISE.sub("", name[:200].casefold())


def field_of(name: str) -> str:
    """A name without what its platform adds: mood, from Answer.mood.label or mood.responses."""
    if name.endswith(".responses"):
        return name.removesuffix(".responses")
    return re.sub(r"\.labels?$", "", re.split("[.:]", name, maxsplit=1)[-1])


@lru_cache
def _parsed(choice: str) -> tuple[set[str], list[list[str]]]:
    """The whole names, and what stands before and after the star in the others."""
    names = choice.casefold().split()
    return {name_key(x) for x in names if "*" not in x}, [
        x.split("*", 1) for x in names if "*" in x
    ]


class Names:
    """The names of a table's columns. Every method answers with positions."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._exact, self._keys, self._fields = (dict[str, list[int]]() for _ in range(3))
        for at, name in enumerate(names):
            self._exact.setdefault(name, []).append(at)
            self._keys.setdefault(name_key(name), []).append(at)
            self._fields.setdefault(name_key(field_of(name)), []).append(at)

    def of(self, positions: Iterable[int]) -> list[str]:
        return [self.names[at] for at in positions]

    def __str__(self) -> str:
        return f"The columns are {preview(self.names, 50)}."

    def show(self, positions: Iterable[int], limit: int = 12) -> str:
        return preview(self.of(positions), limit)

    def matching(self, *choices: str, but: Collection[int] = ()) -> list[int]:
        """The columns of the first of a format's choices that has any."""
        for whole, starred in map(_parsed, choices):
            found = [at for key in whole for at in self._keys.get(key, ())]
            for at, name in enumerate(map(str.casefold, self.names if starred else ())):
                found += [at for a, z in starred if name.startswith(a) and name.endswith(z)]
            if found := sorted({at for at in found if at not in but}):
                return found
        return []

    def like(self, name: str) -> list[int]:
        """The columns that a caller may mean by this name, by the strictest rule that has any."""
        key = KEY if name == "id" and KEY in self._exact else name_key(name) or "?"
        return self._exact.get(name) or self._keys.get(key) or self._fields.get(key, [])

    def named(self, name: str, role: str, *usual: str) -> int:
        """The column that a caller gave for this option. Of several, one in a `usual` choice."""
        if not (found := self.like(name)):
            raise Refusal(f"there is no column {name!r}, which was given as {role}. {self}")
        preferred = len(found) > 1 and sorted(set(found).intersection(self.matching(*usual)))
        return self.only(preferred or found, role)

    def several(self, given: str | list[str], role: str, *usual: str) -> list[int]:
        """From a list of names, or one text with commas, in which a name may have a star."""
        if isinstance(given, str):
            given = [given] if self.like(given) or self.starred(given) else comma_list(given)
        found = (self.starred(x) or [self.named(x, role, *usual)] for x in given)
        return list(dict.fromkeys(chain.from_iterable(found)))

    def starred(self, pattern: str) -> dict[int, str]:
        """The columns that fit a name with a star in it, and what the star stands for in each."""
        if "*" not in pattern or pattern in self._exact:
            return {}
        start, _, end = map(re.escape, pattern.partition("*"))
        fits = re.compile(f"{start}(.*){end}", re.IGNORECASE | re.DOTALL).fullmatch
        found = enumerate(fits(name) for name in self.names)
        return {at: match[1] for at, match in found if match and match[0] not in ("", FILE, KEY)}

    def only(self, found: list[int], role: str) -> int:
        if len(found) == 1:
            return found[0]
        if len(set(self.of(found))) == 1:
            raise Refusal(f"{len(found)} columns are named {self.show(found[:1])}. Rename one.")
        raise Refusal(
            f"the {role} could be in any of the columns {self.show(found, 30)}. "
            f"Choose one with {option(role)}.",
            *(("", {role: name}) for name in self.of(found[:4]) if role != "where"),
        )


def header_score(choices: Iterable[Iterable[str]], given: Iterable[str | None] = ()) -> Score:
    """Counts the roles that a row has a name for, and twice the names that the caller gave."""
    roles = [" ".join(each) for each in choices]
    wanted = {name_key(name) for name in given if name}

    def score(row: list[str]) -> int:
        names = Names(list({*row[:200], *row[-200:]}))
        n_given = len(wanted.intersection(names._keys))
        return 2 * n_given + sum(bool(names.matching(role)) for role in roles)

    return score
