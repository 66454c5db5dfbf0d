"""What can be said of an input in words: its token, its neighbours, its form and its passage."""

import re
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

# A neighbour is a line break, a word or one other character. The first runs on reversed text.
_BEFORE = re.compile(r"\s*?(\n|\w+|\S)")
_AFTER = re.compile(r"[^\S\n]*(\n|\w+|\S)")
# A word of a passage has two letters or more.
_WORD = re.compile(r"[^\W\d_]{2,}")
# The characters that are looked at on either side of a token, which hold any ordinary word.
_REACH = 30


class TokenTraits(NamedTuple):
    """What describes one token. An empty string says nothing."""

    token: str
    before: str
    after: str
    form: str  # such as "first pieces of capitalised words"
    broad_form: str  # such as "capitalised words or their pieces"


def token_traits(text: str, start: int, stop: int) -> TokenTraits:
    """Return the traits of the token ``text[start:stop]``."""
    token = text[start:stop].strip(" ")
    start = text.find(token, start)
    left = text[max(0, start - _REACH) : start][::-1]
    right = text[start + len(token) :][:_REACH]
    before = _BEFORE.match(left.lstrip(" "))
    after = _AFTER.match(right)
    form, broad_form = _forms(token, left, right)
    if not token and stop > start:  # it is made of spaces
        token = " "
    return TokenTraits(
        token=token,
        before=before[1][::-1] if before else "",
        after=after[1] if after else "",
        form=form,
        broad_form=broad_form,
    )


def _forms(token: str, left: str, right: str) -> tuple[str, str]:
    """Return a token's form and its broad form. ``left`` is the text before it, reversed."""
    if not token.strip():
        return "white space", ""
    if not any(map(str.isalpha, token)):
        has_digit = any(map(str.isdigit, token))
        return "numbers" if has_digit else "punctuation", ""

    earlier = "".join(takewhile(str.isalpha, left))[::-1]
    later = "".join(takewhile(str.isalpha, right))
    words = _kind_of_word(earlier + token + later)
    form = words
    if earlier:
        form = f"later pieces of {words}"
    elif later:
        form = f"first pieces of {words}"

    if words != "words":
        return form, f"{words} or their pieces"
    if earlier or later:
        return form, "pieces of words"
    return form, ""


def _kind_of_word(word: str) -> str:
    """Return what words with this one's letter case are called."""
    if word.isupper() and len(word) > 1:
        return "all-capital words"
    if word[0].isupper():
        return "capitalised words"
    return "words"


def passage_words(texts: list[str]) -> tuple[sparse.csr_array, np.ndarray]:
    """Return which text has which word, as 1 in a matrix of (n_texts, n_words), and the words."""
    words_by_text = [sorted(set(_WORD.findall(text.lower()))) for text in texts]
    all_words = np.array(list(chain.from_iterable(words_by_text)), object)
    columns, vocabulary = pd.factorize(all_words, sort=True)
    starts = np.cumsum([0, *map(len, words_by_text)])
    ones = np.ones(len(columns), np.float32)
    has_word = sparse.csr_array((ones, columns, starts), (len(texts), len(vocabulary)))
    return has_word, vocabulary
