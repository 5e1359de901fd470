"""Many methods over many data sets. This package is private: use `dsfast.benchmark`."""

from ._benchmark import Benchmark, benchmark
from ._sets import read_sets

__all__ = ["Benchmark", "benchmark", "read_sets"]
