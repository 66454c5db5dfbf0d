"""Scores that compare the inputs which fire a neuron."""
