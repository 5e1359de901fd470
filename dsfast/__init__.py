"""Infer true labels, and how far to trust each labeller, from labels that disagree."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._core import available_instruction_sets, get_instruction_set, set_instruction_set
from ._label_matrix import LabelMatrix
from ._model import Model
from ._prediction import Answer, Prediction
from ._result import Result
from .methods.aggregate import aggregate
from .methods.models import confusion_model, load, one_coin_model
from .methods.moments import estimate_moments

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "Comparison",
    "Diagnosis",
    "LabelMatrix",
    "Model",
    "Prediction",
    "Result",
    "Scores",
    "aggregate",
    "available_instruction_sets",
    "compare",
    "confusion_model",
    "diagnose",
    "estimate_moments",
    "evaluate",
    "get_include",
    "get_instruction_set",
    "load",
    "one_coin_model",
    "read",
    "set_instruction_set",
]

# The rest loads on first use, which keeps `import dsfast` light.
if _TYPE_CHECKING:
    from . import compat as compat
    from . import dask as dask
    from . import reference as reference
    from . import simulate as simulate
    from . import steps as steps
    from ._comparison import Comparison, compare
    from ._evaluation import Scores, evaluate
    from .diagnostics import Diagnosis, diagnose
    from .io import read
    from .steps import get_include
else:
    _LAZY_MODULES = ("compat", "dask", "reference", "simulate", "steps")
    _LAZY_NAMES = {
        "Comparison": "_comparison",
        "Diagnosis": "diagnostics",
        "Scores": "_evaluation",
        "compare": "_comparison",
        "diagnose": "diagnostics",
        "evaluate": "_evaluation",
        "get_include": "steps",
        "read": "io",
    }

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return _import_module(f".{name}", __name__)
        if name in _LAZY_NAMES:
            return getattr(_import_module(f".{_LAZY_NAMES[name]}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*__all__, *_LAZY_MODULES, "__version__"})
