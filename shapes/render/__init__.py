"""Pictures and previews of an object."""
