"""Where each platform keeps its tasks, workers and labels. Another platform is one more entry."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ._cells import as_text
from ._errors import FileError


class Format(NamedTuple):
    """Each role lists choices, best first, and a choice lists names with spaces between.

    Case, spaces and punctuation in a name do not matter. A name may end in `*`.
    """

    title: str
    marks: str
    """The names by which the format is recognised."""
    task: tuple[str, ...]
    worker: tuple[str, ...]
    label: tuple[str, ...]
    gold: tuple[str, ...] = ()
    """`{}` stands for the label column's name without its prefix."""
    not_votes: tuple[tuple[str, Callable[[str], object], str], ...] = ()
    """A column, a test of its cell in lower case, and what to call the rows that pass it."""
    times: str = ""
    """The columns that put a worker's answers in order. With any, the latest answer counts."""
    joins_tasks: bool = False
    """Whether several task columns identify a task together."""
    lists_all_tasks: bool = False
    """Whether a row with nothing but a task is a task to keep, and not a footnote."""
    others: str = ""
    """Where the label column has no telling name: all the columns that it cannot be."""


LONG = Format(
    "long table",
    marks="",
    task=(
        "task task_id item item_id",
        "question_id example_id sample_id instance_id unit_id subject_id object_id image_id "
        "doc_id document_id text_id sentence_id record_id case_id hit_id task_name item_name",
        "question example sample instance unit subject object image document file filename",
        "id prompt_id tweet_id post_id comment_id message_id article_id video_id clip_id pair_id",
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
)

FORMATS = {
    "mturk": Format(
        "MTurk results",
        marks="HITId WorkerId Answer.*",
        task=("HITId",),
        worker=("WorkerId",),
        label=("Answer.*",),
        not_votes=(
            ("AssignmentStatus", "rejected".__eq__, "rejected"),
            ("Reject", bool, "rejected"),
        ),
        times="SubmitTime AcceptTime",
    ),
    "toloka": Format(
        "Toloka results",
        marks="ASSIGNMENT:worker_id OUTPUT:*",
        task=("ASSIGNMENT:task_id", "INPUT:*"),
        worker=("ASSIGNMENT:worker_id",),
        label=("OUTPUT:*",),
        gold=("GOLDEN:{}",),
        not_votes=(
            ("ASSIGNMENT:status", "rejected".__eq__, "rejected"),
            (
                "ASSIGNMENT:status",
                lambda status: status not in ("approved", "accepted", "submitted", ""),
                "neither submitted nor approved",
            ),
        ),
        times="ASSIGNMENT:submitted ASSIGNMENT:started",
        joins_tasks=True,
    ),
    # The full JSON export, as `flatten` lays it out.
    "label_studio": Format(
        "Label Studio JSON",
        marks="completed_by was_cancelled annotation_id",
        task=("id",),
        worker=("completed_by",),
        label=("result.*",),
        gold=("ground_truth.{}",),
        not_votes=(
            ("was_cancelled", "true".__eq__, "cancelled"),
            ("was_rejected", "true".__eq__, "rejected"),
        ),
        times="updated_at created_at annotation_id",
        lists_all_tasks=True,
    ),
    "label_studio_min": Format(
        "Label Studio JSON-MIN or CSV",
        marks="id annotator annotation_id",
        task=("id",),
        worker=("annotator",),
        label=LONG.label,
        times="updated_at created_at annotation_id",
        lists_all_tasks=True,
        others="id annotator annotation_id created_at updated_at lead_time agreement history",
    ),
    "long": LONG,
    "wide": LONG._replace(title="wide sheet", lists_all_tasks=True),
}
FORMAT_NAMES = tuple(name for name in FORMATS if name != "label_studio_min")
"""For callers, "label_studio" stands for both of its layouts."""

ANSWER_KEYS = ("choices", "rating", "number", "label")
"""The keys under which a JSON answer holds its class."""


def flatten(record: dict[str, Any], line: int) -> list[dict[str, str]]:
    """The rows in a JSON record: itself, or one for each annotation of a Label Studio task."""
    annotations = record.get("annotations", record.get("completions"))
    if not isinstance(annotations, list) or not isinstance(record.get("data"), dict):
        return [_as_texts(record.items())]
    task = {f"data.{key}": as_text(value) for key, value in record["data"].items()}
    task["id"] = as_text(record.get("id"))
    try:
        return [task | _as_texts(_fields(each)) for each in annotations or [{}]]
    except (AttributeError, LookupError, TypeError):
        raise FileError(
            f"the annotations of task {task['id']!r} are not as Label Studio exports them. "
            "Export them in full, not as identifiers.",
            line,
        ) from None


def _as_texts(fields: Iterable[tuple[str, Any]]) -> dict[str, str]:
    return {name: as_text(value) for name, value in fields}


def _fields(annotation: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    worker = annotation.get("completed_by")
    if isinstance(worker, dict):
        worker = worker.get("email") or worker.get("id")
    reviews = [review for review in annotation.get("reviews") or () if isinstance(review, dict)]
    review = max(reversed(reviews), key=lambda each: each.get("created_at") or "", default={})
    yield "completed_by", worker
    yield "annotation_id", annotation.get("id")
    yield "was_cancelled", bool(annotation.get("was_cancelled") or annotation.get("skipped"))
    yield "was_rejected", review.get("accepted") is False
    yield from ((time, annotation.get(time)) for time in ("created_at", "updated_at"))
    responses: dict[str, list[Any]] = {}
    for entry in annotation.get("result") or ():
        if "from_name" in entry and (keys := entry.get("value", {}).keys() & ANSWER_KEYS):
            responses.setdefault(entry["from_name"], []).append(entry["value"][min(keys)])
    for control, answer in responses.items():
        yield f"result.{control}", answer
        if annotation.get("ground_truth"):
            yield f"ground_truth.{control}", answer
