"""The result of a fit: one Gaussian mixture for each neuron."""

from dataclasses import dataclass

import numpy as np

from ._divergence import jsd_monte_carlo, jsd_quadrature


@dataclass(frozen=True)
class Mixtures:
    """Components on the standardised scale, padded with weight 0 to a common number."""

    weights: np.ndarray  # (n_neurons, max_components)
    means: np.ndarray  # (n_neurons, max_components)
    deviations: np.ndarray  # (n_neurons, max_components)
    location: np.ndarray  # (n_neurons,): activation = location + scale * standardised value
    scale: np.ndarray  # (n_neurons,); 0 for a constant neuron
    converged: np.ndarray  # (n_neurons,)
    objective: np.ndarray  # (n_neurons,): what the fit maximised

    def __post_init__(self) -> None:
        # Whatever a solver made of a constant neuron, it is one component.
        constant = self.scale == 0
        self.weights[constant] = np.arange(self.weights.shape[1]) == 0
        self.means[constant], self.converged[constant] = 0.0, True

    def active(self, threshold: float) -> np.ndarray:
        """Which components weigh more than ``threshold`` (Eq. 2); the heaviest always counts."""
        active = self.weights > threshold
        active[np.arange(len(active)), self.weights.argmax(axis=1)] = True
        return active

    def separation(self, active: np.ndarray, draws: np.ndarray | None = None) -> np.ndarray:
        """Mean divergence over pairs of active components (Eq. 4); by Monte Carlo given draws."""
        neuron, a, b = np.nonzero(np.triu(active[:, :, None] & active[:, None, :], 1))
        pairs = (
            self.means[neuron, a],
            self.deviations[neuron, a],
            self.means[neuron, b],
            self.deviations[neuron, b],
        )
        divergences = jsd_quadrature(*pairs) if draws is None else jsd_monte_carlo(*pairs, draws)
        n_pairs = np.bincount(neuron, minlength=len(active))
        return np.bincount(neuron, divergences, len(active)) / np.maximum(n_pairs, 1)
