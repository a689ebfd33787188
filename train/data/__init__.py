"""What a stage learns from."""
