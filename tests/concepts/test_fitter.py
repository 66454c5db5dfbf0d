"""However a layer's passages reach the fitter, it finds the same."""

import numpy as np
import pytest
from topics import N, Topics

from skdpmi.concepts import ConceptBatch, ConceptFitter, Gathered, Passages, Recipe, SiteValues
from skdpmi.concepts._peak import _selection

PASSAGE = 50


@pytest.mark.parametrize("seed", range(3))
def test_batches_in_any_order_merged_or_stored_give_what_one_batch_does(seed, monkeypatch):
    monkeypatch.setattr(_selection, "N_BASIS", 1500)
    world, rng = Topics(seed), np.random.default_rng(seed)
    units = world.units.T.astype(np.float32)
    values = (world.neurons([1], [2, 3]) - world.neurons([4], [5])).T.astype(np.float32)
    each = np.arange(N // PASSAGE)
    passages = Passages.of_sizes(np.full(len(each), PASSAGE), each, rng.permutation(each), each[:0])
    fitter = ConceptFitter.of(passages, Recipe(100, 64, 3, 0.0, 0))
    stages = each[fitter.selection.in_basis], each[~fitter.selection.in_basis]

    def update(gathered, chosen):
        rows = (PASSAGE * chosen[:, None] + np.arange(PASSAGE)).ravel()
        sites = {0: SiteValues(values[rows], has_two_ends=True)}
        return fitter.update(gathered, ConceptBatch(rows, units[rows], sites))

    whole = update(fitter.settle(update(Gathered(), stages[0])), stages[1])

    pieced = Gathered()
    for stage in stages:
        for chosen in np.array_split(rng.permutation(stage), 4):
            of_worker = update(pieced.blank(), chosen)
            pieced = Gathered.from_arrays(fitter.merge(pieced, of_worker).to_arrays())
        pieced = fitter.settle(pieced)

    whole, pieced = fitter.finish(whole), fitter.finish(pieced)
    expected, found = whole.sites[0], pieced.sites[0]
    assert len(whole.listed[0].table.cells)
    assert np.array_equal(pieced.listed[0].table.cells, whole.listed[0].table.cells)
    assert np.array_equal(pieced.listed[0].examples, whole.listed[0].examples)
    assert set(expected.judged.verdict.ravel()) == {"one", "several"}
    assert np.array_equal(found.observations, expected.observations)
    assert np.array_equal(found.judged.members, expected.judged.members)
    assert found.judged.polysemanticity == pytest.approx(expected.judged.polysemanticity, abs=1e-3)
