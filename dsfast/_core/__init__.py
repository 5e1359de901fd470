"""The compiled loops, and the choice of instruction set. Callers use `_core.kernels`."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..errors import InputError

if find_spec(f"{__name__}.cpu") is None:
    raise ImportError(
        f"dsfast's compiled core is not in {__path__[0]}. If that is a source checkout hiding "
        "an installed dsfast, leave its folder, or build it in place: pip install -e ."
    )

from . import cpu

if TYPE_CHECKING:
    from . import baseline as kernels

_FORCED = "DSFAST_INSTRUCTION_SET"


def available_instruction_sets() -> tuple[str, ...]:
    """List the instruction sets that this build can use on this CPU.

    Returns
    -------
    tuple of str
        Oldest first: "baseline", which every CPU has, and then perhaps "avx2".
        The last is chosen at import.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.available_instruction_sets()[0]
    'baseline'
    """
    return tuple(name for name in cpu.supported() if find_spec(f"{__name__}.{name}"))


def get_instruction_set() -> str:
    """Name the instruction set that fits use.

    Returns
    -------
    str
        "baseline" or "avx2".

    Examples
    --------
    >>> import dsfast
    >>> dsfast.get_instruction_set() in dsfast.available_instruction_sets()
    True
    """
    return kernels.__name__.rpartition(".")[2]


def set_instruction_set(name: str) -> None:
    """Use this instruction set from now on, in the whole process.

    The environment variable DSFAST_INSTRUCTION_SET does the same at import. Results differ
    between instruction sets only by rounding, so choose "baseline" to compare unlike CPUs.

    Parameters
    ----------
    name : str
        One of `available_instruction_sets()`.

    Raises
    ------
    ValueError
        If this build or this CPU lacks it.

    Examples
    --------
    >>> import dsfast
    >>> before = dsfast.get_instruction_set()
    >>> dsfast.set_instruction_set("baseline")
    >>> dsfast.get_instruction_set()
    'baseline'
    >>> dsfast.set_instruction_set(before)
    """
    available = available_instruction_sets()
    if name not in available:
        raise InputError(
            f"the instruction set {name!r} is not available here; choose from "
            f"{', '.join(available)} (in set_instruction_set or {_FORCED})"
        )
    globals()["kernels"] = import_module(f"{__name__}.{name}")


set_instruction_set(os.environ.get(_FORCED) or available_instruction_sets()[-1])
