# One source for every instruction set. A kernel that takes a Shard returns what adds over
# shards: Counts, an array, a tuple of such things, or nothing.

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, copysign, exp, fabs, lgamma, log, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport qsort

from .arrays cimport data_of, doubles, empty, flags, int32s, int64s, new_table, zeros
from .decide cimport DS_BLEND_FLOOR, DS_CORRECTION_FLOOR, DS_TIED, normalise, tie_level, winner
from .ratings cimport Evidence, Prior, Rater, add_rating, before_ratings, report_score
from .shard cimport (
    Counts, Pairs, Responsibilities, Rows, Shard, count_of, gold_of, placed_proba, proba_of,
    weight_of,
)
from .shortlist cimport *
from .vector cimport *

import numpy as np

from .shard import UNLIMITED, ListedCrowd, Shortlists, realigned

cnp.import_array()

include "counting.pxi"
include "posteriors.pxi"
include "table_step.pxi"
include "vote_step.pxi"
include "projected_em.pxi"
include "confusion.pxi"
include "local_prior.pxi"
include "caution.pxi"
include "leave_one_out_step.pxi"
include "shrinkage.pxi"
include "blend.pxi"
include "sources.pxi"
include "start.pxi"
include "crowd_step.pxi"
include "learner.pxi"
include "cell_step.pxi"
include "shortlist_step.pxi"
include "shared_tasks.pxi"
include "variational.pxi"
include "glad_step.pxi"
include "kos_step.pxi"
include "minimax_step.pxi"
include "rating_step.pxi"
include "correction.pxi"
include "correction_fit.pxi"
