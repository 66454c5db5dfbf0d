"""The compiled loops. Each works in arrays that its caller allocated."""
