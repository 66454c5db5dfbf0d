"""
Profile GPT-2
=============

Score two layers, find a neuron with several unrelated groups of inputs, and see why.
"""

from skdpmi import profile
from skdpmi.report import plot_count_separation, plot_neuron, show_neuron

# Without inputs, the corpus is the language reference that ships with Python.
result = profile("openai-community/gpt2", layers=[0, 2], max_observations=10_000)
print(result.summary().round(2).to_string())

# %%
# A high context score with few groups is the easiest kind of polysemanticity to read.
neuron = result.scores.query("n_contexts == 3")["context"].idxmax()
print(show_neuron(result, neuron))

# %%
# DPMI asks another question: does the neuron have distinct activation levels?
plot_neuron(result, result.scores["dpmi"].idxmax())
plot_count_separation(result)
