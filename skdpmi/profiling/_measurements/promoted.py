"""The tokens that each neuron of a language model promotes and suppresses."""

import numpy as np
import pandas as pd

from ..._utils import memory_errors
from ...extraction import answers_of
from ...models import NoReadoutError
from ...results import rows_of
from .._layout import blocks_of
from ._base import Findings, Finished, Measurement, Setup
from ._parts import Part

# Each neuron keeps this many tokens at either end, which is enough to see what they share.
N_TOKENS = 10
# So many neurons share the work of preparing the tokens' vectors.
NEURONS_AT_ONCE = 4096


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
        # Neither of these may cost the finished pass.
        survivable: tuple[type[Exception], ...] = NoReadoutError, *memory_errors()
        try:
            readout = answers.readout()
        except survivable as error:
            return Findings(manifest={"no_promoted_tokens": str(error) or "The memory ran out."})

        findings = Findings()
        shape = (len(layout.labels), 2, min(N_TOKENS, len(readout.unembedding.vectors)))
        tokens = np.full(shape, -1, np.int32)
        logits = np.zeros(shape, np.float32)
        blocks = blocks_of(layout.sites, NEURONS_AT_ONCE)
        for block in run.counted(blocks, len(blocks)):
            record = layout.records[block.site]
            neurons = setup.reader.choice.neurons(block.site, record["width"])[block.columns]
            try:
                directions = readout.directions(record, neurons)
                found = readout.unembedding.extremes(directions, N_TOKENS)
            except survivable as error:
                findings.manifest["no_promoted_tokens"] = str(error) or "The memory ran out."
                continue
            rows = rows_of(layout.sites, block.site)
            tokens[rows][block.columns] = found.tokens
            logits[rows][block.columns] = found.logits

        used_ids = np.unique(tokens[tokens >= 0])
        findings.arrays["promoted_ids"] = tokens
        findings.arrays["promoted_logits"] = logits
        findings.tables["vocabulary"] = pd.DataFrame(
            {"token": answers.names(used_ids)}, pd.Index(used_ids, name="id")
        )
        return findings
