"""Read a model's logits, and find by probing how a neuron's output reaches them."""
