"""Many methods over many data sets."""
