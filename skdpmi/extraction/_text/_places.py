"""Tell where observations lie in their texts."""

from collections.abc import Sequence

import numpy as np

from ...concepts import PASSAGE_LENGTH, Passages, Surroundings, repeats
from .._core import Excerpts, Located, Places, Tap, distinct_pieces, documents_of, keys_of
from ._spans import NO_ROLE

# The position of a token in a long text whose earlier tokens were not counted.
UNCOUNTED = -1


class TextPlaces(Places):
    """Where the observations of one plan lie: in which passage, and at which token."""

    def repeats(self) -> np.ndarray:
        """Return a mask of the observations in a copy, or in a shared start such as a prompt."""
        if self.plan.pooled:
            return super().repeats()
        return self._repeated_tokens(anywhere=False)

    def _repeated_tokens(self, *, anywhere: bool) -> np.ndarray:
        """Return a mask of the observations that passages share at their start, or ``anywhere``.

        The mask is (n_observations,), and is false for the one occurrence that counts as the
        original.
        """
        pieces = self.plan.pieces
        masks = repeats([piece.data.tokens for piece in pieces], anywhere=anywhere)
        return np.concatenate([mask[piece.positions] for mask, piece in zip(masks, pieces)])

    def passages(self, tap: Tap) -> Passages:
        """Return the runs into which the observations fall: long pieces are cut into short ones.

        The result holds each run's first observation in ``starts``, its number in ``documents``,
        which copies share, and a digest in ``keys``. Its ``repeats`` are the indices of the
        observations that repeat others. The runs are the same for every ``tap``.
        """
        if self.plan.pooled:
            return super().passages(tap)
        sizes, owners, contents = [], [], []
        for piece in self.plan.pieces:
            identity = self.reader.runner.identity(piece)
            stretches, counts = np.unique(piece.positions // PASSAGE_LENGTH, return_counts=True)
            for stretch, count in zip(stretches.tolist(), counts.tolist()):
                sizes.append(count)
                owners.append(piece)
                contents.append(b"%d:" % stretch + identity)
        repeated = np.flatnonzero(self._repeated_tokens(anywhere=True))
        return Passages.of_sizes(np.array(sizes), documents_of(owners), keys_of(contents), repeated)

    def origins(self, located: Sequence[Located]) -> dict[str, Sequence[object]]:
        """Return each observation's ``position`` in its text, its ``token``, and any ``role``.

        A position counts tokens, and is -1 in a long text whose earlier tokens were not counted.
        """
        columns: dict[str, Sequence[object]] = {
            "position": [_position_in_text(place) for place in located],
            "token": [_token(place) for place in located],
        }
        if any(place.piece.data.roles is not None for place in located):
            columns["role"] = [_role(place) for place in located]
        return columns

    def excerpts(self, located: Sequence[Located]) -> Excerpts:
        """Return the passages of some observations in UTF-8, and each token's characters there.

        The result holds the distinct passages, each observation's index into those, and marks of
        shape (n_observations, 4): the token's start and end in its passage, and two zeros.
        """
        pieces, owners = distinct_pieces(located)
        marks = np.zeros((len(located), 4))
        marks[:, :2] = self._spans(located)
        return Excerpts([piece.data.text.encode() for piece in pieces], owners, marks)

    def surroundings(self, located: Sequence[Located]) -> Surroundings:
        """Return the passages of some observations, with their tokens, roles and kept columns.

        The result holds the distinct passages as ``texts``, each observation's index into them as
        ``owners``, its token's start and end there as ``spans``, and its values by column as
        ``labels``.
        """
        pieces, owners = distinct_pieces(located)
        labels = self._labels(located)
        has_chats = any(piece.data.roles is not None for piece in self.plan.pieces)
        if has_chats and not self.plan.pooled:
            labels["role"] = np.array([_role(place) for place in located])
        texts = [piece.data.text for piece in pieces]
        return Surroundings(
            texts=texts,
            owners=owners,
            spans=self._spans(located),
            positions=np.array([place.position for place in located], int),
            labels=labels,
        )

    def _spans(self, located: Sequence[Located]) -> np.ndarray:
        """Return (n_observations, 2): each token's start and end in its passage; 0 if pooled.

        They count characters, and the end is exclusive.
        """
        if self.plan.pooled:
            return np.zeros((len(located), 2), int)
        spans = [place.piece.data.spans[place.position] for place in located]
        return np.array(spans, int).reshape(-1, 2)


def _position_in_text(place: Located) -> int:
    """Return a token's index in its whole text, or -1 if the earlier tokens were not counted."""
    offset = place.piece.data.offset
    return UNCOUNTED if offset is None else offset + place.position


def _token(place: Located) -> str:
    """Return the characters that a token stands for."""
    passage = place.piece.data
    start, end = passage.spans[place.position]
    return passage.text[start:end]


def _role(place: Located) -> str:
    """Return the role of a token's message, or ``NO_ROLE`` outside of a chat."""
    roles = place.piece.data.roles
    return NO_ROLE if roles is None else roles[place.position]
