"""The tokens that each neuron of a language model promotes and suppresses."""

import numpy as np
import pandas as pd

from ..._utils import like
from ...extraction import answers_of
from ...models import NoReadoutError
from ...results import rows_of
from ._base import Findings, Finished, Measurement, Setup
from ._logits import Extremes
from ._parts import Part

N_TOKENS = 10


class PromotedTokens(Measurement[Part]):
    """It reads the weights, and nothing of the pass."""

    name = "promoted"
    is_optional = True
    seconds = 1e-3

    @classmethod
    def is_wanted(cls, setup: Setup) -> bool:
        return (
            super().is_wanted(setup) and setup.reader.runner.kind == "text" and not setup.is_encoded
        )

    def finish(self, run: Finished) -> Findings:
        setup = run.setup
        try:
            readout = answers_of(setup.reader.runner).readout()
        except NoReadoutError as error:
            return Findings(manifest={"no_promoted_tokens": str(error)})
        extremes, manifest = Extremes(readout.unembedding, N_TOKENS), {}
        shape = len(setup.layout.labels), 2, extremes.size
        tokens, logits = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
        for site, record in enumerate(setup.layout.records[: len(setup.layout.sites)]):
            try:
                directions = readout.directions(record)
            except NoReadoutError as error:
                manifest["no_promoted_tokens"] = str(error)
                continue
            directions = directions[
                like(setup.reader.choice.neurons(site, record["width"]), directions)
            ]
            rows = rows_of(setup.layout.sites, site)
            tokens[rows], logits[rows] = extremes.of(directions, setup.n_jobs)
        used = np.unique(tokens[tokens >= 0])
        vocabulary = pd.DataFrame(
            {"token": answers_of(setup.reader.runner).names(used)}, pd.Index(used, name="id")
        )
        return Findings(
            arrays={"promoted_ids": tokens, "promoted_logits": logits},
            tables={"vocabulary": vocabulary},
            manifest={**manifest},
        )
