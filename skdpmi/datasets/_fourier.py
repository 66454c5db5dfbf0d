"""The Fourier ground truth for a network trained on modular arithmetic."""

import math

import numpy as np

from .._utils import Matrix, check_neurons, check_real, dense, to_numpy


def count_dominant_frequencies(X: Matrix, *, threshold: float = 0.2) -> np.ndarray:
    """Count each neuron's strong two-dimensional frequencies (Eq. 61).

    As in the paper, the mean is left out and both members of a conjugate pair count, so one
    cosine counts 2.

    Parameters
    ----------
    X : array of shape (n_neurons, p * p) or (n_neurons, p, p)
        Activations on all pairs ``(a, b)``, with ``b`` varying fastest.
    threshold : float, default=0.2
        A frequency counts above this share of the neuron's largest amplitude.

    Returns
    -------
    ndarray of shape (n_neurons,)
        The counts; 0 for a constant neuron.

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi.datasets import count_dominant_frequencies
    >>> a, b = np.indices((7, 7))
    >>> count_dominant_frequencies([np.cos(2 * np.pi * (a + b) / 7)])
    array([2])
    """
    check_real("threshold", threshold, 0, 1)
    if np.ndim(X) == 3 and np.shape(X)[1] == np.shape(X)[2]:
        X = to_numpy(X).reshape(np.shape(X)[0], -1)
    values = dense(check_neurons(X).take(slice(None)))
    p = math.isqrt(values.shape[1])
    if p * p != values.shape[1]:
        raise ValueError(f"Expected p * p observations for each neuron; got {values.shape[1]}.")

    # Subtracting a value first makes a constant neuron exactly 0, with no rounding to count.
    grids = (values - values[:, :1]).reshape(-1, p, p)
    amplitudes = abs(np.fft.fft2(grids)).reshape(-1, p * p)
    amplitudes[:, 0] = 0  # the mean
    is_dominant = amplitudes > threshold * amplitudes.max(axis=1, keepdims=True)
    return is_dominant.sum(axis=1)
