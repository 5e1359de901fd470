"""What a cell means in a file, a frame or an array: no vote, a class, or something to ask."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np

from .._core.encode import doubtful_names, encode_integers
from .._utils.types import Flags, Floats, Values
from .._utils.values import preview, to_list
from ..errors import AmbiguousInputError, InputError, Note
from .columns import Column, encode_column

Offer = tuple[str, dict[str, Any]]
"""When it applies, if that needs saying, and the options that would settle the matter."""
Votes = Callable[[], tuple[Values, Values, Values]]
"""Gives each vote's task and worker as codes, and its label as a position among the values."""

_BLANK = {"", "\\N", "<NA>", "nan", "NaN", "NAN", "#N/A"}
_BLANK |= {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
_NULL = {"NA", "NULL", "null"}
"""Programs write these for nothing, but they can also be a class or a name."""
_FILLERS = {"n/a", "-", ".", "?"}
"""People type these as answers, and also to fill the gaps of a sheet."""
_NO_NUMBER = {"na", "nan", "none", "null", *_FILLERS}
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+|,00?)", re.ASCII)
_LIST, _DECIMAL = re.compile(r"\d+(,\d+)+"), re.compile(r"\d+,(00?|50?|25|75)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+[1-9]\d")
_LARGEST = 1e100
_NO_RATINGS = complex, np.complexfloating, np.timedelta64
# Three digits after a comma may be thousands.
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)


class Fault(InputError):
    """Input that is damaged or wrong. It may know the `value`, or a file's row `at` fault."""

    place = ""

    def __init__(self, cause: str, *, value: Any = None, at: Any = None) -> None:
        super().__init__(cause)
        self.cause, self.value, self.at = cause, value, at


class Refusal(Fault, AmbiguousInputError):
    """Input that options would settle, with offers of some that might."""

    def __init__(self, cause: str, *offers: Offer, value: Any = None, at: Any = None) -> None:
        super().__init__(cause, value=value, at=at)
        self.offers = offers

    def __str__(self) -> str:
        return self.cause + "".join(
            f" {when}, build the LabelMatrix with {name}={value!r}."
            for when, options in self.offers
            for name, value in options.items()
        )


def number_of(value: Any) -> float:
    """A number, or the text of one. NaN for anything else."""
    if isinstance(value, str):
        value = float(value.replace(",", ".")) if _NUMBER.fullmatch(value) else None
    is_number = isinstance(value, Number | np.bool_) and not isinstance(value, _NO_RATINGS)
    number: Any = value
    return float(number) if is_number and number == number and abs(number) <= _LARGEST else math.nan


def numbers_of(values: Values) -> Floats:
    if values.dtype.kind not in "biuf":
        return np.fromiter(map(number_of, to_list(values)), float, len(values))
    numbers = values.astype(float)
    return np.where(np.abs(numbers) <= _LARGEST, numbers, np.nan)


def without_decimals(text: str) -> str:
    """1 for a spreadsheet's 1.0 or 1,0. Any other text stays as it is."""
    match = _WHOLE.fullmatch(text)
    return match[1] if match else text


def identifier_key(text: str) -> str:
    """Equal for identifiers that look the same on a screen, or are the same whole number."""
    return without_decimals(unicodedata.normalize("NFC", text).replace("\xa0", " ").strip())


def label_key(text: str) -> str:
    """Equal for labels that differ only in case, spaces, a final stop or how a letter is coded."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u200b", "").split())
    words = {"true": "1", "false": "0"}.get(words, words)
    if any(map(str.isdigit, words)):
        return without_decimals(words)
    return re.sub(r"(?<=\w)[.,;]$", "", words.replace(" ", ""))


def matcher(known: Iterable[Any], key: Callable[[str], str] = label_key) -> Callable[[str], Any]:
    """A function from a text to the known value that it spells, or to itself if there is none."""
    exact = {str(value): value for value in known}
    loose: dict[str, list[Any]] = {}

    def match(text: str) -> Any:
        if text in exact:
            return exact[text]
        nonlocal loose
        if not loose:
            by_key: dict[str, list[Any]] = {}
            for spelling, value in exact.items():
                by_key.setdefault(key(spelling), []).append(value)
            loose = by_key  # only once it is whole, since threads may share a model's classes
        found = loose.get(key(text), ())
        return found[0] if len(found) == 1 else text

    return match


def listed(missing: Any) -> list[Any] | None:
    is_one = isinstance(missing, str | bytes) or not isinstance(missing, Iterable)
    return None if missing is None else [missing] if is_one else list(missing)


def check_names(names: Values, role: str, missing: list[Any] | None) -> None:
    """Refuse identifiers under which different tasks, or workers, would pass for one."""
    for text in doubtful_names(names) if names.dtype == object else ():
        if _ROUNDED.fullmatch(text):
            raise Fault(
                f"the {role} {text!r} is a long number that a spreadsheet has rounded, so "
                "different identifiers may now look the same. Export the identifiers again, as "
                "text.",
                value=text,
            )
        is_name = missing is not None and ("" in missing or text not in missing)
        if text in _BLANK | _NULL and not is_name:
            cause = (
                f"the {role} {text!r} may be a placeholder for a missing {role}. If so, fill it in."
            )
            raise Refusal(
                cause,
                ("If it is a real name", {"missing": [*missing, ""] if missing else ""}),
                value=text,
            )


def are_plain(values: Values, known: list[Any] | None) -> bool:
    """A quick look, for a service's many small calls, at whether no rule can change a label."""
    if known is not None:
        return set(known).issuperset(values.tolist())
    return len(values) < 100 and _are_plain_words(tuple(values.tolist()))


@lru_cache
def _are_plain_words(values: tuple[Any, ...]) -> bool:
    words = {x.lower() for x in values if type(x) is str and x.isascii() and x.isalpha()}
    return len(words - _NO_NUMBER) == len(values)


def find_blanks(
    values: list[Any],
    missing: list[Any] | None,
    known: list[Any] | None,
    is_sheet: bool = False,
    has_gaps: bool = False,
    ordered: bool = False,
) -> Flags:
    """[value]: whether it is no vote. The `known` classes are votes, unless they are `missing`.

    A sheet has a cell for every task and worker. Unless it `has_gaps`, some value may fill them.
    """
    named, classes, match = set(missing or ()), set(known or ()), matcher(known or ())
    keys = {label_key(str(value)) for value in named}
    texts = {
        x: x.strip() for x in values if isinstance(x, str) and not (known and match(x) in classes)
    }
    blanks = named | {x for x, text in texts.items() if text in _BLANK}
    blanks |= {x for x in values if keys and x not in classes and label_key(str(x)) in keys}
    if marks := {x for x, text in texts.items() if text.lower() in _NO_NUMBER} - blanks:
        others = [x for x in known or values if x not in marks and x not in blanks]
        if others and all(map(_is_number, others)):
            blanks |= marks
        elif known is not None:
            blanks |= {x for x in marks if texts[x] in _NULL}
        elif missing is None:
            may_fill = is_sheet and not has_gaps and blanks.isdisjoint(values)
            for x in sorted(marks):
                if texts[x] in _NULL or (may_fill and texts[x].lower() in _FILLERS):
                    raise _class_or_blank(x)
    minus_one = [x for x in values if is_sheet and missing is None and number_of(x) == -1]
    if minus_one and known is None:
        rest = {number_of(x) for x in values if x not in blanks and x not in minus_one}
        if not _is_minus_one_a_class(rest, has_gaps or not blanks.isdisjoint(values), ordered):
            blanks.update(minus_one)
    elif minus_one and -1 not in map(number_of, classes):
        blanks.update(minus_one)
    return np.array([x in blanks for x in values], bool)


def _is_number(value: Any) -> bool:
    return not np.isnan(number_of(value)) or str(value).lower() in ("true", "false")


def _is_minus_one_a_class(rest: set[float], has_gaps: bool, ordered: bool) -> bool:
    """Snorkel and others write it for no vote, beside classes that are numbered from 0."""
    if not rest or np.isnan(sum(rest)):
        return False
    if min(rest) < 0 or (rest <= {0, 1} and (has_gaps or ordered)):
        return True
    if rest <= {0, 1} or (ordered and 0 in rest and not has_gaps):
        raise _class_or_blank(-1)
    return has_gaps and (0 in rest or not ordered)


def _class_or_blank(value: Any) -> Refusal:
    return Refusal(
        f"the label {value!r} may be a class, or may mean no answer.",
        ("If it means no answer", {"missing": value}),
        ("If it is a class", {"missing": ""}),
        value=value,
    )


def respell(
    values: list[Any], known: list[Any] | None, votes: Votes
) -> tuple[list[Any], Note | None]:
    """Each value as its class, and a note if that joins some spellings."""
    if known is not None:
        match = matcher(known)
        return [match(x) if isinstance(x, str) else x for x in values], None
    texts = {at: x for at, x in enumerate(values) if isinstance(x, str)}
    _check_numbers(list(texts.values()))
    # Beside 0,1 or 1,2,3, the label 1,0 is a list too, and not the number 1.
    has_lists = any(_LIST.fullmatch(x) and not _DECIMAL.fullmatch(x) for x in texts.values())
    by_key: dict[str, list[int]] = {}
    for at, x in texts.items():
        by_key.setdefault(x if has_lists and _LIST.fullmatch(x) else label_key(x), []).append(at)
    if not (groups := [group for group in by_key.values() if len(group) > 1]):
        return values, None
    task, worker, label = votes()
    uses, order = np.bincount(label, minlength=len(values)), label.argsort(kind="stable")
    rows_of = np.split(order, uses.cumsum())
    spelt, examples, doubtful = values.copy(), [], list[list[str]]()
    for group in groups:
        # A tie goes to the spelling without spaces or decimals, and then to lower case.
        ranked = sorted(group, key=lambda at: (uses[at], -len(values[at]), values[at]))
        chosen = {values[at].strip(): values[at] for at in ranked}
        rows = np.concatenate([rows_of[at] for at in group])
        is_by_case = len({text.casefold() for text in chosen}) == 1 < len(chosen)
        is_apart = is_by_case and _are_kept_apart(task[rows], worker[rows], label[rows])
        if is_apart and all(map(_is_plain_word, chosen)):
            is_apart, doubtful = False, [*doubtful, list(chosen)]
        for at in group:
            spelt[at] = chosen[values[at].strip()] if is_apart else values[ranked[-1]]
        if not is_apart and len({without_decimals(text) for text in chosen}) > 1:
            examples.append(f"{preview(list(chosen))} as {values[ranked[-1]]!r}")
    if len(doubtful) == 1:  # several are a style of writing, such as one batch in capitals
        raise Refusal(
            f"the labels {preview(doubtful[0])} differ only in upper and lower case, but workers "
            "seem to use them as different classes.",
            ("If they are one class", {"classes": sorted(set(spelt) - {None}, key=str)}),
            (
                "If they are different classes",
                {"classes": sorted({*spelt, *doubtful[0]} - {None}, key=str)},
            ),
        )
    note = Note(
        "spellings_joined",
        f"labels that are spelt alike were read as one class: {'; '.join(examples[:3])}. To keep "
        "them apart, declare the classes.",
    )
    return spelt, note if examples else None


def _check_numbers(texts: list[str]) -> None:
    """Beside 950,5, the label 1.200 may be over a thousand."""
    examples = {match[1]: match[0] for match in map(_THOUSANDS.fullmatch, texts) if match}
    for sign, example in examples.items():
        if other := next((x for x in texts if ",."[sign == ","] in x and _is_number(x)), None):
            raise Fault(
                f"the label {example!r} may have a decimal sign or a thousands separator, since "
                f"another label is written {other!r}. Write all numbers with the same decimal "
                "sign, and without thousands separators.",
                value=example,
            )


def _is_plain_word(text: str) -> bool:
    """As Cat and CAT are, and as the genotypes Aa and AaBb are not."""
    return len(set(text.lower())) > 1 and text[1:] in (text[1:].lower(), text[1:].upper())


def _are_kept_apart(task: Values, worker: Values, label: Values) -> bool:
    """Whether most workers use several of these spellings, and agree on them beyond chance."""
    label, worker = (np.unique(codes, return_inverse=True)[1] for codes in (label, worker))
    size = label.max() + 1
    pair, uses = np.unique(worker.astype(np.int64) * size + label, return_counts=True)
    totals, most = np.bincount(worker), np.zeros(worker.max() + 1)
    np.maximum.at(most, pair // size, uses)
    n_apart = int(np.count_nonzero(most < 0.9 * totals))
    if 2 * n_apart <= np.count_nonzero(totals > 1) or n_apart < min(2, len(totals.nonzero()[0])):
        return False
    agreement, n_pairs = kappa(task, np.arange(len(task)), label)
    return not n_pairs or agreement > min(0.25, 4 / n_pairs**0.5)


def kappa(task: Values, worker: Values, label: Values) -> tuple[float, float]:
    """The agreement of labels on one task, beyond that of different workers on any tasks.

    Also returns the ordered pairs of labels on one task. Without any, the agreement is NaN.
    """

    def pairs(one: Values, other: Values | int = 0) -> Any:
        sizes = np.bincount(encode_integers(one.astype(np.int64) << 32 | other)[0])
        return sizes @ (sizes - 1.0)

    with np.errstate(all="ignore"):
        chance = (pairs(label) - pairs(label, worker)) / (pairs(0 * label) - pairs(worker))
        agreed = pairs(task, label) / (met := pairs(task))
        return float((agreed - chance) / (1 - chance)), float(met)


def read_labels(
    values: Values, votes: Votes, missing: list[Any] | None, known: list[Any] | None, **sheet: bool
) -> tuple[Column, Note | None]:
    """With a code for each of these distinct values, and any note of `respell`."""
    given = to_list(values)
    is_blank = find_blanks(given, missing, known, **sheet)
    if values.dtype != object:
        return Column(np.arange(len(given), dtype=np.int32), values[~is_blank], ~is_blank), None
    spelt, note = respell(
        [None if b else x for x, b in zip(given, is_blank, strict=True)], known, votes
    )
    return encode_column(spelt, "label"), note
