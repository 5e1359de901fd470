"""From the caller's labels to a `LabelMatrix`. Private: use `dsfast.LabelMatrix`."""
