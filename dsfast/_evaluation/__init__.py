"""Measuring labels and methods: scores, agreement, comparisons and benchmarks."""
