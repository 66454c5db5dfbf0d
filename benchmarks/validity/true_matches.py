"""How well the concepts that ``find`` puts first truly match, on documents that are new to them.

A concept's true match is the F1 between the tokens in it on which its neuron is strong, and the
tokens that a query asks for.
"""

import re

import numpy as np
import pandas as pd
from scipy import sparse
from transformers import AutoTokenizer

from benchmarks.validity.range_tests import is_strong
from skdpmi import TextActivationExtractor
from skdpmi.results import evidence_of, splitting_in

# The tokens that are read of each document, and the documents that are run at once.
N_TOKENS, N_DOCUMENTS = 110, 32
# The quantiles of this many neurons are taken at once.
N_NEURONS = 512
N_LEADING = 5
# A word is asked for if it is in this many documents.
MIN_DOCUMENTS = 5
# By the name of a kind of word: how many are drawn, and the range of their numbers of tokens.
WORDS = {"common words": (80, 40, np.inf), "rarer words": (200, 8, 39)}


def tokens_of(tokenizer, text):
    """Return the beginning of a text, and the word in lower case that each token there lies in."""
    spans = tokenizer(text, return_offsets_mapping=True)["offset_mapping"][:N_TOKENS]
    text = text[: spans[-1][1]]
    words = list(re.finditer(r"[^\W_]+", text))
    by_token = []
    for start, stop in tokenizer(text, return_offsets_mapping=True)["offset_mapping"]:
        overlapping = [word[0] for word in words if start < word.end() and stop > word.start()]
        by_token.append(overlapping[0].lower() if overlapping else "")
    return text, by_token


def read(result, unseen):
    """Return a table of the unseen tokens, and each neuron's concept and activation on each.

    The table has a token's ``document``, ``source`` and ``word``. Both arrays are
    (n_tokens, n_neurons).
    """
    evidence = evidence_of(result)
    tokenizer = AutoTokenizer.from_pretrained(evidence.run.model)
    texts, words = zip(*(tokens_of(tokenizer, text) for text in unseen["text"]))
    extractor = TextActivationExtractor(
        evidence.run.model,
        site=["mlp_in", evidence.run.site],
        layers=result.scores["layer"].unique().tolist(),
        rows="inputs",
        sampling="uniform",
        max_observations=None,
        max_length=128,
    )
    splitting = splitting_in(evidence, None)
    tokens, assigned, values = [], [], []
    for first in range(0, len(texts), N_DOCUMENTS):
        X = extractor.transform(list(texts[first : first + N_DOCUMENTS]))
        for label in X.index:
            number, position = map(int, label.split(":"))
            document = first + number
            tokens.append((document, unseen["source"][document], words[document][position]))
        units = X[splitting.columns].to_numpy()
        by_site = [
            split.assign(units[:, split.context], units[:, split.neurons])
            for split in splitting.splits
        ]
        assigned.append(np.hstack(by_site))
        values.append(units[:, splitting.neuron_columns()].astype(np.float16))
    table = pd.DataFrame(tokens, columns=["document", "source", "word"])
    return table, np.vstack(assigned), np.vstack(values)


def strong_members(result, assigned, values):
    """Return 1 where a token is in a concept, and strong for its neuron: (n_tokens, n_concepts)."""
    starts = evidence_of(result).concepts.starts
    tokens, concepts = [], []
    for first in range(0, values.shape[1], N_NEURONS):
        block = values[:, first : first + N_NEURONS].astype(np.float32)
        numbers = assigned[:, first : first + N_NEURONS]
        at, neurons = np.nonzero((numbers >= 0) & (is_strong(block) | is_strong(-block)))
        tokens.append(at)
        concepts.append(starts[first + neurons] + numbers[at, neurons])
    coordinates = (np.concatenate(tokens), np.concatenate(concepts))
    shape = (len(values), starts[-1])
    return sparse.csr_array((np.ones(len(coordinates[0])), coordinates), shape=shape)


def queries_of(tokens):
    """Yield each query's kind, its arguments to ``find``, and the mask of the tokens that match."""
    for source in tokens["source"].unique():
        yield "sources", {"where": {"source": source}}, tokens["source"] == source
    counts = tokens[tokens["word"].str.isalpha()].groupby("word")["document"]
    counts = counts.size()[counts.nunique() >= MIN_DOCUMENTS]
    for kind, (n_words, least, most) in WORDS.items():
        words = counts[counts.between(least, most)].sample(frac=1, random_state=0)
        for word in words.index[:n_words]:
            yield kind, {"words": word}, tokens["word"] == word


def true_matches(result, unseen):
    """Return, by the kind of query, the mean of the leading concepts' ``match`` and ``true`` F1.

    ``best`` is the true F1 of the concepts that should have led, and ``unranked`` that of all the
    concepts that were found.
    """
    tokens, assigned, values = read(result, unseen)
    members = strong_members(result, assigned, values)
    sizes = members.sum(axis=0)
    parts = pd.Index(result.concepts()["part"])
    rows = []
    for kind, query, is_wanted in queries_of(tokens):
        n_held = members[np.flatnonzero(is_wanted)].sum(axis=0)
        f1_scores = 2 * n_held / (sizes + is_wanted.sum())
        found = result.find(**query)
        found = found[~found["part"].str.endswith("/rest")]
        if len(found) < N_LEADING:
            continue
        true = f1_scores[parts.get_indexer(found["part"])]
        row = {
            "kind": kind,
            "match": found["match"].head(N_LEADING).mean(),
            "true": true[:N_LEADING].mean(),
            "unranked": true.mean(),
            "best": np.sort(f1_scores)[-N_LEADING:].mean(),
        }
        rows.append(row)
    by_kind = pd.DataFrame(rows).groupby("kind", sort=False)
    return by_kind.mean().assign(n_queries=by_kind.size())
