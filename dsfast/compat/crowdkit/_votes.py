"""MajorityVote and Wawa."""

from functools import partial
from typing import Any, Self

import numpy as np

from ..._core.tally import agreement
from ..._utils.checks import one_of
from ..._utils.types import Floats
from ..._utils.values import counted, preview
from ._aggregator import Aggregator
from ._encoding import (
    EncodedFrame,
    as_series,
    encode,
    is_nullable,
    labels_series,
    pd,
    vote_order,
    winners_of,
)


class MajorityVote(Aggregator):
    """Each task's most frequent label, or its weightiest if `fit` is given skills.

    `on_missing_skill` says what a worker without a skill brings about: "error", "ignore"
    to drop the vote, or "value" to weigh it by `default_skill`.
    A fit sets `labels_`, `probas_` and `skills_`, each worker's agreement with `labels_`.
    """

    skills_: Any

    def __init__(self, default_skill: float | None = None, on_missing_skill: str = "error") -> None:
        self.default_skill = default_skill
        self.on_missing_skill = on_missing_skill

    def fit(self, data: Any, skills: Any = None) -> Self:
        """`data` has the columns task, worker and label; `skills` is indexed by worker."""
        encoded, weights = encode(data), None
        if skills is not None:
            weights = _weights(encoded, skills, self.on_missing_skill, self.default_skill)
            if self.on_missing_skill == "ignore":
                encoded = _without_unskilled(data, encoded, weights)
                weights = _weights(encoded, skills)
        vote = VoteCount(encoded, weights)
        probas = partial(vote.probas, getattr(skills, "dtype", None))
        self._publish(labels_=vote.labels, probas_=probas, skills_=vote.skills)
        return self

    def fit_predict(self, data: Any, skills: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(data, skills).labels_

    def fit_predict_proba(self, data: Any, skills: Any = None) -> Any:
        """Fit, and return `probas_`."""
        return self.fit(data, skills).probas_


class Wawa(Aggregator):
    """A vote in which each worker weighs as much as they agree with the plain vote.

    `fit` sets `skills_`, and the predicting methods set `labels_` and `probas_`.
    """

    skills_: Any

    def fit(self, data: Any) -> Self:
        """`data` has the columns task, worker and label."""
        self._publish(skills_=VoteCount(encode(data)).skills)
        return self

    def predict(self, data: Any) -> Any:
        """Vote with the fitted skills, and return `labels_`. Every worker needs a skill."""
        return self._predict(data).labels_

    def predict_proba(self, data: Any) -> Any:
        """As `predict`, but return `probas_`."""
        return self._predict(data).probas_

    def fit_predict(self, data: Any) -> Any:
        """Fit, predict, and return `labels_`."""
        return self._fit_predict(data).labels_

    def fit_predict_proba(self, data: Any) -> Any:
        """Fit, predict, and return `probas_`."""
        return self._fit_predict(data).probas_

    def _predict(self, data: Any) -> Self:
        encoded = encode(data)
        return self._vote(encoded, _weights(encoded, self.skills_))

    def _fit_predict(self, data: Any) -> Self:
        encoded = encode(data)
        plain = VoteCount(encoded)
        self._publish(skills_=plain.skills)
        skills = np.fmax(plain.agreement(), 0)  # a worker without one has cast no vote
        return self._vote(encoded, _completed(encoded, skills, "error"))

    def _vote(self, encoded: EncodedFrame, weights: Floats) -> Self:
        vote = VoteCount(encoded, weights)
        self._publish(labels_=vote.labels, probas_=partial(vote.probas, encoded.label.dtype))
        return self


class VoteCount:
    """One count of the votes. `tasks` and `classes` list the codes in crowd-kit's order."""

    def __init__(self, encoded: EncodedFrame, weights: Floats | None = None) -> None:
        self.encoded = encoded
        self.scores = scores = encoded.tally(weights)
        if weights is not None and (weights <= 0).any():
            totals = np.einsum("tk->t", scores)
            scores[totals < 0] *= -1  # the largest share wins, as in crowd-kit
            if (undecided := totals == 0).any():  # such weights say nothing
                scores[undecided] = encoded.tally()[undecided]
        self.tasks, self.classes = vote_order(encoded, weights is not None)
        self.winners = winners_of(self.scores, self.classes)
        if not encoded.all_vote():
            self.winners[~self.scores.any(axis=1)] = -1

    def labels(self) -> Any:
        task, _, label = self.encoded
        winners = self.winners if self.tasks is None else self.winners[self.tasks]
        if not len(winners):
            return pd.Series(name="agg_label", dtype=object)
        classes = label.to_index().array if label.dtype == object else label.to_array()
        return labels_series(task.to_index(self.tasks), classes.take(winners))

    def probas(self, skills_dtype: Any = None) -> Any:
        task, _, label = self.encoded
        scores = self.scores
        if self.tasks is not None:
            scores = scores.take(self.tasks, axis=0).take(self.classes, axis=1)
        shares = scores / np.einsum("tk->t", scores)[:, None]
        dtype = "Float64" if is_nullable(skills_dtype) else None
        tasks, classes = task.to_index(self.tasks), label.to_index(self.classes)
        return pd.DataFrame(shares, tasks, classes, dtype, copy=False)

    def skills(self) -> Any:
        _, worker, label = self.encoded
        agreement, order = self.agreement(), worker.sorted_order()
        order = order[~np.isnan(agreement[order])]
        dtype = "Float64" if is_nullable(label.dtype) else None
        return pd.Series(agreement[order], worker.to_index(order), dtype, "skill")

    def agreement(self) -> Floats:
        """Each worker's share of answers that won. A blank loses, and a repeat counts once."""
        task, worker, label = self.encoded
        return agreement(
            task.codes, worker.codes, label.codes, self.winners, worker.size, label.size
        )


def _without_unskilled(data: Any, encoded: EncodedFrame, weights: Floats) -> EncodedFrame:
    kept = encode(data[~np.isnan(weights)[encoded.worker.codes]])
    if lost := encoded.task.size - kept.task.size:
        raise ValueError(f"no worker with a skill has labelled {counted(lost, 'task')}")
    return kept


def _weights(
    encoded: EncodedFrame, skills: Any, on_missing: str = "error", default: float | None = None
) -> Floats:
    """Each worker's weight, and then that of rows without one. NaN is a vote to drop."""
    one_of(on_missing, "on_missing_skill", ["error", "ignore", "value"])
    if (on_missing == "value") != (default is not None):
        raise ValueError('default_skill and on_missing_skill="value" must be given together')
    skills = as_series(skills, "skills")
    if not skills.index.is_unique:
        skills = skills.groupby(level=0).sum(min_count=1)
    by_worker = skills.reindex(encoded.worker.to_index()).to_numpy(float, na_value=np.nan)
    return _completed(encoded, by_worker, on_missing, default)


def _completed(
    encoded: EncodedFrame, skills: Floats, on_missing: str, default: float | None = None
) -> Floats:
    worker = encoded.worker
    skills = np.append(skills, np.nan)
    lacking = np.isnan(skills)
    if on_missing == "value":
        skills[lacking] = default
    elif on_missing == "error" and (lacking[:-1].any() or not worker.is_complete):
        names = preview(worker.values[lacking[:-1]]) or "that is missing from some rows"
        raise ValueError(f"there is no skill for the worker {names}")
    if np.isinf(skills).any():
        raise ValueError("skills must be finite")
    return skills
