"""Choose the examples that pages show, for many neurons at once."""

from typing import NamedTuple

import numpy as np

from ..results import Evidence
from ._packing import runs

PER_LEVEL = 3
# An input is no example of a level that explains less than this share of its value.
MIN_RESPONSIBILITY = 0.05
# Besides concepts, which count from 0: a strong input that is in none, and any other input.
STRAY, UNSORTED = -1, -2


class Firings(NamedTuple):
    """A row for each neuron: its positive end from the strongest, then its negative end."""

    observations: np.ndarray  # -1 is none, and comes last
    values: np.ndarray
    is_negative: np.ndarray
    concepts: np.ndarray  # or, in a profile without concepts, context groups


def firings_of(evidence: Evidence, rows: np.ndarray) -> Firings:
    """Each once: the strongest inputs, and those of the concepts or else of the context groups."""

    def positive(observations: np.ndarray, values: np.ndarray, groups: np.ndarray | int) -> Firings:
        shape = len(rows), observations.shape[1]
        numbers = np.broadcast_to(groups, shape).astype(np.int8)
        return Firings(observations[rows], values[rows], np.zeros(shape, bool), numbers)

    sources = []
    if evidence.concepts is not None:
        observations, values, signs, concepts = (a[rows] for a in evidence.concepts.examples)
        sources.append(Firings(observations, values, signs < 0, concepts))
    sources.append(positive(*evidence.examples.strongest, UNSORTED))
    joined = Firings(*map(np.hstack, zip(*sources)))

    # Of one observation, the entry of the earliest source stays.
    found = _ordered(joined, joined.observations.argsort(axis=1, kind="stable"))
    is_repeat = np.diff(found.observations, prepend=-1) == 0
    # The inputs on which a rarely firing neuron rests are not among its strongest.
    rests = ~found.is_negative & (found.values <= evidence.mixtures.sketch.points[rows, :1])
    found.observations[is_repeat | rests] = -1
    strength = np.where(found.is_negative, found.values, -found.values)
    return _ordered(found, np.lexsort((strength, found.is_negative, found.observations < 0)))


def _ordered(firings: Firings, order: np.ndarray) -> Firings:
    return Firings(*(np.take_along_axis(array, order, 1) for array in firings))


class LevelExamples(NamedTuple):
    """A row for each component of some neurons' mixtures."""

    components: np.ndarray  # the rows of the profile's table of components
    observations: np.ndarray  # (n_components, PER_LEVEL); -1 is none
    values: np.ndarray


def level_examples(evidence: Evidence, rows: np.ndarray) -> LevelExamples:
    """The inputs that each component explains best, though another may explain them better."""
    first, last = evidence.mixtures.starts[rows], evidence.mixtures.starts[rows + 1]
    components, owners = runs(first, last), np.repeat(np.arange(len(rows)), last - first)
    if not len(components):  # the mixtures were not among the measurements
        return LevelExamples(components, np.empty((0, PER_LEVEL), int), np.empty((0, PER_LEVEL)))
    table = evidence.mixtures.components.iloc[components]
    weight, mean, deviation = (table[[name]].to_numpy() for name in ("weight", "mean", "deviation"))
    examples = evidence.examples
    sampled = np.broadcast_to(examples.sampled, (len(rows), len(examples.sampled)))
    observations = np.hstack([sampled, examples.strongest.observations[rows]])[owners]
    values = np.hstack([examples.sampled_values[rows], examples.strongest.values[rows]])[owners]

    deviation = deviation.clip(min=1e-30)  # a constant neuron has none
    distances = (((values - mean) / deviation).clip(-1e6, 1e6)) ** 2 / 2
    heights = np.log(weight / deviation) - distances
    totals = np.logaddexp.reduceat(heights, owners.searchsorted(np.arange(len(rows))))
    responsibility = np.exp(heights - totals[owners])
    # Among inputs that it explains about equally well, those near its mean are typical.
    fit = np.where(responsibility > MIN_RESPONSIBILITY, responsibility - distances / 50, -np.inf)
    n_sampled = len(examples.sampled)
    fit[:, n_sampled:][np.isin(observations[:, n_sampled:], examples.sampled)] = -np.inf
    best = np.arange(len(fit))[:, None], np.argsort(-fit, axis=1, kind="stable")[:, :PER_LEVEL]
    return LevelExamples(
        components, np.where(fit[best] > -np.inf, observations[best], -1), values[best]
    )
