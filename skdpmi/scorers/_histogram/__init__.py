"""Scores of one neuron's values, in no order."""
