"""
Profile the latents of a sparse autoencoder
===========================================

``encode`` takes any callable from activations to latents, such as a pretrained encoder. Here a
small one is trained on the spot, on the residual stream.
"""

from pydoc_data.topics import topics

from skdpmi import DPMIScorer, TextActivationExtractor, profile
from skdpmi.report import plot_models
from skdpmi.sae import TopKSAE

model, texts = "distilbert/distilgpt2", list(topics.values())
options = {"site": "residual", "layers": [0], "max_observations": 10_000, "max_length": 128}
A = TextActivationExtractor(model, rows="inputs", **options).transform(texts).to_numpy()
sae = TopKSAE(512, k=8, select="value", n_steps=800, learning_rate=0.003).fit(A)
print(f"R2 on the training tokens {sae.score(A):.2f}, dead latents {sae.dead_share(A):.0%}")

# %%
# Latents are mostly zero, so the mixture is fitted to their active values alone.
latents = profile(
    model, texts, encode=sae.transform, scorer=DPMIScorer(observations="active"), **options
)
neurons = profile(model, texts, **options)
living = latents.scores[~latents.scores["flags"].str.contains("dead")]
plot_models({"residual stream": neurons, "latents": living}, score="context")
