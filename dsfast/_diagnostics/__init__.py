"""What a fit says about the crowd, its workers and its tasks."""
