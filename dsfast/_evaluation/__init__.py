"""Scores and comparisons. Private: use `dsfast.evaluate` and `dsfast.compare`."""
