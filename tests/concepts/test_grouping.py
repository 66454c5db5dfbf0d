import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score

from skdpmi.concepts._grouping import average_linkage


@pytest.mark.parametrize("seed", range(5))
def test_average_linkage_matches_scipy(seed):
    distances = pdist(np.random.default_rng(seed).exponential(size=(60, 2)) ** 3)
    tree = hierarchy.linkage(distances, "average")
    for height in (0, 0.3, 3, 1e9):
        ours = average_linkage(-squareform(distances), -height)
        assert adjusted_rand_score(ours, hierarchy.fcluster(tree, height, "distance")) == 1


def test_average_linkage_ends_when_all_pairs_tie():
    assert not average_linkage(np.ones((30, 30)), 0.5).any()
