"""Released checkpoints in other layouts. Their names appear nowhere outside this package."""
