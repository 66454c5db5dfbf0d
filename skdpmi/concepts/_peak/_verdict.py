"""Choose each neuron's verdict, and say how likely a reading is to agree.

Matrices of pairs have the shape (n_neurons, n_inputs, n_inputs). ``groups`` and ``documents`` have
the shape (n_neurons, n_inputs), and -1 is none in both.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._fitted import Fitted
from ._groups import count_documents, memberships
from ._inputs import PeakInputs
from ._pairs import pair_chances, pairs_among, regression
from ._selection import MIN_INPUTS, USUAL_INPUTS

ONE = "one"
SEVERAL = "several"
DIFFUSE = "diffuse"
RARE = "rare"
# The first three are those that a reading gives, in the order of the fitted numbers.
VERDICTS = ONE, SEVERAL, DIFFUSE, RARE
# From this confidence on, a verdict can be relied on.
CONFIDENT = 0.8
# Each concept makes one large eigenvalue, and this many tell one concept from several.
N_EIGENVALUES = 3

# Groups are plainly several if two members of one group have this mean chance of being alike,
TIGHT = 0.4
# if members of two groups have at most this many times the chance of random inputs,
UNRELATED = 1.5
# if the groups together cover this share of the peak inputs,
COVERED = 0.7
# and if those beside the largest hold this share.
BESIDE = 0.15

# A neuron without a concept is rare if a few inputs fire it this many times as much as its tenth.
TOWERING = 100


class Decision(NamedTuple):
    """Arrays of shape (n_neurons,)."""

    choices: np.ndarray  # indices into VERDICTS
    chances: np.ndarray  # that a reading agrees, if the sample has its full size


def verdict_features(together: np.ndarray, documents: np.ndarray) -> list[np.ndarray]:
    """Return five arrays of shape (n_neurons,), from the chances that two inputs are ``together``.

    They are the mean chance, its root, and the matrix's three largest eigenvalues over the number
    of inputs less one. ``together`` has the shape (n_neurons, n_inputs, n_inputs). ``documents``,
    (n_neurons, n_inputs), has the number of each input's document, or -1 where there is no input.
    """
    n_inputs = np.count_nonzero(documents >= 0, axis=1).clip(min=2)
    mean = together.sum(axis=(1, 2)) / (n_inputs * (n_inputs - 1))
    descending = np.linalg.eigvalsh(together)[:, ::-1]
    eigenvalues = descending[:, :N_EIGENVALUES].T / (n_inputs - 1)
    return [mean, np.sqrt(mean), *eigenvalues]


def features_in_turns(
    vectors: np.ndarray, documents: np.ndarray, scales: np.ndarray, fitted: Fitted
) -> list[np.ndarray]:
    """Return the mean ``verdict_features`` over turns of the usual number of inputs.

    The features grow with the number of inputs, so a larger corpus would shift them. Each turn is
    spread evenly over the ranks. The result is five arrays of shape (n_neurons,).

    ``vectors``, (n_neurons, n_inputs, n_views, n_dimensions), are the inputs' embeddings at unit
    length. ``scales``, (n_views,), is the spread of a random pair's likeness in each view.
    ``documents``, (n_neurons, n_inputs), has the number of each input's document, or -1 where there
    is no input. ``fitted`` has the regressions' weights.
    """
    n_inputs = np.count_nonzero(documents >= 0, axis=1, keepdims=True).clip(min=USUAL_INPUTS)
    neurons = np.arange(len(documents))[:, None]
    n_turns = round(documents.shape[1] / USUAL_INPUTS)
    by_turn = []
    for turn in range(n_turns):
        steps = np.arange(USUAL_INPUTS) + (turn + 0.5) / n_turns
        ranks = (steps * n_inputs / USUAL_INPUTS).astype(int)
        turn_documents = documents[neurons, ranks]
        chances = pair_chances(vectors[neurons, ranks], turn_documents, scales, fitted)
        by_turn.append(verdict_features(chances.together, turn_documents))
    return list(np.mean(by_turn, axis=0))


def are_plainly_several(
    alike: np.ndarray, groups: np.ndarray, documents: np.ndarray, fitted: Fitted
) -> np.ndarray:
    """Return a mask of the neurons whose groups are large, tight and unrelated.

    For those, counting settles the verdict, as in a reading. The fit has seen few such cases.

    ``alike``, (n_neurons, n_inputs, n_inputs), has the chances of the pairs. ``groups`` and
    ``documents``, each (n_neurons, n_inputs), number each input's group, from 0 for the largest,
    and its document; -1 is none. ``fitted`` gives the chance of a random pair.
    """
    n_inputs = np.count_nonzero(documents >= 0, axis=1, keepdims=True).clip(min=1)
    shares = memberships(groups).sum(axis=1) / n_inputs
    are_large = (shares.sum(axis=1) >= COVERED) & (shares[:, 1:].sum(axis=1) >= BESIDE)

    are_members = pairs_among(groups)
    share_a_group = groups[:, :, None] == groups[:, None]
    are_tight = _mean_of_pairs(alike, are_members & share_a_group) >= TIGHT
    by_chance = special.expit(fitted.alike[-1])  # the intercept is the log-odds at a cosine of 0
    are_unrelated = _mean_of_pairs(alike, are_members & ~share_a_group) <= UNRELATED * by_chance
    return are_large & are_tight & are_unrelated


def _mean_of_pairs(chances: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Return each neuron's mean of the ``chances`` that a mask counts, or 0 if it counts none.

    Both arrays have the shape (n_neurons, n_inputs, n_inputs), and the result (n_neurons,).
    """
    sums = np.where(is_counted, chances, 0).sum(axis=(1, 2))
    return sums / is_counted.sum(axis=(1, 2)).clip(min=1)


def decide(
    features: list[np.ndarray],
    fitted: Fitted,
    *,
    shows_one: np.ndarray,
    shows_several: np.ndarray,
    is_plain: np.ndarray,
) -> Decision:
    """Return the likeliest verdict that each neuron's groups can show, and its chance.

    ``features`` are what the regressions ``fitted.verdicts`` weigh. The masks mark the neurons
    whose groups could show one concept, those whose groups could show several, and those that have
    several outright. The result has ``choices``, which are indices into ``VERDICTS``, and the
    ``chances`` that a reading agrees. Every array has the shape (n_neurons,).
    """
    log_odds = [regression(features, weights) for weights in fitted.verdicts]
    chances = special.softmax(log_odds, axis=0)
    several = VERDICTS.index(SEVERAL)
    chances[several, is_plain] = chances[several, is_plain].clip(min=fitted.plainly_several)
    can_show = [shows_one, shows_several, np.ones_like(shows_one)]
    likeliest = np.where(can_show, chances, 0).argmax(axis=0)
    choices = np.where(is_plain, several, likeliest)
    return Decision(choices, np.choose(choices, chances))


def confidence_at(fullness: float | np.ndarray, decision: Decision, fitted: Fitted) -> np.ndarray:
    """Return the chance that a reading agrees with each verdict, of shape (n_neurons,).

    ``fullness`` is the sample's size as a share of the full one. A small sample takes weak inputs
    for a peak, so the log-odds fade towards those of a guess of that verdict. ``decision`` has
    each verdict's index and its chance at the full size, and ``fitted`` each verdict's rate of
    fading and its guess.
    """
    trust = fullness ** np.take(fitted.fading, decision.choices)
    log_odds = special.logit(decision.chances.clip(1e-9, 1 - 1e-9))
    guess = np.take(fitted.guessing, decision.choices)
    # Less evidence never makes a verdict surer.
    return special.expit(np.minimum(log_odds, trust * log_odds + (1 - trust) * guess))


def are_rare(
    peaks: PeakInputs, documents: np.ndarray, is_diffuse: np.ndarray, min_documents: int
) -> np.ndarray:
    """Return a mask of the neurons that fire on too few inputs or documents for a verdict.

    ``documents``, (n_neurons, n_inputs), has the number of each input's document, or -1 where there
    is no input. A neuron needs at least ``min_documents``. One in the mask ``is_diffuse`` is also
    rare if, in ``peaks``, its strongest input towers over its tenth. Both masks have the shape
    (n_neurons,).
    """
    is_input = documents >= 0
    has_few_inputs = is_input.sum(axis=1) < MIN_INPUTS
    has_few_documents = count_documents(is_input[..., None], documents)[:, 0] < min_documents
    has_only_outliers = is_diffuse & (peaks.peak > TOWERING * peaks.tenth)
    return has_few_inputs | has_few_documents | has_only_outliers
