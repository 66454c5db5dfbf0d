"""The result of a fit: one Gaussian mixture for each neuron."""

from dataclasses import dataclass

import numpy as np

from ._divergence import jsd_monte_carlo, jsd_quadrature


@dataclass(frozen=True)
class Mixtures:
    """The components are on the standardised scale, padded with weight 0 to a common number."""

    weights: np.ndarray  # (n_neurons, max_components)
    means: np.ndarray  # (n_neurons, max_components)
    deviations: np.ndarray  # (n_neurons, max_components)
    location: np.ndarray  # (n_neurons,): activation = location + scale * standardised value
    scale: np.ndarray  # (n_neurons,); 0 for a constant neuron
    converged: np.ndarray  # (n_neurons,)
    objective: np.ndarray  # (n_neurons,): what the fit maximised

    def __post_init__(self) -> None:
        """Give each constant neuron one component, whatever a solver made of it."""
        is_constant = self.scale == 0
        self.weights[is_constant] = 0.0
        self.weights[is_constant, 0] = 1.0
        self.means[is_constant] = 0.0
        self.converged[is_constant] = True

    def active(self, threshold: float) -> np.ndarray:
        """Return which components weigh more than ``threshold`` (Eq. 2), or are the heaviest.

        The mask has the shape (n_neurons, max_components).
        """
        active = self.weights > threshold
        heaviest = self.weights.argmax(axis=1)
        active[np.arange(len(active)), heaviest] = True
        return active

    def separation(self, active: np.ndarray, draws: np.ndarray | None = None) -> np.ndarray:
        """Return the mean divergence over pairs of ``active`` components (Eq. 4), as (n_neurons,).

        ``active`` is a mask, (n_neurons, max_components), of the components that count. The
        divergence is Jensen and Shannon's, in bits. A neuron with one active component gets 0.
        Given standard normal ``draws``, the divergences are by Monte Carlo, and otherwise by
        quadrature.
        """
        both_active = active[:, :, None] & active[:, None, :]
        # Above the diagonal, each pair comes once.
        neurons, a, b = np.nonzero(np.triu(both_active, 1))
        pairs = (
            self.means[neurons, a],
            self.deviations[neurons, a],
            self.means[neurons, b],
            self.deviations[neurons, b],
        )
        divergences = jsd_quadrature(*pairs) if draws is None else jsd_monte_carlo(*pairs, draws)
        totals = np.bincount(neurons, weights=divergences, minlength=len(active))
        n_pairs = np.bincount(neurons, minlength=len(active))
        return totals / np.maximum(n_pairs, 1)
