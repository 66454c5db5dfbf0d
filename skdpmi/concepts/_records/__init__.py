"""What is known of observations besides their activations."""
