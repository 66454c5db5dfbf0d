"""Toy layers that hold more features than they have neurons."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from sklearn.utils import check_random_state

from .._utils import Seed, check_choice, check_integer, check_real

# A feature counts when its weight's size exceeds this (Section 4.1), or this share of the
# neuron's largest (Eq. 57).
_CUTOFF = 0.2
# In the loss, feature i of n weighs this to the power i / n (Eq. 56).
_IMPORTANCE_DECAY = 0.7
# Inputs in a training step.
_TRAINING_BATCH = 256
# Adam's first rate. It falls evenly towards 0, so that the weights settle.
_LEARNING_RATE = 0.01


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
    configurations = _configurations(n_features, n_neurons)
    if threshold is None:
        threshold = "relative" if weights == "trained" else "absolute"
    rng = check_random_state(random_state)

    activations = []
    counts = []
    origins = []
    for layer_features, layer_neurons in configurations:
        W = rng.standard_normal((n_replicates, layer_neurons, layer_features))
        W /= np.linalg.norm(W, axis=1, keepdims=True)  # each feature is a unit direction
        if weights == "trained":
            W = _train(W, sparsity, n_steps, rng)
        features = _features((n_replicates, layer_features, n_observations), sparsity, rng)
        activations.append((W @ features).reshape(-1, n_observations))
        counts.append(_count_features(W, threshold).ravel())
        for replicate in np.repeat(np.arange(n_replicates), layer_neurons):
            origins.append((layer_features, layer_neurons, replicate))

    order = rng.permutation(len(origins))
    layers = np.array(origins)[order]
    results = [np.vstack(activations)[order], np.concatenate(counts)[order]]
    if return_groups:
        results.append(layers[:, 2])
    if return_layers:
        results.append(layers)
    return tuple(results)


def _configurations(
    n_features: int | Sequence[int], n_neurons: int | Sequence[int]
) -> list[tuple[int, int]]:
    """Return each pair of a number of features and a smaller number of neurons; at least one."""
    pairs = []
    for layer_features, layer_neurons in product(np.ravel(n_features), np.ravel(n_neurons)):
        if 0 < layer_neurons < layer_features:
            pairs.append((int(layer_features), int(layer_neurons)))
    if not pairs:
        raise ValueError(
            "Superposition needs fewer neurons than features; "
            f"got n_features={n_features}, n_neurons={n_neurons}."
        )
    return pairs


def _count_features(W: np.ndarray, threshold: str) -> np.ndarray:
    """Return each neuron's number of large weights in ``W``, (n_layers, n_neurons, n_features).

    The result has the shape (n_layers, n_neurons). With the ``threshold`` "absolute", a weight is
    large if its size exceeds ``_CUTOFF``; with "relative", that share of the neuron's largest.
    """
    sizes = abs(W)
    if threshold == "relative":
        return (sizes > _CUTOFF * sizes.max(axis=2, keepdims=True)).sum(axis=2)
    return (sizes > _CUTOFF).sum(axis=2)


def _features(shape: tuple[int, ...], sparsity: float, rng: np.random.RandomState) -> np.ndarray:
    """Return an array of ``shape``: 0 with the chance ``sparsity``, else uniform on [0.5, 1.5]."""
    # One draw serves twice: what lies above the sparsity is uniform again.
    uniform = rng.rand(*shape)
    strengths = 0.5 + (uniform - sparsity) / (1 - sparsity)
    return np.where(uniform < sparsity, 0, strengths)


def _gradient(W: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return the gradient of Eq. 56's mean loss for ``W``, (n_layers, n_neurons, n_features).

    ``features`` has the shape (n_features, batch_size). A layer rebuilds them as
    relu(W.T relu(W features)). The gradient is by hand, so that the data sets need no torch.
    """
    n_features, batch_size = features.shape
    importance = _IMPORTANCE_DECAY ** (np.arange(n_features)[:, None] / n_features)
    hidden = np.maximum(W @ features, 0)
    output = W.mT @ hidden
    # A ReLU lets the gradient through only where it is open.
    by_output = np.where(output > 0, 2 * importance * (output - features), 0) / batch_size
    by_hidden = np.where(hidden > 0, W @ by_output, 0)
    # W is used twice: to decode, and to encode.
    return hidden @ by_output.mT + by_hidden @ features.mT


def _train(W: np.ndarray, sparsity: float, n_steps: int, rng: np.random.RandomState) -> np.ndarray:
    """Return ``W``, of shape (n_layers, n_neurons, n_features), after ``n_steps`` of Adam.

    The layers share each batch, but start apart. ``sparsity`` is the chance that a feature is off
    in a training input.
    """
    mean = np.zeros_like(W)
    mean_square = np.zeros_like(W)
    for step in range(1, n_steps + 1):
        batch = _features((W.shape[2], _TRAINING_BATCH), sparsity, rng)
        gradient = _gradient(W, batch)
        # Adam's usual decays are 0.9 and 0.999. The divisions make up for moments that start at 0.
        mean += 0.1 * (gradient - mean)
        mean_square += 0.001 * (gradient**2 - mean_square)
        unbiased_mean = mean / (1 - 0.9**step)
        unbiased_square = mean_square / (1 - 0.999**step)
        direction = unbiased_mean / (np.sqrt(unbiased_square) + 1e-8)
        rate = _LEARNING_RATE * (1 - step / (n_steps + 1))
        W = W - rate * direction
    return W
