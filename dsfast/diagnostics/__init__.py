"""What a fit says about the crowd, its workers and its tasks. Private: use `dsfast.diagnose`."""

from ._diagnosis import Diagnosis, diagnose

__all__ = ["Diagnosis", "diagnose"]
