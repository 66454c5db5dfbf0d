"""
Your own torch module
=====================

Train a small classifier of digits, and check the context score against the digits' labels.
"""

import matplotlib.pyplot as plt
import torch
from sklearn.datasets import load_digits

from skdpmi import ActivationExtractor, ContextScorer

pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
pixels = pixels.float() / 16
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 48), torch.nn.ReLU(), torch.nn.Linear(48, 10))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(200):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(pixels), digits).backward()
    optimizer.step()

# %%
# The scorer learns what the inputs are like from the layer itself. It never sees a label.
neurons = ActivationExtractor(model, site="1").transform(pixels)
scorer = ContextScorer(n_components=10).fit(neurons)
scores = scorer.describe(neurons)

members = scorer.groups(neurons)
members["digit"] = digits[members["input"].tolist()]
scores["commonest"] = members.groupby("neuron")["digit"].agg(
    lambda of_neuron: of_neuron.value_counts(normalize=True).max()
)
scores.plot.scatter(
    "commonest", "context", xlabel="share of the commonest digit among the strongest inputs"
)
plt.show()
