"""From a neuron's strongest inputs to its verdict, and the concepts that show it."""
