"""Describe each input by a vector, so that inputs can be compared."""
