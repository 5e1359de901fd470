"""Importing the optional libraries."""

from importlib import import_module
from typing import Any

from ..errors import MissingExtraError


def import_extra(module: str, extra: str) -> Any:
    """The module, or an ImportError with the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {module.partition('.')[0]}. Install it from dsfast's source folder "
            f'with: pip install ".[{extra}]"'
        ) from error
