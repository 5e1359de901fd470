"""Many methods over many data sets. This package is private: use `dsfast.benchmark`."""

from ._benchmark import Benchmark as Benchmark
from ._benchmark import benchmark as benchmark
from ._sets import read_sets as read_sets
