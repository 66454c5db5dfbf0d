"""Judge one end of some neurons: a score, a verdict, and the concepts that show it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import delayed
from sklearn.utils import gen_batches

from ..._utils import threads
from .._embedding._embed import Embedding
from .._embedding._whitener import CENTRE_LIMIT, in_bytes, unit_rows
from .._fitted import Fitted
from ._classes import Classes, Strong, broad_classes
from ._groups import count_documents, count_groups, find_groups, memberships, renumber_by_size
from ._inputs import PeakInputs
from ._pairs import PairChances, pair_chances, score_with_error
from ._selection import USUAL_INPUTS
from ._verdict import (
    DIFFUSE,
    ONE,
    RARE,
    SEVERAL,
    VERDICTS,
    Decision,
    are_plainly_several,
    are_rare,
    confidence_at,
    decide,
    features_in_turns,
    verdict_features,
)

# The cuts that are tried in turn, to find the groups that would show each verdict.
CUTS_FOR_ONE = 0.35, 0.2
CUTS_FOR_SEVERAL = 0.45, 0.3, 0.65, 0.85
# A new input belongs to a concept if it is at least this share as near it as an average member.
NEAR = 0.5
# A floor lies this far below the farthest member, so that rounding cannot put that member out.
FLOOR_MARGIN = 0.01
# Concepts that hold this share of a peak are never given up for broad classes.
WITHOUT_GAPS = 0.85
# The matrices of this many inputs stay in the processor's cache.
INPUTS_AT_ONCE = 4096


class Judged(NamedTuple):
    """The judgement of some neurons. A rare neuron's confidence, score and error are NaN."""

    verdict: np.ndarray  # (n_neurons,), as are the next five
    is_by_classes: np.ndarray  # whether broad classes have changed the verdict of the pairs
    confidence: np.ndarray
    polysemanticity: np.ndarray
    error: np.ndarray
    coverage: np.ndarray
    members: np.ndarray  # (n_neurons, n_inputs): each peak input's concept, or -1
    share: np.ndarray  # (n_neurons, MAX_CONCEPTS), largest first; 0 is no concept
    cohesion: np.ndarray  # likewise: the mean cosine of two members
    n_documents: np.ndarray  # likewise
    floor: np.ndarray  # likewise: the cosine with the centre below which an input is no member
    centres: np.ndarray  # (n_neurons, MAX_CONCEPTS, n_dimensions), in bytes


class Compared(NamedTuple):
    """Some neurons' inputs, and what comparing them has given."""

    vectors: np.ndarray  # (n_neurons, n_inputs, n_views, n_dimensions); 0 where there is no input
    documents: np.ndarray  # (n_neurons, n_inputs); -1 where there is no input
    chances: PairChances


class Settled(NamedTuple):
    """Some neurons' final concepts, as the fields of ``Judged`` with these names."""

    members: np.ndarray
    centres: np.ndarray
    floor: np.ndarray

    def put(self, neuron: int, classes: Classes) -> None:
        """Replace the concepts of the neuron with this index by its broad ``classes``."""
        n_classes = len(classes.floors)
        self.members[neuron] = -1
        self.members[neuron, : len(classes.members)] = classes.members  # the padding comes last
        self.centres[neuron] = 0
        self.centres[neuron, :n_classes] = classes.centres
        self.floor[neuron, :n_classes] = classes.floors


@dataclass(frozen=True)
class Judge:
    """All that is needed to judge the neurons of one layer."""

    embedding: Embedding
    fitted: Fitted
    observations: np.ndarray  # ascending; among them are all that ``PeakInputs`` name
    codes: np.ndarray  # theirs, of shape (n_observations, n_views, n_dimensions)
    documents: np.ndarray  # theirs
    min_documents: int
    fullness: float  # the sample's size as a share of the full one
    n_jobs: int = 1  # the threads that share the neurons of one site

    def __call__(self, peaks: PeakInputs) -> Judged:
        """Return the judgement of the neurons that have these peak inputs.

        Each has a ``verdict``, its ``confidence``, a ``polysemanticity`` with its ``error``, and
        the ``coverage`` of its inputs by groups. ``members``, (n_neurons, n_inputs), is each
        input's concept or -1. ``share``, ``cohesion``, ``n_documents``, ``floor`` and ``centres``
        have an entry for each neuron and concept, largest first.
        """
        n_neurons, n_inputs = peaks.observations.shape
        batches = gen_batches(n_neurons, max(1, INPUTS_AT_ONCE // n_inputs))
        by_batch = threads(self.n_jobs)(delayed(self._judge)(peaks.take(rows)) for rows in batches)
        return Judged._make(np.concatenate(field) for field in zip(*by_batch))

    def compare(self, observations: np.ndarray) -> Compared:
        """Compare all pairs of ``observations``, of shape (n_neurons, n_inputs); -1 is none.

        They are indices of observations, not a mask. The result has their whitened unit
        ``vectors``, (n_neurons, n_inputs, n_views, n_dimensions), which are 0 for none; their
        ``documents``, which are -1 for none; and the ``chances`` that a pair is of one concept.
        """
        is_input = observations >= 0
        rows = self.observations.searchsorted(observations)
        codes = self.codes[rows].astype(np.float32)
        codes[~is_input] = 0
        vectors = unit_rows(codes)
        documents = np.where(is_input, self.documents[rows], -1)
        chances = pair_chances(vectors, documents, self.embedding.scales, self.fitted)
        return Compared(vectors, documents, chances)

    def groups(self, compared: Compared, verdict: str) -> np.ndarray:
        """Return each input's group, or -1, as they would best show ``one`` or ``several``.

        ``verdict`` is one of those two words. ``compared`` has the inputs' ``vectors``,
        ``documents`` and the ``chances`` of their pairs. The result has the shape
        (n_neurons, n_inputs), and 0 is the largest group.
        """
        cuts, n_wanted = (CUTS_FOR_ONE, 1) if verdict == ONE else (CUTS_FOR_SEVERAL, 2)
        return find_groups(
            compared.chances.alike,
            compared.documents,
            cuts=cuts,
            n_wanted=n_wanted,
            min_documents=self.min_documents,
        )

    def features(self, compared: Compared) -> list[np.ndarray]:
        """Return what the verdict is regressed on: five arrays of shape (n_neurons,).

        ``compared`` has the inputs' ``vectors``, ``documents`` and the ``chances`` of their pairs.
        The arrays are the mean chance of a pair, its root, and the three largest eigenvalues of
        those chances, scaled.
        """
        vectors, documents, chances = compared
        if documents.shape[1] <= USUAL_INPUTS:
            return verdict_features(chances.together, documents)
        return features_in_turns(vectors, documents, self.embedding.scales, self.fitted)

    def decision(self, compared: Compared, as_one: np.ndarray, as_several: np.ndarray) -> Decision:
        """Return each neuron's verdict with its chance, given its groups for the two verdicts.

        ``compared`` has the inputs' ``vectors``, ``documents`` and the ``chances`` of their pairs.
        ``as_one`` and ``as_several``, each (n_neurons, n_inputs), number each input's group, or are
        -1. The result has ``choices``, which are indices into ``VERDICTS``, and ``chances``, each
        (n_neurons,).
        """
        alike, documents = compared.chances.alike, compared.documents
        return decide(
            self.features(compared),
            self.fitted,
            shows_one=count_groups(as_one) >= 1,
            shows_several=count_groups(as_several) >= 2,
            is_plain=are_plainly_several(alike, as_several, documents, self.fitted),
        )

    def _judge(self, peaks: PeakInputs) -> Judged:
        """Return the judgement of a few neurons, whose matrices fit in the cache.

        ``peaks`` has their peak inputs. Each has a ``verdict``, its ``confidence``, a
        ``polysemanticity`` with its ``error``, and the ``coverage`` of its inputs by groups.
        ``members``, (n_neurons, n_inputs), is each input's concept or -1. ``share``, ``cohesion``,
        ``n_documents``, ``floor`` and ``centres`` have an entry for each neuron and concept,
        largest first.
        """
        compared = self.compare(peaks.observations)
        documents = compared.documents
        as_one, as_several = self.groups(compared, ONE), self.groups(compared, SEVERAL)

        decision = self.decision(compared, as_one, as_several)
        verdict = np.array(VERDICTS, object)[decision.choices]
        is_rare = are_rare(peaks, documents, verdict == DIFFUSE, self.min_documents)
        verdict[is_rare] = RARE
        score = score_with_error(compared.chances.together, documents)

        vectors = compared.vectors[:, :, 0]  # concepts are found by the first view alone
        groups = _groups_that_show(verdict, as_one, as_several)
        settled = _settled(groups, vectors, documents, self.min_documents)

        is_by_classes = np.zeros(len(verdict), bool)
        for neuron, classes in self._classes(peaks, compared, verdict, settled).items():
            settled.put(neuron, classes)
            is_by_classes[neuron] = verdict[neuron] == DIFFUSE
            verdict[neuron] = ONE if len(classes.floors) == 1 else SEVERAL
            decision.choices[neuron] = VERDICTS.index(verdict[neuron])
        decision.chances[is_by_classes] = self.fitted.by_classes
        confidence = confidence_at(self.fullness, decision, self.fitted)

        is_member = memberships(settled.members)
        n_inputs = np.count_nonzero(documents >= 0, axis=1).clip(min=1)
        share = is_member.sum(axis=1) / n_inputs[:, None]
        in_small_groups = np.count_nonzero(as_several >= 0, axis=1) / n_inputs
        return Judged(
            verdict=verdict,
            is_by_classes=is_by_classes,
            confidence=np.where(is_rare, np.nan, confidence),
            polysemanticity=np.where(is_rare, np.nan, score.polysemanticity),
            error=np.where(is_rare, np.nan, score.error),
            coverage=np.where(verdict == DIFFUSE, in_small_groups, share.sum(axis=1)),
            members=settled.members.astype(np.int8),
            share=share,
            cohesion=_cohesion(is_member, vectors),
            n_documents=count_documents(is_member, documents),
            floor=settled.floor,
            centres=settled.centres,
        )

    def _classes(
        self, peaks: PeakInputs, compared: Compared, verdict: np.ndarray, settled: Settled
    ) -> dict[int, Classes]:
        """Return, by a neuron's index, the broad classes that show more of it than its peak does.

        They are sought where the ``verdict`` of the ``compared`` pairs is diffuse, and where it is
        several but the ``settled`` concepts leave much of the peak out. A verdict of one stands.
        """
        is_input = compared.documents >= 0
        n_members = np.count_nonzero(settled.members >= 0, axis=1)
        has_gaps = (verdict == SEVERAL) & (n_members < WITHOUT_GAPS * is_input.sum(axis=1))
        found = {}
        for neuron in np.flatnonzero((verdict == DIFFUSE) | has_gaps).tolist():
            sampled = peaks.strong[neuron]
            rows = self.observations.searchsorted(sampled[sampled >= 0])
            strong = Strong(self.codes[rows, 0], self.documents[rows], peaks.density[neuron])
            peak = compared.vectors[neuron, is_input[neuron], 0]
            classes = broad_classes(strong, peak, self.embedding.scales[0])
            if classes is None or (has_gaps[neuron] and len(classes.floors) == 1):
                continue
            documents = compared.documents[neuron, is_input[neuron]]
            n_documents = count_documents(memberships(classes.members[None]), documents[None])
            if np.all(n_documents[0, : len(classes.floors)] >= self.min_documents):
                found[neuron] = classes
        return found


def _groups_that_show(
    verdict: np.ndarray, as_one: np.ndarray, as_several: np.ndarray
) -> np.ndarray:
    """Return each input's group, or -1: all groups for ``several``, and the largest for ``one``.

    ``verdict`` has each neuron's word; with any other, it gets no groups. ``as_one`` and
    ``as_several`` are the groups that were found for those two verdicts. Like the result, they have
    the shape (n_neurons, n_inputs), with 0 for the largest group and -1 for none.
    """
    groups = np.where((verdict == SEVERAL)[:, None], as_several, -1)
    groups[(verdict == ONE)[:, None] & (as_one == 0)] = 0
    return groups


def _settled(
    groups: np.ndarray, vectors: np.ndarray, documents: np.ndarray, min_documents: int
) -> Settled:
    """Return concepts from ``groups``, with each input where it would go if it were a new one.

    ``groups`` and ``documents``, each (n_neurons, n_inputs), number each input's group and
    document; -1 is none. ``vectors``, (n_neurons, n_inputs, n_dimensions), are the inputs' whitened
    embeddings at unit length. A neuron keeps its groups as they are if moving the inputs would
    leave one with fewer than ``min_documents``.

    The result's ``members`` are the new groups, largest first. ``centres``,
    (n_neurons, MAX_CONCEPTS, n_dimensions), are int8 directions in the space of ``vectors``.
    ``floor``, (n_neurons, MAX_CONCEPTS), is the least cosine with a centre that a member may have.
    """
    is_member = memberships(groups)
    sizes = is_member.sum(axis=1)
    exists = sizes > 0
    centres = in_bytes(is_member.astype(np.float32).mT @ vectors, CENTRE_LIMIT)
    cosines = vectors @ unit_rows(centres.astype(np.float32)).mT

    near_average = NEAR * cosines.sum(axis=1, where=is_member) / sizes.clip(min=1)
    farthest = cosines.min(axis=1, where=is_member, initial=1)
    floor = np.minimum(near_average, farthest - FLOOR_MARGIN)

    fits = (cosines >= floor[:, None]) & exists[:, None] & (documents >= 0)[..., None]
    nearest = np.where(fits, cosines, -np.inf).argmax(axis=2)
    moved = np.where(fits.any(axis=2), nearest, -1)
    recurs = count_documents(memberships(moved), documents) >= min_documents
    all_survive = (recurs == exists).all(axis=1, keepdims=True)
    members = np.where(all_survive, moved, groups)

    final_sizes = memberships(members).sum(axis=1)
    neurons = np.arange(len(groups))[:, None]
    largest_first = np.argsort(-final_sizes, axis=1, kind="stable")
    return Settled(
        members=renumber_by_size(members, final_sizes),
        centres=centres[neurons, largest_first],
        floor=floor[neurons, largest_first],
    )


def _cohesion(is_member: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return the mean cosine of two members of each concept, of shape (n_neurons, MAX_CONCEPTS).

    ``is_member`` is a mask, (n_neurons, n_inputs, MAX_CONCEPTS). ``vectors``,
    (n_neurons, n_inputs, n_dimensions), are the inputs' embeddings at unit length.
    """
    sizes = is_member.sum(axis=1)
    sums = is_member.astype(np.float32).mT @ vectors
    # The squared length of a sum of unit vectors is 1 for each, plus the cosine of every pair.
    return ((sums**2).sum(axis=2) - sizes) / (sizes * (sizes - 1)).clip(min=1)
