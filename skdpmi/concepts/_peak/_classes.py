"""Find broad classes, such as nouns and adverbs, that a peak's few inputs cannot show.

Two members of a broad class are only a little alike, so the pairs of a peak say that they are
apart. A few hundred of the neuron's strong inputs show the class all the same.
"""

from typing import NamedTuple

import numpy as np

from ..._utils import add_to, allocating, dot, normalise
from .._embedding._whitener import CENTRE_LIMIT, in_bytes, unit_rows
from ._verdict import BESIDE, COVERED

# The classes are sought among this many of a neuron's strong inputs, and not among fewer than this.
N_SAMPLED = 256
MIN_SAMPLED = 30
MAX_CLASSES = 3
# Two members of a class, from two documents, have at least this mean cosine. Its unit is the
# spread of a random pair's, which is about 0.07 in a language model.
MIN_COHESION = 0.5
# A single class needs more, since any neuron's strong inputs lean the same way a little.
MIN_COHESION_ALONE = 0.7
# Members of two classes have at most this share of the mean cosine within those.
MAX_RELATED = 0.15
# An input belongs to a class if it is at least this share as near it as an average member. A
# neuron that fires on less than its 3% has no weak firings to keep out, so it needs less in
# proportion, down to the second figure.
NEAR = 0.6
LEAST_NEAR = 0.2
# The rounds that find the direction along which a group is cut, and those of k-means after it.
N_POWER_ROUNDS = 6
N_MEANS_ROUNDS = 4


class Strong(NamedTuple):
    """A sample of the inputs on which one neuron is strong."""

    codes: np.ndarray  # (n_sampled, n_dimensions), in bytes
    documents: np.ndarray  # (n_sampled,)
    density: float  # the number of all its strong inputs, as a share of a full range


class Classes(NamedTuple):
    """The classes that hold one neuron's peak, largest first."""

    centres: np.ndarray  # (n_classes, n_dimensions), in bytes
    floors: np.ndarray  # (n_classes,): the least cosine of a member
    members: np.ndarray  # (n_peak_inputs,): the class of each input of the peak, or -1


def broad_classes(strong: Strong, peak: np.ndarray, scale: float) -> Classes | None:
    """Return the unrelated classes that hold most of a neuron's peak, or None if there are none.

    ``peak``, (n_peak_inputs, n_dimensions), has the peak's embeddings at unit length, and ``scale``
    is the spread of a random pair's cosine. Two or three classes are preferred to a single one.
    """
    if len(strong.codes) < MIN_SAMPLED:
        return None
    means, are_classes = _groupings(strong.codes, strong.documents, scale)
    for n_classes in (*range(2, MAX_CLASSES + 1), 1):
        if are_classes[n_classes]:
            classes = _holding(peak, means[n_classes, :n_classes], strong.density)
            if classes is not None:
                return classes
    return None


def _holding(peak: np.ndarray, means: np.ndarray, density: float) -> Classes | None:
    """Return the classes with these ``means``, if each holds a good part of the ``peak``.

    Together they must hold most of it. Otherwise the result is None. ``density`` is the neuron's.
    """
    centres = in_bytes(means, CENTRE_LIMIT)
    # The length of a mean is the members' mean cosine with it.
    floors = np.clip(NEAR * density, LEAST_NEAR, NEAR) * np.linalg.norm(means, axis=1)
    cosines = peak @ unit_rows(centres.astype(np.float32)).T
    fits = cosines >= floors
    members = np.where(fits.any(axis=1), np.where(fits, cosines, -np.inf).argmax(axis=1), -1)
    shares = np.bincount(members[members >= 0], minlength=len(means)) / len(members)
    if shares.sum() < COVERED or shares.min() < BESIDE:
        return None
    order = np.argsort(-shares, kind="stable")
    numbers = np.append(np.argsort(order), -1)  # -1, for none, stays
    return Classes(centres[order], floors[order], numbers[members])


@allocating
def _groupings(
    codes: np.ndarray, documents: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the groups' means when ``codes`` are cut into 1, 2 and 3, and if those are classes.

    Both go by the number of groups, so their first entries are blank. The means have the shape
    (MAX_CLASSES + 1, MAX_CLASSES, n_dimensions).
    """
    vectors = np.zeros(codes.shape, np.float32)
    for row in range(len(codes)):
        add_to(vectors[row], codes[row], np.float32(1))
        normalise(vectors[row])
    means = np.zeros((MAX_CLASSES + 1, MAX_CLASSES, codes.shape[1]), np.float32)
    are_classes = np.zeros(MAX_CLASSES + 1, np.bool_)
    groups = np.zeros(len(codes), np.int64)
    for n_groups in range(1, MAX_CLASSES + 1):
        if n_groups > 1:
            _cut_one(vectors, groups, means[n_groups - 1, : n_groups - 1])
            _regroup(vectors, groups, n_groups)
        _fill_means(vectors, groups, means[n_groups, :n_groups])
        cosines = _mean_cosines(vectors, documents, groups, means[n_groups, :n_groups])
        min_cohesion = MIN_COHESION if n_groups > 1 else MIN_COHESION_ALONE
        are_classes[n_groups] = _are_classes(cosines, min_cohesion * scale)
    return means, are_classes


@allocating
def _fill_means(vectors: np.ndarray, groups: np.ndarray, means: np.ndarray) -> None:
    """Add to each row of ``means``, which arrives as zeros, the mean of that group's vectors."""
    sizes = np.zeros(len(means))
    for group in groups:
        sizes[group] += 1
    for row, group in enumerate(groups):
        add_to(means[group], vectors[row], np.float32(1 / sizes[group]))


@allocating
def _cut_one(vectors: np.ndarray, groups: np.ndarray, means: np.ndarray) -> None:
    """Cut the group that varies most along that direction, and give one side a new number.

    ``groups`` has the group of each of ``vectors``, and ``means`` the mean of each group.
    """
    residuals = np.zeros(vectors.shape, np.float32)
    farthest, distance = 0, np.float32(0)
    for row, group in enumerate(groups):
        add_to(residuals[row], vectors[row], np.float32(1))
        add_to(residuals[row], means[group], np.float32(-1))
        if dot(residuals[row], residuals[row]) > distance:
            farthest, distance = row, dot(residuals[row], residuals[row])

    direction = residuals[farthest]
    for _ in range(N_POWER_ROUNDS):
        stretched = np.zeros(len(direction), np.float32)
        for row in range(len(residuals)):
            add_to(stretched, residuals[row], dot(residuals[row], direction))
        normalise(stretched)
        direction = stretched

    variation, widest = np.zeros(len(means)), 0
    for row, group in enumerate(groups):
        variation[group] += dot(residuals[row], direction) ** 2
        if variation[group] > variation[widest]:
            widest = group
    for row, group in enumerate(groups):
        if group == widest and dot(residuals[row], direction) > 0:
            groups[row] = len(means)


@allocating
def _regroup(vectors: np.ndarray, groups: np.ndarray, n_groups: int) -> None:
    """Improve the ``groups`` of ``vectors`` in place, by a few rounds of spherical k-means."""
    for _ in range(N_MEANS_ROUNDS):
        centres = np.zeros((n_groups, vectors.shape[1]), np.float32)
        _fill_means(vectors, groups, centres)
        for group in range(n_groups):
            normalise(centres[group])
        for row in range(len(vectors)):
            highest = np.float32(-np.inf)
            for group in range(n_groups):
                cosine = dot(vectors[row], centres[group])
                if cosine > highest:
                    groups[row], highest = group, cosine


@allocating
def _mean_cosines(
    vectors: np.ndarray, documents: np.ndarray, groups: np.ndarray, means: np.ndarray
) -> np.ndarray:
    """Return, for every two groups, the mean cosine of their members in different documents."""
    sizes = np.zeros(len(means))
    # The pairs within a document, which include each input with itself.
    n_alongside, alongside = np.zeros((len(means), len(means))), np.zeros((len(means), len(means)))
    for row, group in enumerate(groups):
        sizes[group] += 1
        for other in range(len(groups)):
            if documents[other] == documents[row]:
                n_alongside[group, groups[other]] += 1
                alongside[group, groups[other]] += dot(vectors[row], vectors[other])

    cosines = np.zeros((len(means), len(means)))
    for first in range(len(means)):
        for second in range(len(means)):
            n_pairs = sizes[first] * sizes[second]
            if n_pairs > n_alongside[first, second]:
                total = n_pairs * dot(means[first], means[second]) - alongside[first, second]
                cosines[first, second] = total / (n_pairs - n_alongside[first, second])
    return cosines


@allocating
def _are_classes(cosines: np.ndarray, min_cohesion: float) -> bool:
    """Return whether groups with these mean ``cosines`` are each cohesive, and all unrelated."""
    for first in range(len(cosines)):
        if cosines[first, first] < min_cohesion:
            return False
        for second in range(first):
            within = np.sqrt(cosines[first, first] * cosines[second, second])
            if cosines[first, second] > MAX_RELATED * within:
                return False
    return True
