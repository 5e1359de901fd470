"""The JSON exports that nest their answers, laid out as the columns that the formats name."""

from typing import Any

from ._errors import FileError

ANSWER_KEYS = ("choice", "choices", "label", "number", "rating", "selected", "taxonomy")
"""The keys under which a JSON answer holds its class."""


def flatten(record: dict[str, Any]) -> list[dict[str, Any]]:
    annotations = record.get("annotations", record.get("completions"))
    try:
        if isinstance(annotations, list) and isinstance(record.get("data"), dict):
            platform = "Label Studio"
            task = {f"data.{key}": value for key, value in record["data"].items()}
            task |= {key: "unused" for key in ("predictions", "drafts") if record.get(key)}
            return [task | {"id": record.get("id")} | _annotation(x) for x in annotations or [{}]]
        if isinstance(record.get("responses"), dict) and isinstance(record.get("fields"), dict):
            platform = "Argilla"
            return [_argilla(record)]
    except (AttributeError, LookupError, TypeError):
        raise FileError(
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
    if isinstance(worker, dict):
        worker = worker.get("email") or worker.get("id")
    row: dict[str, Any] = {
        "completed_by": worker,
        "annotation_id": annotation.get("id"),
        "was_cancelled": bool(annotation.get("was_cancelled") or annotation.get("skipped")),
        "was_rejected": is_refused or action == "rejected",
        **{time: annotation.get(time) for time in ("created_at", "updated_at")},
    }
    for entry in annotation.get("result") or ():
        if "from_name" in entry and (keys := entry.get("value", {}).keys() & ANSWER_KEYS):
            for prefix in ("result", "ground_truth")[: 1 + bool(annotation.get("ground_truth"))]:
                answer = {min(keys): entry["value"][min(keys)]}
                row.setdefault(f"{prefix}.{entry['from_name']}", []).append(answer)
        elif "from_name" in entry:
            row[f"not_a_class.{entry['from_name']}"] = "unused"
    return row


def _argilla(record: dict[str, Any]) -> dict[str, Any]:
    """As its flat export has it."""
    row = {key: value for key, value in record.items() if key not in ("fields", "responses")}
    for question, responses in record["responses"].items():
        row[f"{question}.responses"] = [each["value"] for each in responses]
        row[f"{question}.responses.users"] = [each.get("user_id") for each in responses]
        row[f"{question}.responses.status"] = [each.get("status") for each in responses]
    return record["fields"] | row
