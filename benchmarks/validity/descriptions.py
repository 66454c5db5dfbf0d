"""Whether the rules that descriptions state hold on documents that were never seen."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

from benchmarks.common import Benchmark
from benchmarks.real_layers import PYTHIA
from skdpmi import ConceptScorer, NeuronSplitter, TextActivationExtractor
from skdpmi._utils import check_neurons
from skdpmi.concepts import ConceptFitter, background_of, claims_of, note_of
from skdpmi.scorers import recipe_of, splitting_of
from skdpmi.scorers._inputs._layer import EmbeddedLayer
from skdpmi.scorers._inputs._observations import arranged

# A neuron is strong on the inputs above this quantile.
STRONG = 0.97
# In full, and with --quick. The tokens are those of each side, and the neurons of each layer.
SIZES = {"n_tokens": (100_000, 4000), "n_neurons": (200, 8)}

# The clauses are read here as a person would read them, with none of the package's code.
MARKER = r"<[^<>\s]+>|\[/?[A-Z_]{3,}\]"
UNIT = re.compile(rf"\n|{MARKER}|\w+|\S")
REACH = 60  # characters on either side of a token


def add_arguments(parser):
    """Add the choice of the model and its layers to ``parser``."""
    parser.add_argument("--model", default=PYTHIA)
    parser.add_argument("--layers", type=int, nargs="+", default=[1, 4])


def forms_of(token, left, right):
    """Return the names of all forms of a ``token`` that stands between these texts."""
    if not token or re.fullmatch(MARKER, token):
        return {"markers"}
    if token.isspace():
        return {"white space"}
    if not re.search(r"[^\W\d_]", token):
        return {"numbers" if re.search(r"\d", token) else "punctuation"}

    earlier = "".join(takewhile(str.isalpha, reversed(left)))[::-1]
    later = "".join(takewhile(str.isalpha, right))
    word = earlier + token + later
    kind = "words"
    if word[0].isupper():
        kind = "capitalised words"
    if word.isupper() and len(word) > 1:
        kind = "all-capital words"
    if word == token:
        return {kind, f"{kind} or their pieces"}
    piece = "later" if earlier else "first"
    return {f"{piece} pieces of {kind}", f"pieces of {kind}", f"{kind} or their pieces"}


def facts_of(text, start, stop):
    """Return the set of each (trait, value) that is true of the token ``text[start:stop]``."""
    token = text[start:stop].strip(" ") or text[start:stop]
    start = text.index(token, start)
    left, right = text[:start][-REACH:], text[start + len(token) :][:REACH]
    before = ["", *UNIT.findall(left)][-1]
    after = [*UNIT.findall(right), ""][0]

    facts = {("token", token), ("before", before), ("after", after)}
    facts |= {("form", form) for form in forms_of(token, left, right)}
    if token not in text[:start]:
        facts.add(("occurrence", "first"))
    if before.isdigit():
        facts.add(("form_before", "a number"))
    if before[:1].isupper():
        facts.add(("form_before", "a capitalised word"))
    if not right[:1].isalpha():
        facts |= {("ending", (left + token)[-length:]) for length in (1, 2, 3)}
    return facts


class Checker:
    """Tells on which tokens of one frame a rule holds."""

    def __init__(self, X):
        """List the tokens of ``X`` of which each fact is true."""
        self.inputs = note_of(X).inputs.surroundings
        texts = self.inputs.texts
        self.words = [set(re.findall(r"[^\W\d_]+", text.lower())) for text in texts]
        self.rows_of_fact = {}
        for row, (owner, span) in enumerate(zip(self.inputs.owners, self.inputs.spans)):
            for fact in facts_of(texts[owner], *span):
                self.rows_of_fact.setdefault(fact, []).append(row)

    def holds(self, rule):
        """Return a mask of the tokens that meet all clauses of ``rule``."""
        return np.all([self._meets(clause) for clause in rule], axis=0)

    def _meets(self, clause):
        """Return a mask of the tokens that meet one ``clause``."""
        if clause.trait == "column":
            return np.isin(self.inputs.labels[clause.column].astype(str), clause.values)
        if clause.trait == "opening":
            return self.inputs.positions < int(clause.values[0])
        if clause.trait == "passage_word":
            has_word = [not words.isdisjoint(clause.values) for words in self.words]
            return np.array(has_word)[self.inputs.owners]
        meets = np.zeros(len(self.inputs.owners), bool)
        for value in clause.values:
            meets[self.rows_of_fact.get((clause.trait, value), [])] = True
        return meets


def activations(run, layer, texts):
    """Return a frame of a ``layer``'s MLP input and its neurons, with a row for each token."""
    extractor = TextActivationExtractor(
        run.args.model,
        site=["mlp_in", "mlp_post"],
        layers=[layer],
        rows="inputs",
        max_observations=run.sizes.n_tokens,
    )
    return extractor.transform(texts)


def fitted_split(run, X):
    """Return the split of a random draw of the neurons of ``X``."""
    sites = X.columns.str.rpartition(":").get_level_values(0)
    context, neurons = np.flatnonzero(sites == sites[0]), np.flatnonzero(sites != sites[0])
    drawn = np.sort(np.random.default_rng(0).choice(neurons, run.sizes.n_neurons, replace=False))
    scorer = ConceptScorer(ends="positive")
    splitter = NeuronSplitter(scorer=scorer, context=context, neurons=drawn, n_jobs=run.jobs)
    (split,) = splitting_of(splitter.fit(X)).splits
    return split


def claims_for(run, split, X):
    """Return the claims about the concepts of a ``split`` that was fitted on ``X``.

    A splitter keeps no members, so its steps are taken again.
    """
    values = X.to_numpy()
    units = values[:, split.context].T
    observations = arranged(None, X, units)
    fitter = ConceptFitter.of(observations.passages, recipe_of(ConceptScorer()))
    found = EmbeddedLayer.fit(fitter, units, observations.order).judge(
        check_neurons(values[:, split.neurons].T),
        np.zeros(len(split.neurons), bool),
        rows=slice(0, len(split.neurons)),
        order=observations.order,
        n_jobs=run.jobs,
        has_range=True,
    )
    blocks = found.listed.values()
    cells = np.concatenate([block.table.cells for block in blocks])
    np.testing.assert_array_equal(cells, split.concepts.cells)

    members = np.concatenate([block.members for block in blocks])
    inputs = observations.inputs.surroundings.take(observations.known_as)
    return claims_of(members, split.concepts.neuron, inputs, background_of(fitter.selection))


def tested_concepts(run, layer):
    """Return a row for each concept of a ``layer``, with the shares for which its rule holds.

    ``holds`` is of its strong inputs in the odd documents, ``control`` is the same for another
    concept's rule, and ``elsewhere`` is of all their inputs.
    """
    texts = run.texts()
    X = activations(run, layer, texts[::2])
    split = fitted_split(run, X)
    claims = claims_for(run, split, X)

    X = activations(run, layer, texts[1::2])
    checker = Checker(X)
    values = X.to_numpy()[:, split.neurons]
    assigned = split.assign(X.to_numpy()[:, split.context], values)
    assigned[values <= np.quantile(values, STRONG, axis=0)] = -1

    stating = np.flatnonzero([bool(rule) for rule in claims.rules])
    shuffled = np.random.default_rng(0).permutation(stating)
    control_of = dict(zip(shuffled, np.roll(shuffled, 1)))
    rows = []
    for concept, (neuron, number) in enumerate(
        zip(split.concepts.neuron, split.concepts.numbers())
    ):
        rule = claims.rules[concept]
        is_strong = assigned[:, neuron] == number
        row = {"layer": layer, "peak": split.concepts.peak[concept], "has_rule": bool(rule)}
        row["is_empty"] = not claims.descriptions[concept]
        if rule and is_strong.any():
            holds = checker.holds(rule)
            row["trait"] = rule[0].trait
            row["holds"] = holds[is_strong].mean()
            row["control"] = checker.holds(claims.rules[control_of[concept]])[is_strong].mean()
            row["elsewhere"] = holds.mean()
        rows.append(row)
    columns = ["layer", "peak", "has_rule", "is_empty", "trait", "holds", "control", "elsewhere"]
    return pd.DataFrame(rows, columns=columns)


def summary(concepts):
    """Return the figures of some ``concepts``. A rule without unseen inputs is not tested."""
    tested = concepts.dropna(subset="holds")
    return {
        "n_concepts": len(concepts),
        "with_rule": concepts["has_rule"].mean(),
        "empty": concepts["is_empty"].mean(),
        "n_tested": len(tested),
        "holds_for_most": (tested["holds"] > 0.5).mean(),
        "control_holds_for_most": (tested["control"] > 0.5).mean(),
        "median_share": tested["holds"].median(),
        "median_share_elsewhere": tested["elsewhere"].median(),
    }


def main():
    """Fit on the even documents, test on the odd ones, and save the figures."""
    run = Benchmark(
        "descriptions", __doc__, corpora=["text"], sizes=SIZES, add_arguments=add_arguments
    )
    model, layers = run.args.model, run.size(run.args.layers, run.args.layers[:1])
    by_layer = [run.step(f"{model} {layer}", tested_concepts, run, layer) for layer in layers]
    concepts = pd.concat(by_layer)
    groups = {}
    for column in ("layer", "peak", "trait"):
        groups[f"by_{column}"] = [
            {column: value} | summary(group) for value, group in concepts.groupby(column)
        ]
    run.save(vars(run.sizes) | {"model": model, "layers": layers}, all=summary(concepts), **groups)


if __name__ == "__main__":
    main()
