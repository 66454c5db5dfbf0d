"""The arithmetic of ``ContextScorer``."""
