"""Folders and public datasets, as the input of `build_corpus`."""
