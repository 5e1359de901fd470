"""What a fit says about the crowd, its workers and its tasks. Private: use `dsfast.diagnose`."""

from ._diagnosis import Diagnoses as Diagnoses
from ._diagnosis import Diagnosis, diagnose
from ._diagnosis import diagnose_questions as diagnose_questions

__all__ = ["Diagnosis", "diagnose"]
