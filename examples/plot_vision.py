"""
Profile a vision model
======================

Each position of a feature map is an observation. Crops of two photographs stand in for a folder
of images, which ``profile`` takes as well.
"""

import io

import matplotlib.pyplot as plt
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d

from skdpmi import profile

images = [
    Image.fromarray(crop)
    for photo in load_sample_images().images
    for crop in extract_patches_2d(photo, (160, 160), max_patches=40, random_state=0)
]
result = profile("microsoft/resnet-50", images, layers=[5], max_observations=5000)
print(result.summary()[["one", "several", "diffuse", "rare"]].round(2).to_string())

# %%
# The strongest inputs of the neurons with the lowest and the highest polysemanticity.
judged = result.scores["polysemanticity"].dropna()  # a rare neuron has no score
figure, rows = plt.subplots(2, 6, figsize=(10, 4), layout="constrained")
for axes, neuron in zip(rows, [judged.idxmin(), judged.idxmax()]):
    axes[0].set_ylabel(f"polysemanticity {judged[neuron]:.2f}")
    for ax, example in zip(axes, result.examples(neuron).itertuples()):
        ax.imshow(Image.open(io.BytesIO(example.thumbnail)), extent=(0, 1, 1, 0))
        ax.plot(example.left + example.width / 2, example.top + example.height / 2, "y+", ms=15)
        ax.set(xticks=[], yticks=[])
