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

# Each neuron keeps this many tokens at either end, which is enough to see what they share.
N_TOKENS = 10


class PromotedTokens(Measurement[Part]):
    """Finds the logits that each neuron moves most. It reads the weights, and keeps no part."""

    name = "promoted"
    is_optional = True

    @classmethod
    def is_wanted(cls, setup: Setup) -> bool:
        """Return whether it was asked for, and the neurons are those of a model of text."""
        is_possible = setup.reader.runner.kind == "text" and not setup.is_encoded
        return is_possible and super().is_wanted(setup)

    def finish(self, run: Finished) -> Findings:
        """Return the tokens' ids and logits, each (n_neurons, 2, n_tokens), and the ids' texts.

        The promoted tokens come first, then the suppressed. Where a neuron has none, the ids are
        -1, and the manifest says why.
        """
        setup = run.setup
        layout = setup.layout
        answers = answers_of(setup.reader.runner)
        try:
            readout = answers.readout()
        except NoReadoutError as error:
            return Findings(manifest={"no_promoted_tokens": str(error)})

        findings = Findings()
        extremes = Extremes(readout.unembedding, N_TOKENS)
        shape = (len(layout.labels), 2, extremes.size)
        tokens = np.full(shape, -1, np.int32)
        logits = np.zeros(shape, np.float32)
        n_sites = len(layout.sites)
        for site in run.counted(range(n_sites), n_sites):
            record = layout.records[site]
            try:
                directions = readout.directions(record)
            except NoReadoutError as error:
                findings.manifest["no_promoted_tokens"] = str(error)
                continue
            profiled = setup.reader.choice.neurons(site, record["width"])
            found = extremes.of(directions[like(profiled, directions)], setup.n_jobs)
            rows = rows_of(layout.sites, site)
            tokens[rows] = found.tokens
            logits[rows] = found.logits

        used_ids = np.unique(tokens[tokens >= 0])
        findings.arrays["promoted_ids"] = tokens
        findings.arrays["promoted_logits"] = logits
        findings.tables["vocabulary"] = pd.DataFrame(
            {"token": answers.names(used_ids)}, pd.Index(used_ids, name="id")
        )
        return findings
