"""Stand-ins for four classes of crowd-kit 1.4.2's `crowdkit.aggregation`. They need pandas."""

from ._dawid_skene import DawidSkene, OneCoinDawidSkene
from ._votes import MajorityVote, Wawa

__all__ = ["DawidSkene", "MajorityVote", "OneCoinDawidSkene", "Wawa"]
