"""Other libraries' interfaces, on dsfast's kernels."""

from typing import TYPE_CHECKING

from lazy_loader import attach as _attach  # type: ignore[import-untyped]

if TYPE_CHECKING:
    from . import crowdkit as crowdkit

__getattr__, __dir__, __all__ = _attach(__name__, ["crowdkit"])
