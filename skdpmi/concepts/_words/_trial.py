"""The test of a claim: it is proposed on one half of the documents, and tried on the other."""

from typing import NamedTuple, Self

import numpy as np

# Positions along the second axis of members.
PROPOSING, TESTING = 0, 1
# A clause is proposed if it holds for this share of the proposing half.
MIN_PROPOSED = 0.6
# On the other half, a rule's share must exceed one half by this many standard errors. That takes
# 14 inputs of 20, and at least three passages.
MARGIN = 1.5
# No further value is named once a clause holds for this share of the proposing half.
ENOUGH = 0.9


class Trial(NamedTuple):
    """The members of some concepts, and on how many of them a claim must hold."""

    members: np.ndarray  # (n_concepts, 2, n_members), the proposing half first; -1 is none
    sizes: np.ndarray  # (n_concepts, 2)
    needed: np.ndarray  # (n_concepts, 2); more than its size where a half is too small

    @classmethod
    def of(cls, members: np.ndarray, owners: np.ndarray) -> Self:
        """Return the trial of ``members``. ``owners`` has each observation's passage or image.

        ``members``, (n_concepts, 2, n_members), are indices into ``owners``, from two halves of the
        documents; -1 is none. In the result's ``members``, the half with fewer passages comes
        first, to propose a claim. ``sizes`` and ``needed``, each (n_concepts, 2), count each half's
        members, and those for which a claim must hold.
        """
        passages = np.sort(np.where(members < 0, -1, owners[members]), axis=2)
        n_passages = np.count_nonzero(np.diff(passages, axis=2, prepend=-1), axis=2)
        # A test needs more evidence than a proposal, so it gets the half with more passages.
        is_swapped = n_passages[:, PROPOSING] > n_passages[:, TESTING]
        members = np.where(is_swapped[:, None, None], members[:, ::-1], members)
        sizes = np.count_nonzero(members >= 0, axis=2)

        # Inputs of one passage are much alike, so only passages count as evidence.
        standard_errors = 0.5 / np.sqrt(n_passages.max(axis=1).clip(min=1))
        shares = np.empty(sizes.shape)
        shares[:, PROPOSING] = MIN_PROPOSED
        shares[:, TESTING] = 0.5 + MARGIN * standard_errors
        # The rounding keeps a whole number from being raised by an error in its last bit.
        needed = np.ceil((shares * sizes).round(6)).astype(int).clip(min=1)
        return cls(members, sizes, needed)

    def is_possible(self) -> np.ndarray:
        """Return a mask of the concepts that have enough members for any claim to pass."""
        return np.all(self.sizes >= self.needed, axis=1)

    def take(self, concepts: np.ndarray) -> "Trial":
        """Return the trial of the concepts at the indices ``concepts``, in that order."""
        return Trial(self.members[concepts], self.sizes[concepts], self.needed[concepts])
