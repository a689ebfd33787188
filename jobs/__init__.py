"""Work on whole folders: captions, and search."""
