"""Where each platform keeps its tasks, workers and labels. Another platform is one more entry."""

from collections.abc import Callable
from typing import NamedTuple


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
    times: str = ""
    """The columns that put a worker's answers in order. With any, the latest answer counts."""
    steady: str = ""
    """The columns whose different values may mean that rows do not belong together."""
    others: str = ""
    """Where the labels' columns have no telling names: all the columns that they cannot be."""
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


ACCEPTED = ("approved", "accepted", "submitted", "completed", "complete", "done", "")
VOTES = "annotator_labels annotations votes ratings judgments judgements responses answers"
VOTERS = "annotators workers raters annotator_ids worker_ids"
"""The names of columns in which a cell holds all the votes on a task, or all their workers."""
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
    steady="status state assignment_status tainted rejected was_cancelled",
    needs_workers=True,
)
_PRODIGY = Format(
    "Prodigy decisions",
    marks=("_input_hash*", "_task_hash*", "answer"),
    task=("_task_hash",),
    worker=("_annotator_id", "_session_id"),
    label=("answer",),
    not_votes=(
        ("answer", "ignore".__eq__, "ignored"),
        ("_view_id", lambda view: view.endswith("_manual"), "whose answer is spans, not a class"),
    ),
    times="_timestamp",
    alias="id",
)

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
            ("was_cancelled", "true".__eq__, "cancelled"),
            ("was_rejected", "true".__eq__, "rejected"),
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
        not_votes=(("_tainted", {"true", "1"}.__contains__, "tainted"),),
        times="_created_at _id",
        others="_* orig_* *_gold *_gold_reason",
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
        worker=("{}.users",),
        label=("*.responses",),
        not_votes=(("{}.status", {"draft", "discarded"}.__contains__, "drafted or discarded"),),
        lists_all_tasks=True,
    ),
    "form": Format(
        "form, with a row for each worker",
        marks=("StartDate", "EndDate", "ResponseId"),
        task=(),
        worker=(
            *LONG.worker,
            "ResponseId respondent respondent_id",
            "id",
            "name email email_address",
        ),
        label=(),
        not_votes=(
            (
                "Status",
                {"survey preview", "survey test", "spam"}.__contains__,
                "of previews or spam",
            ),
        ),
        steady="Status",
        others="Timestamp StartDate EndDate Status IPAddress Progress Duration* Finished "
        "RecordedDate ResponseId Recipient* ExternalReference Location* DistributionChannel "
        "UserLanguage StartTime CompletionTime LastModifiedTime id name email email_address",
        lists_all_tasks=True,
        needs_workers=True,
    ),
    "long": LONG,
    "wide": LONG._replace(title="wide sheet", lists_all_tasks=True),
    "anonymous": LONG._replace(
        title="votes without a worker column",
        worker=(),
        label=(*LONG.label, VOTES),
        lists_all_tasks=True,
        needs_workers=False,
    ),
}
FORMAT_NAMES = tuple(name for name in FORMATS if ":" not in name)
WIDE, FORM, ANONYMOUS = FORMATS["wide"], FORMATS["form"], FORMATS["anonymous"]
