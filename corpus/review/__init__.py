"""Records checked by a person."""
