"""The table of ``ConceptScorer.concepts``: a row for each neuron and each input that shows it."""

import numpy as np
import pandas as pd

from ..._utils import INPUT, Columns
from ...concepts import (
    ConceptTable,
    Ends,
    Listed,
    Surroundings,
    descriptions_of,
    end_names,
)


def inputs_table(
    blocks: list[Ends],
    listed: list[Listed],
    surroundings: Surroundings | None,
    background: np.ndarray,
) -> Columns:
    """Return the table's columns for blocks of neurons, with each neuron's ``row``.

    An ``input`` is one of the fitter's observations. Descriptions need their ``surroundings``, and
    those of them that stand for the corpus, which are the ``background``.
    """
    by_block = []
    first_row = 0
    for ends, concepts in zip(blocks, listed):
        inputs = pd.concat([_peak_inputs(ends, concepts), _examples(concepts)], ignore_index=True)
        inputs = inputs.drop_duplicates(["row", INPUT]).sort_values("row", kind="stable")
        by_block.append(inputs.assign(row=first_row + inputs["row"]))
        first_row += ends.n_neurons
    joined = pd.concat(by_block)
    columns = {name: joined[name].to_numpy() for name in joined}

    table = ConceptTable.join(
        [block.table for block in listed], [ends.n_neurons for ends in blocks]
    )
    firsts = table.neuron.searchsorted(columns["row"])
    # -1, for no concept, finds the blank that is appended to each column.
    positions = np.where(columns["concept"] < 0, -1, firsts + columns["concept"])
    columns["peak"] = np.append(table.peak, False)[positions]
    columns["range_share"] = np.append(table.range_share, np.nan)[positions]
    columns["precision"] = np.append(table.precision, np.nan)[positions]
    if surroundings is not None:
        members = np.concatenate([block.members for block in listed])
        descriptions = descriptions_of(members, table.neuron, surroundings, background)
        columns["description"] = np.array([*descriptions, ""], object)[positions]
    return columns


def _peak_inputs(ends: Ends, concepts: Listed) -> pd.DataFrame:
    """Return a row for each input of the peak of each end of some neurons."""
    is_input = ends.observations >= 0
    rows, sides, _ = np.nonzero(is_input)
    columns = {
        "row": rows,
        INPUT: ends.observations[is_input],
        "activation": ends.values[is_input],
        "weight": 1 / is_input.sum(axis=2)[rows, sides],
        "end": end_names(ends.signs[rows, sides]),
        "concept": concepts.of_peak_inputs[is_input],
    }
    return pd.DataFrame(columns)


def _examples(concepts: Listed) -> pd.DataFrame:
    """Return a row for each example of each concept, with the columns of ``_peak_inputs``."""
    table, is_example = concepts.table, concepts.examples >= 0
    owners = np.nonzero(is_example)[0]
    columns = {
        "row": table.neuron[owners],
        INPUT: concepts.examples[is_example],
        "activation": concepts.example_values[is_example],
        "weight": 0.0,
        "end": end_names(table.sign[owners]),
        "concept": table.numbers()[owners],
    }
    return pd.DataFrame(columns)
