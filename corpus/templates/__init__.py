"""Records written from templates."""
