"""Infer true labels, and how far to trust each labeller, from labels that disagree.

A *worker* (a person, a model or a rule) gives a *label* to a *task*, and the possible labels are
the *classes*. `read` or `LabelMatrix` holds the labels, `aggregate` infers the answers, and
`diagnose` says how far to believe them.
"""

from lazy_loader import attach_stub as _attach_stub

from . import _core  # noqa: F401  (a missing compiled core is an error at once)

__version__ = "0.3.0"

# The names are in __init__.pyi. Each loads on first use, which keeps `import dsfast` light.
__getattr__, __dir__, _names = _attach_stub(__name__, __file__)
_MODULES = "cli", "compat", "dask", "errors", "reference", "simulate", "steps"
__all__ = [name for name in _names if name not in (*_MODULES, "MethodName")]
