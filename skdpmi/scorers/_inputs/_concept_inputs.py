"""The table of ``ConceptScorer.concepts``: a row for each neuron and each input that shows it."""

import numpy as np
import pandas as pd

from ..._utils import INPUT, Columns
from ...concepts import (
    ConceptTable,
    Ends,
    Listed,
    Surroundings,
    claims_of,
    end_names,
)


def inputs_table(
    blocks: list[Ends],
    listed: list[Listed],
    surroundings: Surroundings | None,
    background: np.ndarray,
) -> Columns:
    """Return, by name, the columns of a table of each neuron's peak and its concepts' examples.

    ``blocks`` has the judged peaks of consecutive blocks of neurons, and ``listed`` all concepts of
    each block. ``surroundings`` has the text around every observation, or is None to leave out the
    ``description``. ``background`` are the indices of the observations that stand for the corpus.

    An entry has its neuron's ``row`` among all blocks, the ``input`` as an index of the fitter's
    observations, its ``activation``, ``weight`` and ``end``, and its ``concept`` or -1, with that
    concept's ``peak``, ``range_share`` and ``precision``.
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
        leaders = np.concatenate([block.leaders for block in listed])
        claims = claims_of(members, table.neuron, surroundings, background, leaders)
        columns["description"] = np.array([*claims.descriptions, ""], object)[positions]
    return columns


def _peak_inputs(ends: Ends, concepts: Listed) -> pd.DataFrame:
    """Return a row for each input of the peak of each end of some neurons.

    ``ends`` has their peaks, and ``concepts`` the concept of each input there. The columns are the
    neuron's index as ``row``, the observation's as ``input``, its ``activation``, a ``weight`` that
    adds up to 1 over a peak, the name of the ``end``, and the ``concept`` within the neuron, or -1.
    """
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
    """Return a row for each example of each concept, with the columns of ``_peak_inputs``.

    Those are the neuron's index as ``row``, the observation's as ``input``, its ``activation``, a
    ``weight`` of 0, the name of the ``end``, and the number of the ``concept`` within the neuron.
    """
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
