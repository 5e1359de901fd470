"""What a random sample of checked tasks teaches: a correction, and figures with intervals."""
