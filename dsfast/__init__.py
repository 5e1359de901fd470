"""Infer true labels, and how far to trust each labeller, from labels that disagree."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._core import available_instruction_sets, get_instruction_set, set_instruction_set

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "Comparison",
    "Diagnosis",
    "LabelFile",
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
    from ._label_matrix import LabelMatrix
    from ._model import Model
    from ._prediction import Answer, Prediction
    from ._result import Result
    from .diagnostics import Diagnosis, diagnose
    from .io import LabelFile, read
    from .methods.aggregate import aggregate
    from .methods.models import confusion_model, load, one_coin_model
    from .methods.moments import estimate_moments
    from .steps import get_include
else:
    _MODULES = ("compat", "dask", "reference", "simulate", "steps")
    _HOMES = {
        "_comparison": ("Comparison", "compare"),
        "_evaluation": ("Scores", "evaluate"),
        "_label_matrix": ("LabelMatrix",),
        "_model": ("Model",),
        "_prediction": ("Answer", "Prediction"),
        "_result": ("Result",),
        "diagnostics": ("Diagnosis", "diagnose"),
        "io": ("LabelFile", "read"),
        "methods.aggregate": ("aggregate",),
        "methods.models": ("confusion_model", "load", "one_coin_model"),
        "methods.moments": ("estimate_moments",),
        "steps": ("get_include",),
    }

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return _import_module(f".{name}", __name__)
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(_import_module(f".{home}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*__all__, *_MODULES, "__version__"})
