"""Observations on 40 unrelated topics, and neurons that fire on some of those."""

import numpy as np

N = 4000


class Topics:
    """Every seed draws new observations of the same topics."""

    def __init__(self, seed):
        self.rng = np.random.default_rng([seed, 1])
        self.topics = self.rng.integers(40, size=N)
        self.documents = np.arange(N) // 50
        centres = np.random.default_rng(0).normal(size=(200, 40))
        self.units = centres[:, self.topics] + self.rng.normal(size=(200, N))

    def neurons(self, *topics):
        fires = np.array([np.isin(self.topics, chosen) for chosen in topics])
        return fires * self.rng.uniform(1, 2, fires.shape)
