"""The compiled loops, and the choice of instruction set. Callers use `_core.kernels`."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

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
    """The instruction sets that this build can use on this CPU, oldest first."""
    return tuple(name for name in cpu.supported() if find_spec(f"{__name__}.{name}"))


def get_instruction_set() -> str:
    """The instruction set in use: "baseline", "avx2" or "avx512"."""
    return kernels.__name__.rpartition(".")[2]


def set_instruction_set(name: str) -> None:
    """Use this instruction set from now on, in the whole process.

    The environment variable DSFAST_INSTRUCTION_SET does the same at import.
    """
    available = available_instruction_sets()
    if name not in available:
        raise ValueError(
            f"the instruction set {name!r} is not available here; choose from "
            f"{', '.join(available)} (in set_instruction_set or {_FORCED})"
        )
    globals()["kernels"] = import_module(f"{__name__}.{name}")


set_instruction_set(os.environ.get(_FORCED) or available_instruction_sets()[-1])
