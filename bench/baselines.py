"""What a capable user would write with SciPy and pandas: the bar for the kernels."""

import numpy as np
from scipy import sparse
from scipy.special import expit


def _softmax_rows(z):
    z -= z.max(axis=1, keepdims=True)
    np.exp(z, out=z)
    z /= z.sum(axis=1, keepdims=True)
    return z


class DawidSkene:
    """Two sparse products and a softmax, over a matrix of tasks x (worker, label)."""

    def __init__(self, tasks, workers, labels):
        self.n_workers, self.n_classes = workers.max() + 1, labels.max() + 1
        self.ones = sparse.csr_array(
            (np.ones(len(tasks)), (tasks, workers * self.n_classes + labels)),
            shape=(tasks.max() + 1, self.n_workers * self.n_classes),
        )
        votes = sparse.coo_array((np.ones(len(tasks)), (tasks, labels))).toarray()
        self.start = votes / votes.sum(axis=1, keepdims=True)

    def fit(self, n_iter):
        q = self.start
        for _ in range(n_iter):
            q = _softmax_rows(self.ones @ self.log_table(q))
        return q

    def log_table(self, q):
        counts = (self.ones.T @ q).reshape(self.n_workers, self.n_classes, self.n_classes)
        counts += 0.5 / self.n_classes
        counts /= counts.sum(axis=1, keepdims=True)
        return np.log(counts, out=counts).reshape(-1, self.n_classes)


class OneCoin(DawidSkene):
    """Projected EM for any number of classes, where a table row has one entry."""

    def __init__(self, tasks, workers, labels):
        super().__init__(tasks, workers, labels)
        self.cells = sparse.csr_array(
            (np.ones(len(tasks)), (tasks * self.n_classes + labels, workers)),
            shape=(self.start.size, self.n_workers),
        )
        self.n_labels = np.bincount(workers)

    def fit(self, n_iter):
        q = self.start
        for _ in range(n_iter):
            p = (self.cells.T @ q.ravel() / self.n_labels).clip(0.01, 0.99)
            log_odds = np.log(p * (self.n_classes - 1) / (1 - p))
            q = _softmax_rows((self.cells @ log_odds).reshape(q.shape))
        return q


class TwoClassOneCoin:
    """Projected EM in its cheaper vector form, over a matrix of +1 and -1."""

    def __init__(self, tasks, workers, labels):
        self.signs = sparse.csr_array((2.0 * labels - 1, (tasks, workers)))
        self.n_labels = np.bincount(workers)
        self.start = np.bincount(tasks, labels) / np.bincount(tasks)

    def fit(self, n_iter):
        q = self.start
        for _ in range(n_iter):
            p = (0.5 + 0.5 * (self.signs.T @ (2 * q - 1)) / self.n_labels).clip(0.01, 0.99)
            q = expit(self.signs @ np.log(p / (1 - p)))
        return q


def baseline(method, triples):
    if method == "dawid_skene":
        return DawidSkene(*triples)
    return TwoClassOneCoin(*triples) if triples[2].max() == 1 else OneCoin(*triples)


def encode(frame):
    """pandas.factorize on the three columns, and a SciPy CSR matrix."""
    import pandas as pd

    tasks, workers, labels = (pd.factorize(frame[name])[0] for name in ("task", "worker", "label"))
    return sparse.csr_array((labels, (tasks, workers)))
