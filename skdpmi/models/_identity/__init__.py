"""Tell models apart: by exact digests, by a signature of their weights, and by their origin."""
