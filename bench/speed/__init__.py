"""The measurements behind docs/performance.md. Each returns its tables."""
