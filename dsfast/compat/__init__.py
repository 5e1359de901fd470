"""Other libraries' interfaces, on dsfast's kernels."""

from . import crowdkit

__all__ = ["crowdkit"]
