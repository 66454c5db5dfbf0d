import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from skdpmi.concepts import Whitener


def test_new_observations_are_embedded_as_by_scikit_learn():
    rng = np.random.default_rng(0)
    seen, new = np.split(rng.normal(3, 1, (530, 20)) @ rng.normal(size=(20, 20)), [500])
    ours = Whitener.fit(seen.T, 8, 0.5).embed(new.T)
    expected = normalize(PCA(8, whiten=True).fit(seen).transform(new))
    assert ours @ ours.T == pytest.approx(expected @ expected.T, abs=1e-4)
