"""The aggregation methods, one to a file. `registry` has them by name."""
