# One source for every instruction set. A kernel that takes a Shard returns Totals.

cimport numpy as cnp
from libc.math cimport INFINITY, exp, fabs, lgamma, log, sqrt
from libc.stdint cimport int32_t, int64_t

from .arrays cimport doubles, empty, new_table, zeros
from .decide cimport normalise, tie_level
from .moments cimport MomentSums, add_task_moments, moment_accuracy, moment_share, projected
from .shard cimport Pairs, Rows, Shard, Totals, gold_of, proba_of
from .vector cimport *

cnp.import_array()

include "posteriors.pxi"
include "table_step.pxi"
include "vote_step.pxi"
include "one_coin.pxi"
include "confusion.pxi"
