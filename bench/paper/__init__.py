"""The claims of Gao and Zhou (arXiv:1310.5764): experiments that measure them, and their plots."""
