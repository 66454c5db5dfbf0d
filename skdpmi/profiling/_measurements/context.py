"""The context score, and the groups among each neuron's strongest inputs."""

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm.auto import trange

from ..._blocks import map_blocks, row_blocks
from ...concepts import Contexts, ContextSpace, Strongest
from .._measurement import Batch, Findings, Finished, Measurement, Setup, among
from .._parts import Ranked, Top
from .._storage import Contents
from .descriptions import DescriptionSample
from .mixtures import whole_sketch

# A neuron that hardly ever fires can top the ranking by chance, so one with fewer is flagged.
MIN_COMPARED = 25


class ContextMeasurement(Measurement[Top]):
    name = "context"
    part_type = Top

    def __init__(self, setup: Setup) -> None:
        self.compared = setup.compared
        # Copies of one input would be a tight group, but are no context.
        self.distinct = np.setdiff1d(setup.compared, setup.repeats)
        if len(self.distinct) < 2:
            self.distinct = setup.compared

    @classmethod
    def is_wanted(cls, setup: Setup) -> bool:
        return len(setup.compared) > 0

    def keep(self, batch: Batch) -> Top | None:
        compared = batch.where(among(batch.observations, self.distinct))
        if compared is None:
            return None
        return compared.top(ContextSpace.n_strongest(len(self.distinct)))

    def finish(self, run: Finished) -> Findings:
        n_sites, quiet = len(run.setup.layout.sites), not run.setup.verbose
        sites = trange(n_sites, desc="context", unit=" layers", disable=quiet)
        contexts = Contexts.join([block for site in sites for block in self._compare(run, site)])
        is_shown = contexts.observations >= 0
        observations = np.where(is_shown, self.compared[contexts.observations], -1)
        n_compared = is_shown.sum(axis=1)
        return Findings(
            columns=contexts.columns(),
            flags={"thin_context": (n_compared > 0) & (n_compared < MIN_COMPARED)},
            arrays={
                "context_observations": observations.astype(np.int32),
                "context_values": contexts.values,
                "context_groups": contexts.groups,
            },
            shown=[observations],
        )

    def _compare(self, run: Finished, site: int) -> list[Contexts]:
        layout, n_jobs = run.setup.layout, run.setup.n_jobs
        units = run.part(DescriptionSample, layout.describing_taps[site]).ordered()
        space = ContextSpace.fit(units)
        ranked = Ranked.of(run.parts(ContextMeasurement, site))
        minima = whole_sketch(run).points[layout.rows_of(site), 0]
        strongest = Strongest(
            self.compared.searchsorted(ranked.observations), ranked.values, minima
        )
        blocks = row_blocks(ranked.values.shape, n_jobs)
        with threadpool_limits(1, "blas"):  # the products are small, and n_jobs sets the threads
            return map_blocks(space.compare, strongest.__getitem__, blocks, n_jobs)


def stored_contexts(contents: Contents) -> Contexts | None:
    arrays = contents.arrays
    if "context_groups" not in arrays:
        return None
    return Contexts(
        contents.scores["context"].to_numpy(),
        arrays["context_observations"],
        arrays["context_values"],
        arrays["context_groups"],
    )
