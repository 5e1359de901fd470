"""Infer true labels, and how far to trust each labeller, from labels that disagree.

A *worker* (a person, a model or a rule) gives a *label* to a *task*, and the possible labels are
the *classes*. `read` or `LabelMatrix` holds the labels, `aggregate` infers the answers, and
`diagnose` says how far to believe them.
"""

from _thread import RLock as _RLock
from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._core import available_instruction_sets, get_instruction_set, set_instruction_set

__version__ = "0.2.0"

__all__ = [
    "Advice",
    "Agreement",
    "Answer",
    "Audit",
    "Benchmark",
    "Comparison",
    "Diagnoses",
    "Diagnosis",
    "LabelFile",
    "LabelMatrix",
    "Model",
    "Prediction",
    "Result",
    "Results",
    "Scores",
    "Selection",
    "aggregate",
    "aggregate_questions",
    "agreement",
    "available_instruction_sets",
    "benchmark",
    "compare",
    "confusion_model",
    "diagnose",
    "diagnose_questions",
    "draw_audit",
    "estimate_moments",
    "evaluate",
    "get_include",
    "get_instruction_set",
    "load",
    "one_coin_model",
    "read",
    "read_questions",
    "read_sets",
    "set_instruction_set",
]

# The rest loads on first use, which keeps `import dsfast` light.
if _TYPE_CHECKING:
    from . import compat as compat
    from . import dask as dask
    from . import reference as reference
    from . import simulate as simulate
    from . import steps as steps
    from .benchmarking import Benchmark, benchmark, read_sets
    from .diagnostics import Diagnoses, Diagnosis, diagnose, diagnose_questions
    from .evaluation.agreement import Agreement, agreement
    from .evaluation.comparison import Comparison, compare
    from .evaluation.scores import Scores, evaluate
    from .io import LabelFile, read, read_questions
    from .labels.matrix import LabelMatrix
    from .models.advice import Advice
    from .models.aggregate import aggregate
    from .models.audit.estimates import Audit
    from .models.audit.sample import draw_audit
    from .models.known import confusion_model, one_coin_model
    from .models.model import Model, load
    from .models.moments import estimate_moments
    from .models.prediction import Answer, Prediction
    from .models.questions import Results, Selection, aggregate_questions
    from .models.result import Result
    from .steps import get_include
else:
    _MODULES = ("compat", "dask", "reference", "simulate", "steps")
    _HOMES = {
        "benchmarking": ("Benchmark", "benchmark", "read_sets"),
        "diagnostics": ("Diagnoses", "Diagnosis", "diagnose", "diagnose_questions"),
        "evaluation.agreement": ("Agreement", "agreement"),
        "evaluation.comparison": ("Comparison", "compare"),
        "evaluation.scores": ("Scores", "evaluate"),
        "io": ("LabelFile", "read", "read_questions"),
        "labels.matrix": ("LabelMatrix",),
        "models.advice": ("Advice",),
        "models.aggregate": ("aggregate",),
        "models.audit.estimates": ("Audit",),
        "models.audit.sample": ("draw_audit",),
        "models.known": ("confusion_model", "one_coin_model"),
        "models.model": ("Model", "load"),
        "models.moments": ("estimate_moments",),
        "models.prediction": ("Answer", "Prediction"),
        "models.questions": ("Results", "Selection", "aggregate_questions"),
        "models.result": ("Result",),
        "steps": ("get_include",),
    }

    # Python locks a module before its package, so two threads' first imports could deadlock.
    _IMPORTING = _RLock()

    def _load(module: str) -> object:
        with _IMPORTING:
            return _import_module(f".{module}", __name__)

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return _load(name)
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(_load(home), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*__all__, *_MODULES, "__version__"})
