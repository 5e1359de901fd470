"""What a fit says about the crowd, its workers and its tasks. Private: use `dsfast.diagnose`."""

from ._diagnosis import Diagnoses, Diagnosis, diagnose, diagnose_questions

__all__ = ["Diagnoses", "Diagnosis", "diagnose", "diagnose_questions"]
