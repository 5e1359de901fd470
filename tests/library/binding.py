"""libdsfast through ctypes, and its programs through the shell."""

import hashlib
import io
import re
import subprocess
import weakref
from ctypes import byref, c_int32, c_size_t, c_void_p, string_at
from enum import IntEnum

import numpy as np
from helpers import ROOT

HEADER = (ROOT / "csrc" / "library" / "libdsfast.h").read_text()
Status = IntEnum(
    "Status", {name: int(n) for name, n in re.findall(r"DSFAST_(?:ERROR_)?(\w+) = (\d+)", HEADER)}
)
ANSWER = np.dtype(
    {
        "names": ["label", "tied", "confidence", "score", "score_error"],
        "formats": ["i4", "i4", "f8", "f8", "f8"],
    }
)
GUARD = 12345.0


class Refused(Exception):
    """Its message is the name of the status."""


def check(status):
    if status:
        raise Refused(Status(status).name)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def saved(model):
    model.save(buffer := io.BytesIO())
    return buffer.getvalue()


def signed(body):
    return bytes(body) + hashlib.sha256(body).digest()


class Loaded:
    def __init__(self, library, data):
        self.library, self.handle = library, c_void_p()
        check(library.dsfast_load_memory(data, c_size_t(len(data)), byref(self.handle)))
        weakref.finalize(self, library.dsfast_free, self.handle)
        self.n_workers = library.dsfast_n_workers(self.handle)
        self.n_classes = library.dsfast_n_classes(self.handle)

    def name(self, kind, code):
        length = c_size_t()
        text = getattr(self.library, f"dsfast_{kind}_name")(self.handle, code, byref(length))
        return text and string_at(text, length.value)

    def find(self, kind, name):
        code, find = c_int32(), getattr(self.library, f"dsfast_find_{kind}")
        return Status(find(self.handle, name, c_size_t(len(name)), byref(code))), code.value

    def score(self, workers, labels):
        return self._call("score", 1, len(workers), np.int32(workers), np.int32(labels))

    def score_ratings(self, workers, ratings):
        return self._call("score_ratings", 1, len(workers), np.int32(workers), np.float64(ratings))

    def score_batch(self, indptr, workers, labels, has_proba=True):
        n_tasks, codes = len(indptr) - 1, (np.int32(workers), np.int32(labels))
        inputs = n_tasks, np.int64(indptr), len(workers), *codes
        return self._call("score_batch", n_tasks, *inputs, has_proba=has_proba)

    def _call(self, name, n_tasks, *inputs, has_proba=True):
        """Scratch starts as NaN, and has a guard after it."""
        answers, proba = np.zeros(n_tasks, ANSWER), np.zeros((n_tasks, self.n_classes))
        scratch = np.append(np.full(self.library.dsfast_scratch_size(self.handle), np.nan), GUARD)
        given = *inputs, answers, proba if has_proba else 0, scratch
        arguments = (c_size_t(x) if isinstance(x, int) else c_void_p(x.ctypes.data) for x in given)
        check(getattr(self.library, f"dsfast_{name}")(self.handle, *arguments))
        assert scratch[-1] == GUARD
        return answers, proba
