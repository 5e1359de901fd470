"""Checks, memory limits, atomic writes, optional imports and type names."""
