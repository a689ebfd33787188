"""Finding 3D files on disk, and what belongs to each."""
