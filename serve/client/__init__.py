"""The Python clients. Importing them loads no torch."""
