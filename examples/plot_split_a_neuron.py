"""
From a verdict to switching a concept off
=========================================

Find a real neuron with several concepts, follow them through a new sentence, and remove one.
"""

import matplotlib.pyplot as plt
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from skdpmi import profile
from skdpmi.effects import read_prompt, scaled

name = "distilbert/distilgpt2"
model, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
# Without inputs, the model writes its own corpus. This one is small, to be quick.
result = profile(model, site="mlp_post", layers=[0], max_observations=8000, measurements="concepts")
# Take the surest neuron whose concepts are words.
surest = result.scores.query("verdict == 'several'").nlargest(30, "confidence").index
for neuron in surest:
    concepts = result.concepts(neuron).query("peak")
    if all(tokens[0].isalpha() for tokens in concepts["tokens"]):
        break
print(neuron, result.scores.loc[neuron, ["verdict", "n_concepts", "confidence"]].to_dict())

# %%
# The concepts of its peak, each with its commonest tokens.
print(concepts.round(2).to_string())

# %%
# A sentence that the profile has not seen, with a token of each of the first two.
first, second = (tokens[0] for tokens in concepts["tokens"][:2])
text = f"Yesterday we spoke of {first}, and today of {second}"
table = read_prompt(model, text, neuron, concepts=result).table
print(table[["token", "activation", "concept"]].round(2).to_string())

# %%
# Without one concept, the predictions move at its token, and the other concept's token is spared.
tokens = tokenizer(text, return_tensors="pt")
with torch.no_grad():
    before = model(**tokens).logits[0].log_softmax(1)
    for concept, offset in [(0, -0.2), (1, 0.2)]:
        with scaled(model, f"{neuron}/{concept}", 0, concepts=result):
            after = model(**tokens).logits[0].log_softmax(1)
        divergence = (before.exp() * (before - after)).sum(1)
        plt.bar(table["position"] + offset, divergence, 0.4, label=f"without concept {concept}")
plt.xticks(table["position"], table["token"], rotation=60)
plt.ylabel("divergence of the next token's prediction")
plt.legend()
plt.tight_layout()
