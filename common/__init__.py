"""What folders that may not import each other must agree on. Standard library only."""
