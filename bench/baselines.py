"""What a capable user would write with SciPy and pandas: the bar for the kernels."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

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


def floor(method, triples):
    """A function that runs floor.c once over these labels, compiled for this very CPU."""
    _, workers, labels = triples
    n_classes = int(labels.max()) + 1
    width = n_classes if method == "dawid_skene" else 1  # one coin needs one number a label
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/floor.so"
        flags = ["-O3", "-march=native", "-shared", "-fPIC", f"-DWIDTH={width}", "-o", library]
        subprocess.run(["cc", *flags, Path(__file__).with_name("floor.c")], check=True)
        loop = ctypes.CDLL(library).gather_and_scatter
    codes = (workers * n_classes + labels).astype(np.int32)
    table, counts = (_aligned((int(codes.max()) + 1) * width) for _ in range(2))
    return lambda: loop(ctypes.c_int64(len(codes)), codes.ctypes, table.ctypes, counts.ctypes)


def _aligned(size):
    memory = np.ones(size + 8)
    return memory[-memory.ctypes.data % 64 // 8 :]
