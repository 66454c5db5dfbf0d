"""
Select neurons for a probe
==========================

Keep 50 neurons by a score, inside a classifier's pipeline. Selection uses no label, so it does not
aim at accuracy: it shows what a probe loses by reading only the neurons of one kind.
"""

import tempfile
from pydoc_data.topics import topics

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdpmi import ContextScorer, NeuronSelector, TextActivationExtractor

lines = list(dict.fromkeys(line.strip() for text in topics.values() for line in text.splitlines()))
code = [line.removeprefix(">>> ") for line in lines if line.startswith(">>> ") and len(line) > 15]
prose = [line[:30] for line in lines if line.replace(" ", "").isalpha() and len(line) > 50]
n = min(len(code), len(prose), 150)
texts, is_code = code[:n] + prose[:n], [True] * n + [False] * n

with tempfile.TemporaryDirectory() as cache:
    extractor = TextActivationExtractor(
        "distilbert/distilgpt2",
        site="mlp_post",
        layers=[1],
        rows="inputs",
        pooling="mean",
        neurons_per_layer=500,
        cache_dir=cache,
    )
    for keep in ("lowest", "highest"):
        selector = NeuronSelector(ContextScorer(), k=50, keep=keep)
        probe = make_pipeline(extractor, selector, StandardScaler(), LogisticRegression())
        print(
            f"{keep} context scores: accuracy "
            f"{cross_val_score(probe, texts, is_code, cv=3).mean():.2f}"
        )
