"""Finding columns by name, and what the names mean in plain tables and for each platform."""

import csv
import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from .._labels.cells import Fault, Offer, Refusal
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
        raise InputError("give the values on one line, separated by commas") from None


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

    def among(self, *choices: str, but: Collection[int] = ()) -> list[int]:
        """The columns of all these choices."""
        return self.matching(" ".join(choices), but=but)

    def like(self, name: str) -> list[int]:
        """The columns that a caller may mean by this name, by the strictest rule that has any."""
        key = KEY if name == "id" and KEY in self._exact else name_key(name) or "?"
        return self._exact.get(name) or self._keys.get(key) or self._fields.get(key, [])

    def named(self, name: str, role: str, *usual: str) -> int:
        """The column that a caller gave for this option. Of several, one in a `usual` choice."""
        if not (found := self.like(name)):
            raise Fault(f"there is no column {name!r}, which was given as {role}. {self}")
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

    def lacking(self, role: str, *offers: Offer) -> Refusal:
        return Refusal(f"found no {role} column. {self} Name it with {option(role)}.", *offers)

    def only(self, found: list[int], role: str) -> int:
        if len(found) == 1:
            return found[0]
        if len(set(self.of(found))) == 1:
            raise Fault(f"{len(found)} columns are named {self.show(found[:1])}. Rename one.")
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


class Format(NamedTuple):
    """Each role lists choices, best first, and a choice lists names with spaces between.

    Case, spaces and punctuation in a name do not matter, unless it has a `*`. `{}` stands for the
    label column's name.
    """

    title: str
    marks: tuple[str, ...]
    """The format is recognised by a column of each of these choices."""
    task: tuple[str, ...]
    worker: tuple[str, ...]
    label: tuple[str, ...]
    gold: tuple[str, ...] = ()
    not_votes: tuple[tuple[str, Callable[[str], object], str], ...] = ()
    """A column, a test of its cell in lower case, and what to call the rows that pass it."""
    duplicates: str = "last"
    times: str = ""
    """The columns that put a worker's answers in order."""
    statuses: str = ""
    """The columns that say in any words whether a row counts."""
    steady: str = ""
    """The columns whose different values mean different questions."""
    others: str = ""
    """Where the labels' columns have no telling names: all the columns that they cannot be."""
    across: str = ""
    """The role that has a column for each of its values."""
    separator: str = ""
    """What joins the boxes that a worker ticked."""
    alias: str = ""
    """A column of better names for the tasks, if it names the same ones."""
    joins_tasks: bool = False
    """Whether several task columns identify a task together."""
    lists_all_tasks: bool = False
    """Whether a row with nothing but a task is a task to keep, and not a footnote."""
    needs_workers: bool = False
    """Whether a label without a worker is a fault, and not a vote by someone unknown."""


ACCEPTED = {"", "approved", "accepted", "submitted", "completed", "complete", "done", "ok"}
REFUSED = {"rejected", "draft", "discarded", "cancelled", "canceled", "skipped", "expired", "spam"}
FLAGS = "tainted rejected skipped was_cancelled is_deleted"
"""Statuses that are true for a row that does not count."""
VOTES = "annotator_labels annotations votes ratings judgments judgements responses answers"
VOTERS = "annotators workers raters annotator_ids worker_ids"
"""The names of columns in which a cell holds all the votes on a task, or all their workers."""
COUNT = "count n n_votes num_votes vote_count freq frequency votes size"
QUESTION = "question question_name question_id criterion dimension metric rubric"
"""The names of a column that says which question a row answers."""
QUESTION_OR_ANSWER = "aspect attribute field"
"""Such a column does so only if workers have several rows for a task."""
TASK_DATA = "text *_text content sentence prompt title url *_url image audio video html data"
PLATFORM_DATA = "Input.* INPUT:* data.*"
NOTES = (
    "comment comments note notes remark remarks feedback rationale explanation date time timestamp "
    "*_at *_time *_date duration seconds time_spent round id index idx row"
)
REPEATS = "repeat repetition replicate rep trial run seed attempt sample session pass confidence"
NOT_VOTES = (
    "text content sentence url comment comments note notes remark remarks date time timestamp "
    "majority majority_vote consensus final final_label adjudicated agreement total count mean "
    "average median batch round wave split fold set group order index row difficulty weight "
    "priority confidence duration length version source status key solution reference target "
    "actual prediction predictions predicted pred predicted_label answer_key"
)
NOT_RATERS = (
    f"{NOT_VOTES} {QUESTION} id idx title n all agreed mode original_label option* *_at state "
    "rejected tainted"
)
GOLD_WORD = re.compile(r"(?<![a-z])(gold|golden|truth|gt)(?![a-z])", re.IGNORECASE)
VERDICT_WORD = re.compile(
    r"(?i)(?<![a-z])(gold|golden|truth|true|gt|expected|correct|majority|consensus|adjudicated|"
    r"aggregated?|(?<=[\W_])maj|maj(?=_)|final(?![\W_]*(reviewer|judge|rater|annotator)))"
    r"((?![a-z])|label|answer|vote)"
)
"""In the name of a column that holds labels, but not a rater's."""
NUMBERED_RATER = re.compile(
    r"(worker|annotator|rater|labell?er|coder|judge|reviewer|label|rating)([\W_]*\d+|[\W_]+[a-z])",
    re.IGNORECASE,
)
NO_OPTION = "(none)"

_IS_TRUE = {"true", "1", "yes"}.__contains__
LONG = Format(
    "long table",
    marks=(),
    task=(
        "task task_id item item_id",
        "question_id example_id sample_id instance_id unit_id subject_id object_id image_id "
        "doc_id document_id text_id sentence_id record_id case_id hit_id task_name item_name",
        "question example sample instance unit subject object image document file filename",
        "id prompt_id tweet_id post_id comment_id message_id article_id video_id clip_id pair_id",
        "subject_ids",
    ),
    worker=(
        "worker worker_id annotator annotator_id rater rater_id labeler labeler_id labeller "
        "labeller_id coder coder_id judge judge_id performer",
        "worker_name annotator_name rater_name reviewer reviewer_id grader observer assessor "
        "contributor participant participant_id user user_id user_name",
    ),
    label=(
        "label answer rating response annotation vote judgment judgement",
        "labels choice class category decision grade score",
    ),
    gold=("gold gold_label gold_answer truth true_label ground_truth gold_standard",),
    duplicates="keep",
    times="updated_at created_at timestamp",
    statuses=f"status assignment_status review_status annotation_status state {FLAGS}",
    needs_workers=True,
)
_PRODIGY = Format(
    "Prodigy decisions",
    marks=("_input_hash*", "_task_hash*", "answer"),
    task=("_task_hash",),
    worker=("_annotator_id", "_session_id", FILE),
    label=("answer",),
    not_votes=(
        ("answer", "ignore".__eq__, "ignored"),
        ("_view_id", lambda view: view.endswith("_manual"), "of spans, which are not supported"),
    ),
    times="_timestamp",
    alias="id",
)
_FORM = Format(
    "form, with a row for each worker",
    marks=(),
    task=(),
    worker=(
        *LONG.worker,
        "ResponseId respondent respondent_id",
        "id",
        "name your_name email email_address",
    ),
    label=(),
    not_votes=(
        ("ResponseId", "response id".__eq__, "of headings"),
        ("Status", re.compile(r"preview|survey test|spam").search, "of previews or spam"),
    ),
    times="Timestamp RecordedDate EndDate CompletionTime",
    statuses="status",
    others="Timestamp StartDate EndDate Status IPAddress Progress Duration* Finished "
    "RecordedDate ResponseId Recipient* ExternalReference Location* DistributionChannel "
    "UserLanguage StartTime CompletionTime LastModifiedTime id name email email_address",
    across="task",
    lists_all_tasks=True,
    needs_workers=True,
)
_PREVIEW_CODES = {"1", "2", "8", "9", "12", "17", "40"}

# A name with a colon is another layout of the format before the colon. The first that fits counts.
FORMATS = {
    "mturk": Format(
        "MTurk results",
        marks=("HITId", "WorkerId AssignmentId AssignmentStatus", "Answer.*"),
        task=("HITId",),
        worker=("WorkerId", *LONG.worker),
        label=("Answer.*",),
        not_votes=(
            ("AssignmentStatus", "rejected".__eq__, "rejected"),
            ("Reject", bool, "rejected"),
        ),
        times="SubmitTime AcceptTime",
        separator="|",
    ),
    "toloka": Format(
        "Toloka results",
        marks=("ASSIGNMENT:worker_id INPUT:*", "OUTPUT:*"),
        task=("ASSIGNMENT:task_id", "INPUT:*"),
        worker=("ASSIGNMENT:worker_id", *LONG.worker),
        label=("OUTPUT:*",),
        gold=("GOLDEN:{}",),
        not_votes=(
            ("ASSIGNMENT:status", "rejected".__eq__, "rejected"),
            ("ACCEPT:verdict", "-".__eq__, "rejected"),
            ("ASSIGNMENT:status", lambda x: x not in ACCEPTED, "neither submitted nor approved"),
        ),
        times="ASSIGNMENT:submitted ASSIGNMENT:started",
        joins_tasks=True,
    ),
    "label_studio": Format(
        "Label Studio JSON",
        marks=("completed_by", "was_cancelled", "annotation_id"),
        task=("id",),
        worker=("completed_by",),
        label=("result.*",),
        gold=("ground_truth.{}",),
        not_votes=(
            ("was_cancelled", _IS_TRUE, "cancelled"),
            ("last_action", "rejected".__eq__, "rejected"),
            ("last_action", "prediction".__eq__, "copied from a model's prediction"),
        ),
        times="updated_at created_at annotation_id",
        lists_all_tasks=True,
    ),
    "label_studio:flat": Format(
        "Label Studio JSON-MIN or CSV",
        marks=("id", "annotator", "annotation_id"),
        task=("id",),
        worker=("annotator",),
        label=LONG.label,
        times="updated_at created_at annotation_id",
        others="annotation_id created_at updated_at lead_time agreement history _data_*",
        lists_all_tasks=True,
    ),
    "appen": Format(
        "Appen or CrowdFlower full report",
        marks=("_unit_id*", "_worker_id*"),
        task=("_unit_id",),
        worker=("_worker_id",),
        label=LONG.label,
        gold=("{}_gold", *LONG.gold),
        not_votes=(("_tainted", _IS_TRUE, "tainted"),),
        times="_created_at _id",
        others="_* id orig_* *_gold *_gold_reason",
        separator="\n",
    ),
    "prodigy:choice": _PRODIGY._replace(
        title="Prodigy choices",
        marks=(*_PRODIGY.marks, "accept"),
        label=("accept",),
        not_votes=(("answer", "accept".__ne__, "ignored or rejected"),),
    ),
    "prodigy": _PRODIGY,
    "zooniverse": Format(
        "Zooniverse classifications",
        marks=("classification_id", "workflow_id", "annotations", "subject_ids"),
        task=("subject_ids",),
        worker=("user_name",),
        label=("annotations",),
        times="created_at classification_id",
        steady="workflow_id workflow_version",
    ),
    "argilla": Format(
        "Argilla records",
        marks=("*.responses", "*.responses.users"),
        task=("id",),
        worker=(),  # each question lists its own, in <question>.responses.users
        label=("*.responses",),
        lists_all_tasks=True,
    ),
    "form:qualtrics": _FORM._replace(
        marks=("StartDate", "EndDate", "ResponseId"),
        not_votes=(
            *_FORM.not_votes,
            ("Status", _PREVIEW_CODES.__contains__, "of previews or spam"),
        ),
        statuses="",
    ),
    "long": LONG,
    "form": _FORM,
    "wide": LONG._replace(
        title="wide sheet",
        worker=(),
        times="",
        statuses="status",
        across="worker",
        lists_all_tasks=True,
    ),
    "anonymous": LONG._replace(
        title="votes without a worker column",
        worker=(),
        label=(*LONG.label, VOTES),
        lists_all_tasks=True,
        needs_workers=False,
    ),
}
FORMAT_NAMES = tuple(name for name in FORMATS if ":" not in name)
WIDE, ANONYMOUS = FORMATS["wide"], FORMATS["anonymous"]


def find_format(names: Names, name: str | None) -> Format:
    """The first format whose marks are all here. Of those with this name, the nearest."""
    kinds = [kind for key, kind in FORMATS.items() if name in (None, key.partition(":")[0])]
    found = [[bool(names.matching(mark)) for mark in kind.marks] for kind in kinds]
    shares = [sum(each) / len(each) if each else 1 for each in found]
    return kinds[shares.index(max(shares))]
