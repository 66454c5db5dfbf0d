"""A profile's folder, and the files in it."""
