"""Records written by a language model."""
