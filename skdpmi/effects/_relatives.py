"""Neurons that share a concept."""

import numpy as np
import pandas as pd

from .._validation import NEURON, check_integer
from ..profiling import Profile, evidence_of


def relatives(profile: Profile, neuron: str, *, k: int = 5) -> pd.DataFrame:
    """List the other neurons of a site that have one of this neuron's concepts.

    Two concepts are taken for one if their centres have a cosine of 0.5 or more. Each layer
    describes its inputs in its own way, so relatives are sought within the neuron's own site.

    Parameters
    ----------
    profile : Profile
        From :func:`~skdpmi.profile` or :func:`~skdpmi.load_profile`.
    neuron : str
        Its label, or ``"<layer>:<index>"``.
    k : int, default=5
        The most relatives for each of its concepts.

    Returns
    -------
    DataFrame
        One row per relative, nearest first for each ``concept`` of this neuron: the relative's
        ``neuron``, ``its_concept`` and their ``similarity``.

    Examples
    --------
    >>> from skdpmi import profile
    >>> from skdpmi.effects import relatives
    >>> model = "distilbert/distilgpt2"
    >>> result = profile(model, layers=[0], max_observations=500, neurons_per_layer=4)
    >>> neuron = result.scores.index[0]
    >>> relatives(result, neuron).columns.tolist()
    ['concept', 'neuron', 'its_concept', 'similarity']
    """
    check_integer("k", k)
    evidence = evidence_of(profile)
    table = evidence.relatives_of(np.array([evidence.row(neuron)]), k)
    table[NEURON] = evidence.neurons.index[table["its_row"]]
    return table[["concept", NEURON, "its_concept", "similarity"]]
