"""Draw passages at random from a corpus that is read once, and mostly never tokenised.

Every passage has a random key, and those with the smallest keys are the sample. A text's keys are
drawn before it is tokenised, so most texts can be passed over, and the others can wait.
"""

import hashlib
import heapq
import math
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np

from ..._utils import to_numpy
from ...corpus import Chat, TokenIds, batch_error, is_id_batch, is_id_row, unpacked
from .._core import Piece, check_size
from ._passages import Splitter
from ._runner import TextRunner

MAX_CHARACTERS = 20_000_000  # of one text, which is tokenised whole
LONG_TEXT = 20_000  # characters, beyond which a diverse sample tokenises only what it draws
COPIES_LAST = 10**9  # added to a key, it puts a passage after those of every original text
# The most that waits to be tokenised: few of them will be, if they are taken best first.
WAITING_CHARACTERS, WAITING_TEXTS = 2**25, 2**15


class _Waiting(NamedTuple):
    """A text that may have a passage for the sample."""

    best: float  # none of its keys is smaller
    input: int
    document: str | Chat | TokenIds
    columns: dict[str, object] | None
    draws: list[float]
    content: bytes  # a digest, which copies share
    is_late: bool  # as a copy in a diverse sample


class _Drawn(NamedTuple):
    """A passage or, with pooling, a text. A heap of these has the first to drop on top."""

    priority: float
    input: int
    number: int  # within its text
    size: int  # in observations
    pieces: list[Piece]


def sample_texts(
    runner: TextRunner, inputs: Iterable[object], *, limit: int | None, aligned: bool
) -> list[Piece]:
    """Return passages, in the order of the inputs, with at most ``limit`` observations in all."""
    splitter = Splitter(runner)
    pieces = TextSample(splitter, limit).draw(inputs, aligned=aligned)
    splitter.check_known(pieces)
    return pieces


class TextSample:
    """At most ``limit`` observations: tokens in whole passages or, with pooling, texts."""

    def __init__(self, splitter: Splitter, limit: int | None) -> None:
        self.splitter, self.limit = splitter, limit
        self.is_pooled = splitter.options.pooling is not None
        self.is_diverse = splitter.options.sampling == "diverse"
        self.kept: list[_Drawn] = []
        self.total = 0
        self.threshold = math.inf  # no larger key can enter the sample

    def draw(self, inputs: Iterable[object], *, aligned: bool) -> list[Piece]:
        """The pieces, in the order of the inputs. ``aligned`` skips no empty text."""
        waiting, n_characters = [], 0
        for text, length in self._candidates(inputs, aligned):
            waiting.append(text)
            n_characters += length
            if n_characters > WAITING_CHARACTERS or len(waiting) >= WAITING_TEXTS:
                self._admit(waiting)
                waiting, n_characters = [], 0
        self._admit(waiting)
        if not self.kept:
            raise ValueError(
                "The corpus is empty, or no text has more than its first token, which is left out."
            )
        if self.limit and self.total > self.limit:
            last = self.kept[0].pieces[0]
            self.kept[0].pieces[0] = last._replace(
                positions=last.positions[: self.limit - self.total]
            )
        in_order = sorted(self.kept, key=lambda drawn: (drawn.input, drawn.number))
        return [piece for drawn in in_order for piece in drawn.pieces]

    def _candidates(
        self, inputs: Iterable[object], aligned: bool
    ) -> Iterator[tuple[_Waiting, int]]:
        """Those that the sample so far does not rule out. This loop sees the whole corpus."""
        uniform, room = _uniform(self.splitter.options.random_state), self.splitter.room
        seen: set[bytes] = set()
        for index, item in enumerate(inputs):
            document, columns = (item, None) if type(item) is str else _checked(item, index)
            text = document if type(document) is str else self.splitter.text_of(index, document)
            if len(text) > MAX_CHARACTERS:
                raise ValueError(f"Input {index} has over {MAX_CHARACTERS:,} characters. Split it.")
            if not aligned and (not text or text.isspace()):
                continue
            # A token has at least a byte, so there are enough keys for every passage.
            n_bytes = len(text) if text.isascii() else len(_bytes(text))
            draws = list(islice(uniform, 1 if self.is_pooled else n_bytes // room + 1))
            if min(draws) > self.threshold:
                continue
            content = hashlib.sha256(_bytes(" ".join(text.split()))).digest()
            is_late = self.is_diverse and content in seen
            seen.add(content)
            best = min(draws) + COPIES_LAST * is_late
            yield _Waiting(best, index, document, columns, draws, content, is_late), len(text)

    def _admit(self, waiting: list[_Waiting]) -> None:
        for text in sorted(waiting, key=lambda text: text.best):
            if text.best > self.threshold:
                break
            is_long = isinstance(text.document, str) and len(text.document) > LONG_TEXT
            if is_long and self.is_diverse and self.limit and not self.is_pooled:
                self._add_long(text)
            else:
                self._add_whole(text)

    def _add_whole(self, text: _Waiting) -> None:
        pieces = self.splitter.pieces(text.input, text.document)
        units = [pieces] if self.is_pooled else [[piece] for piece in pieces]
        keys = np.resize(text.draws, len(units))
        if self.is_diverse:  # every text gives a passage before any gives a second
            keys = keys + keys.argsort().argsort() + COPIES_LAST * text.is_late
        self._add(text, zip(keys.tolist(), count(), units))

    def _add_long(self, text: _Waiting) -> None:
        keys = count(text.draws[0] + COPIES_LAST * text.is_late)
        for pieces in self.splitter.stretches(text.input, str(text.document), text.draws[0]):
            drawn = [(next(keys), piece.number, [piece]) for piece in pieces]
            self._add(text, drawn)
            if drawn and drawn[-1][0] > self.threshold:
                return

    def _add(self, text: _Waiting, units: Iterable[tuple[float, int, list[Piece]]]) -> None:
        for key, number, unit in units:
            pieces = [piece._replace(content=text.content, columns=text.columns) for piece in unit]
            size = 1 if self.is_pooled else len(unit[0].positions)
            heapq.heappush(self.kept, _Drawn(-key, text.input, number, size, pieces))
            self.total += size
        while self.limit and self.kept and self.total - self.kept[0].size >= self.limit:
            self.total -= heapq.heappop(self.kept).size
        if self.limit and self.total >= self.limit:
            self.threshold = -self.kept[0].priority
        check_size(min(self.total, self.limit or self.total))


def _uniform(seed: int) -> Iterator[float]:
    """Random numbers, drawn in blocks: a call for each text would cost more than its parsing."""
    rng = np.random.default_rng(seed)
    return chain.from_iterable(rng.random(4096).tolist() for _ in count())


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _checked(item: object, index: int) -> tuple[str | Chat | TokenIds, dict[str, object] | None]:
    document, columns = unpacked(item)
    if is_id_batch(document):
        raise batch_error(f"Input {index}")
    if is_id_row(document):
        document = TokenIds(to_numpy(document).astype(np.int64), is_masked=False)
    if not isinstance(document, str | Chat | TokenIds):
        raise ValueError(
            f"Input {index} is a {type(document).__name__}; expected a string, a list of messages, "
            "or a row of token ids."
        )
    return document, columns
