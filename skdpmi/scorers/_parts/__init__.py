"""Split neurons into a part for each concept."""
