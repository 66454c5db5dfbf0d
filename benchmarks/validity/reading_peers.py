"""The scores that the verdict is compared with on the readings. Higher is more polysemantic."""

import numpy as np
import pandas as pd
import torch
from torchvision import transforms

from benchmarks.validity.label_peers import semanticlens_scores
from benchmarks.validity.sheets import crop_of
from skdpmi import ImageActivationExtractor

FOUNDATION = "facebook/dinov2-small"  # the second model, which SemanticLens needs
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


def scores(run, layer, corpus):
    """Return a column for each peer. For text, they see our peak inputs in our embedding."""
    trial = layer.trials[0]
    observations = trial.peaks.observations
    # A unit with few peak inputs repeats its strongest, since SemanticLens needs equally many.
    observations = np.where(observations < 0, observations[:, :1], observations)
    vectors = trial.judge.compare(observations).vectors[:, :, 0]
    found = {"mean_cosine": 1 - (vectors @ vectors.mT).mean(axis=(1, 2))}
    if layer.tokens is None:
        vectors = run.step(
            f"crops of {layer.model} {layer.layer}", crop_embeddings, layer.units, corpus
        )
    else:
        tokens = layer.tokens[observations]
        found["token_variety"] = (tokens[:, :, None] != tokens[:, None]).mean(axis=(1, 2))
    lens, examples = semanticlens_scores(), torch.from_numpy(vectors)
    found["semanticlens"] = lens.polysemanticity_score(examples).numpy()
    found["semanticlens_clarity"] = 1 - lens.clarity_score(examples).numpy()
    return pd.DataFrame(found)


def crop_embeddings(units, corpus):
    """A second model's view of the crops that the readers saw, at about the crops' own size."""
    crops = []
    for unit in units:
        crops += [crop_of(unit["model"], corpus, example) for example in unit["examples"]]
    steps = [transforms.Resize(112), transforms.ToTensor(), transforms.Normalize(MEAN, DEVIATION)]
    options = {"site": "layernorm", "pooling": "first", "rows": "inputs"}
    extractor = ImageActivationExtractor(
        FOUNDATION, preprocess=transforms.Compose(steps), **options
    )
    embeddings = extractor.transform(crops).to_numpy(copy=True)
    return embeddings.reshape(len(units), -1, embeddings.shape[1])
