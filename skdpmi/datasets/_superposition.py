"""Toy layers that hold more features than they have neurons."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from sklearn.utils import check_random_state

from .._utils import Seed, check_choice, check_integer, check_real

_TRAINING_BATCH, _LEARNING_RATE = 256, 0.01


def make_superposition(
    n_features: int | Sequence[int] = (5, 10, 20, 50),
    n_neurons: int | Sequence[int] = (5, 10, 20),
    *,
    n_observations: int = 200,
    sparsity: float = 0.9,
    weights: str = "random",
    threshold: str | None = None,
    n_replicates: int = 5,
    n_steps: int = 1000,
    random_state: Seed = None,
    return_groups: bool = False,
    return_layers: bool = False,
) -> tuple[np.ndarray, ...]:
    """Make the neurons of toy layers, ``W @ features``, with the number of features in each.

    A feature is 0 with probability ``sparsity``, and otherwise uniform on [0.5, 1.5] (Eq. 55).

    Parameters
    ----------
    n_features : int or sequence of int, default=(5, 10, 20, 50)
        Features of a layer.
    n_neurons : int or sequence of int, default=(5, 10, 20)
        Neurons of a layer. Each pair with fewer neurons than features is a configuration.
    n_observations : int, default=200
        Inputs shown to each layer.
    sparsity : float, default=0.9
        The chance that a feature is off.
    weights : {"random", "trained"}, default="random"
        Random unit directions (Section 4.1), or the toy model of Eq. 56, trained by Adam and
        read before its ReLU.
    threshold : {"absolute", "relative"}, default=None
        A feature counts when its weight's size exceeds 0.2 (Section 4.1), or 0.2 of the neuron's
        largest (Eq. 57). By default, the one that the paper pairs with ``weights``.
    n_replicates : int, default=5
        Layers of each configuration.
    n_steps : int, default=1000
        Training steps.
    random_state : int, RandomState or None, default=None
        Seed.
    return_groups : bool, default=False
        Also return each neuron's replicate, which holds every configuration.
    return_layers : bool, default=False
        Also return each neuron's configuration and layer. Only neurons of one layer share inputs.

    Returns
    -------
    X : ndarray of shape (n_total, n_observations)
        The neurons of all layers, in random order.
    k_true : ndarray of shape (n_total,)
        The features in each.
    groups : ndarray of shape (n_total,)
        Only with ``return_groups``.
    layers : ndarray of shape (n_total, 3)
        Only with ``return_layers``: the ``n_features``, ``n_neurons`` and replicate of each.

    Examples
    --------
    >>> from skdpmi.datasets import make_superposition
    >>> X, k_true = make_superposition(20, 5, n_replicates=3, random_state=0)
    >>> X.shape, k_true.shape
    ((15, 200), (15,))
    """
    check_choice("weights", weights, ("random", "trained"))
    check_choice("threshold", threshold, (None, "absolute", "relative"))
    check_real("sparsity", sparsity, 0, 1, closed=True)
    check_integer("n_observations", n_observations, 2)
    check_integer("n_replicates", n_replicates)
    check_integer("n_steps", n_steps)
    configurations = [
        (int(n), int(m)) for n, m in product(np.ravel(n_features), np.ravel(n_neurons)) if 0 < m < n
    ]
    if not configurations:
        raise ValueError(
            "Superposition needs fewer neurons than features; "
            f"got n_features={n_features}, n_neurons={n_neurons}."
        )
    relative = threshold == "relative" if threshold else weights == "trained"
    rng = check_random_state(random_state)
    rows, counts, layers = [], [], []
    for n, m in configurations:
        W = rng.standard_normal((n_replicates, m, n))
        W /= np.linalg.norm(W, axis=1, keepdims=True)
        if weights == "trained":
            W = _train(W, sparsity, n_steps, rng)
        rows.append(np.vstack(W @ _features((n_replicates, n, n_observations), sparsity, rng)))
        cutoff = 0.2 * (abs(W).max(axis=2, keepdims=True) if relative else 1)
        counts.append((abs(W) > cutoff).sum(axis=2).ravel())
        layers += [(n, m, replicate) for replicate in range(n_replicates) for _ in range(m)]
    order = rng.permutation(len(layers))
    origin = np.array(layers)[order]
    extras = [origin[:, 2]] * return_groups + [origin] * return_layers
    return np.vstack(rows)[order], np.concatenate(counts)[order], *extras


def _features(shape: tuple[int, ...], sparsity: float, rng: np.random.RandomState) -> np.ndarray:
    uniform = rng.rand(*shape)
    return np.where(uniform < sparsity, 0, 0.5 + (uniform - sparsity) / (1 - sparsity))


def _gradient(W: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Of Eq. 56's mean loss, by hand so that the data sets need no torch."""
    n, batch_size = features.shape[-2:]
    importance = 0.7 ** (np.arange(n)[:, None] / n)
    hidden = np.maximum(W @ features, 0)
    output = W.mT @ hidden
    error = 2 * importance * (output - features) * (output > 0) / batch_size
    return hidden @ error.mT + ((W @ error) * (hidden > 0)) @ features.mT


def _train(W: np.ndarray, sparsity: float, n_steps: int, rng: np.random.RandomState) -> np.ndarray:
    """Adam on a stack of layers. They share each batch, but start apart."""
    mean, square = np.zeros_like(W), np.zeros_like(W)
    for step in range(1, n_steps + 1):
        gradient = _gradient(W, _features((W.shape[2], _TRAINING_BATCH), sparsity, rng))
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        W = W - _LEARNING_RATE * (1 - step / (n_steps + 1)) * direction
    return W
