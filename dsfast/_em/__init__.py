"""What all methods share: shards of tasks, the loop over them, and their tables. Private."""
