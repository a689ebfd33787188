"""A static page of a whole folder."""
