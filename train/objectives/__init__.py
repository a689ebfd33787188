"""The losses of each kind of stage."""
