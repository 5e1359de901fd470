"""Fitting, results, and models that predict, update and are saved. Private: use `dsfast`."""
