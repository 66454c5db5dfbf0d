"""The units that describe each compared observation. Other measurements embed them."""

from ..._typing import Json
from ..._validation import dense
from ...concepts import fold
from .._measurement import Batch, Findings, Finished, Measurement, Setup, among
from .._parts import Sample


class DescriptionSample(Measurement[Sample]):
    name = "descriptions"
    part_type = Sample
    reads = "descriptions"

    def __init__(self, setup: Setup) -> None:
        self.compared = setup.compared

    def settings(self) -> dict[str, Json]:
        return {"context_observations": len(self.compared)}

    def keep(self, batch: Batch) -> Sample | None:
        compared = batch.where(among(batch.observations, self.compared))
        if compared is None:
            return None
        return Sample(compared.observations, (dense(fold(compared.values)).T,))

    def finish(self, run: Finished) -> Findings:
        return Findings(manifest={"n_context_observations": len(self.compared)})
