"""From a mesh or a cloud of any size to a fixed number of points."""
