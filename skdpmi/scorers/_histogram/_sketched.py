"""Scores from a sketch of the neurons, which is all that a stream keeps."""

from typing import NamedTuple

import pandas as pd

from ..._utils import concatenate
from ...mixture import Sketch
from ._dirichlet_base import DirichletScorer


class SketchDescription(NamedTuple):
    """A scorer makes these two tables of a sketch."""

    scores: pd.DataFrame  # as from ``describe``
    components: pd.DataFrame  # as from ``mixtures``


def check_sketch_support(scorer: object, threshold: float | None = None) -> DirichletScorer:
    """Return ``scorer`` if it can work from a sketch, and raise a ValueError otherwise.

    ``threshold`` is the sketch's activity threshold, if it is known. The scorer's must equal it.
    """
    if not isinstance(scorer, DirichletScorer):
        raise ValueError(
            f"A profile's sketches do not support {type(scorer).__name__}. They support "
            "DPMIScorer, ComponentCountScorer, SeparationScorer, CPEScorer and "
            "VarianceRatioScorer; for any other, use an extractor."
        )
    scorer._check_parameters()
    if scorer.solver != "converged" or scorer.top_k is not None:
        raise ValueError("A sketch supports only solver='converged', without top_k.")
    if threshold is not None and scorer.activity_threshold != threshold:
        raise ValueError(
            f"The sketch was made with activity_threshold={threshold}; got "
            f"{scorer.activity_threshold}. Profile the model again to change it."
        )
    return scorer


def describe_sketch(scorer: DirichletScorer, sketch: Sketch, labels: pd.Index) -> SketchDescription:
    """Return the scores and the components of the neurons of ``sketch``, indexed by ``labels``.

    ``scores`` has a row for each neuron, with the score, ``n_components``, ``separation`` and
    ``flags``. ``components`` has a row for each component, with ``weight``, ``mean``, ``deviation``
    and ``active``, in the activations' units.
    """
    check_sketch_support(scorer, sketch.threshold)
    blocks = scorer._gather(scorer._describe_sketch_block, sketch.__getitem__, sketch.points.shape)
    columns = concatenate(blocks)
    return SketchDescription(
        scores=scorer._description(columns, labels),
        components=scorer._components(columns, labels),
    )
