"""What the tasks that rules share say: which are copies, and whether they are independent."""

import numpy as np

from ..._em.shared_tasks import SharedTasks, components, group_numbers, name_groups
from ..._utils.types import Floats, Values

INDEPENDENT, TOLERANCE = 1.0, 0.05
"""The most that a pair's chi-squared may be on average, beyond this share of its expected count."""
LEAST_EVIDENCE = 500
"""The joint firings that the test needs. With fewer, dependent rules pass it too."""
LEAST_SHARED = 5
"""The tasks that a pair must share, or be expected to, for that statistic to mean anything."""
NEAR_COPY = 0.8
"""A Jaccard similarity that independent rules hardly reach."""
_LEAST_FIRINGS = 10  # for the note alone


class RuleOverlap:
    """`weights` discount each rule for all that resemble it, and `copy_weights` for near copies.

    Both are by worker. A rule that was not compared is like no other.
    """

    def __init__(self, tables: SharedTasks, n_workers: int) -> None:
        self._compared, links = tables
        own, self._shared, agreed = links.own, np.diag(links.own), np.diag(links.own)
        for ends in ((links.first, links.second), (links.second, links.first)):
            self._shared[ends], agreed[ends] = links.shared, links.shared - links.differing
        self._jaccard = agreed / (own[:, None] + own - self._shared).clip(1)
        np.fill_diagonal(self._jaccard, 1)
        # Exact copies are first taken for one rule, so that adding some changes no other's weight.
        shares = 1 / (self._jaccard == 1).sum(axis=1)
        self.copy_weights, self.weights = np.ones((2, n_workers))
        squares = self._jaccard**2 * shares
        self.weights[self._compared] = shares / squares.sum(axis=1)
        self.copy_weights[self._compared] = shares / squares.sum(
            axis=1, where=self._jaccard >= NEAR_COPY
        )

    def look_independent(self, firing: Floats, n_tasks: Floats) -> bool:
        """Whether rules fire together as often as firing[worker, true] and n_tasks[true] imply."""
        firing = firing[self._compared]
        expected = np.einsum("ik,jk->ij", firing * n_tasks, firing)
        is_first = ~np.tril(self._jaccard >= NEAR_COPY, -1).any(axis=1)  # of its copies
        tested = np.triu(np.maximum(expected, self._shared) >= LEAST_SHARED, 1)
        tested &= is_first[:, None] & is_first
        seen, expected = self._shared[tested], expected[tested]
        squares = (np.abs(seen - expected) - TOLERANCE * expected).clip(0) ** 2 / expected.clip(1)
        return bool(seen.sum() >= LEAST_EVIDENCE and squares.mean() < INDEPENDENT)

    def notes(self, workers: Values) -> list[str]:
        alike = (self._jaccard >= NEAR_COPY) & (self._shared >= _LEAST_FIRINGS)
        root = components(len(alike), *np.nonzero(alike))
        group = np.zeros(len(workers), int)
        group[self._compared] = group_numbers(self._compared, root)
        if not group.any():
            return []
        return [f"Rules that are copies or nearly so count as one: {name_groups(workers, group)}."]
