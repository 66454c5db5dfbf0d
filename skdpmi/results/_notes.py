"""What a reader of a profile must be told about its data, in words."""

import numpy as np
import pandas as pd

from ..scorers import FEW_DOCUMENTS, FEW_OBSERVATIONS, RECTIFIED
from ._evidence import Evidence

FLAG_MEANINGS = {
    "dead": "Dead: its activation never changed, so its scores say nothing.",
    "sparse": "Sparse: it is active on under a tenth of the inputs, so DPMI mostly "
    "describes its inactive values.",
    "few_observations": f"Few observations: under {FEW_OBSERVATIONS} were scored, so levels "
    "may be missed.",
    "not_converged": "Not converged: the fit stopped at its limit of iterations.",
}

# A flag gets a note above these shares of the neurons. Below, it hardly moves a layer's figures.
MANY_SPARSE = 0.2
MANY_DEAD = 0.05
MANY_WITH_FEW_OBSERVATIONS = 0.05
MANY_NOT_CONVERGED = 0.01

# Small values of both signs stay above RECTIFIED too, but do not reach this many times as far up.
RECTIFIER_SKEW = 2
# A kind of document with fewer than this in the sample can hardly have a concept of its own.
FEW_OF_A_KIND = 8
# Of such kinds, a note lists this many.
N_LISTED_KINDS = 6


class ProfileNote(UserWarning):
    """Tells a fact about a profile's data that bears on how to read it.

    :func:`~skdpmi.profile` warns with each of the result's :attr:`~skdpmi.Profile.notes`.

    Examples
    --------
    >>> import warnings
    >>> from skdpmi import ProfileNote
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", ProfileNote)
    """


def notes_of(evidence: Evidence) -> list[str]:
    """Return what a reader must know about a profile's data, as a sentence or two for each fact."""
    return [
        *evidence.run.notes,
        *_notes_on_activations(evidence),
        *_notes_on_fits(evidence),
        *_notes_on_verdicts(evidence),
        *_notes_on_corpus(evidence),
        *_notes_on_edits(evidence),
    ]


def _notes_on_activations(evidence: Evidence) -> list[str]:
    """Return the notes on rectified, sparse and dead neurons."""
    notes = []
    dpmi_sees_inactive_values = "dpmi" in evidence.neurons and not evidence.mixtures.on_active
    if dpmi_sees_inactive_values and _looks_rectified(evidence.mixtures.sketch.points):
        notes.append(
            "This site lies after a nonlinearity, which alone gives one feature a DPMI of about "
            "0.5. Compare DPMI only within this site."
        )
    sparse = evidence.has_flag("sparse").mean()
    if dpmi_sees_inactive_values and sparse > MANY_SPARSE:
        notes.append(
            f"{sparse:.0%} of the neurons are sparse: active on under a tenth of the inputs. "
            "Their DPMI mostly describes inactive values; their verdicts do not."
        )
    dead = evidence.has_flag("dead").mean()
    if dead > MANY_DEAD:
        notes.append(
            f"{dead:.0%} of the neurons are dead on this corpus, and are in no mean score."
        )
    return notes


def _looks_rectified(points: np.ndarray) -> bool:
    """Return whether most neurons have a floor near 0, as they do after a nonlinearity.

    ``points`` are the activations that stand for each neuron's histogram: (n_neurons, n_points),
    ascending in each row.
    """
    lowest = points[:, 0]
    highest = points[:, -1]
    has_floor = (lowest >= RECTIFIED) & (lowest <= 0)
    is_one_sided = highest > -lowest * RECTIFIER_SKEW
    never_fires = highest == 0
    return bool(np.mean((has_floor & is_one_sided) | never_fires) > 0.5)


def _notes_on_fits(evidence: Evidence) -> list[str]:
    """Return the notes on mixtures that had too few values, or did not converge."""
    notes = []
    scant = evidence.has_flag("few_observations").mean()
    if scant > MANY_WITH_FEW_OBSERVATIONS:
        notes.append(
            f"{scant:.0%} of the neurons were scored on under {FEW_OBSERVATIONS} observations, so "
            "levels may be missed."
        )
    unfinished = evidence.has_flag("not_converged").mean()
    if unfinished > MANY_NOT_CONVERGED:
        notes.append(f"{unfinished:.0%} of the fits did not converge.")
    return notes


def _notes_on_verdicts(evidence: Evidence) -> list[str]:
    """Return the notes on inputs that limit what the concepts and verdicts can say."""
    if evidence.concepts is None:
        return []
    notes = []
    if evidence.run.kind == "array" or evidence.run.pooling is not None:
        notes.append(
            "The verdicts were fitted on single tokens and positions, and not on such inputs."
        )
    if evidence.concepts.n_documents < FEW_DOCUMENTS:
        notes.append(
            f"The observations come from only {evidence.concepts.n_documents} distinct documents. "
            "A concept must recur across documents, so many neurons will be called rare."
        )
    kept_columns = evidence.excerpts.documents.drop(columns="index", errors="ignore")
    for name, column in kept_columns.items():
        kinds = _scarce_kinds(column)
        if kinds:
            notes.append(
                "The sample has too few documents for concepts of their own where the "
                f"{str(name).removeprefix('corpus_')} is {kinds}. Profile more observations."
            )
    return notes


def _scarce_kinds(column: pd.Series) -> str:
    """Return, as text, the values of a kept column that few documents have, with their counts.

    ``column`` has a value for each document. The text is like ``'de' (3), 'fr' (2)``. It is empty
    if no value is scarce, or if the column has too many values to sort the documents into kinds.
    """
    counts = column.value_counts()
    sorts_into_kinds = len(counts) <= len(column) / FEW_OF_A_KIND  # unlike an id or a title
    if not sorts_into_kinds:
        return ""
    scarce = counts[counts < FEW_OF_A_KIND]
    listed = [f"{value!r} ({count})" for value, count in scarce.head(N_LISTED_KINDS).items()]
    if len(scarce) > N_LISTED_KINDS:
        listed.append("and more")
    return ", ".join(listed)


def _notes_on_corpus(evidence: Evidence) -> list[str]:
    """Return the notes on where the documents came from."""
    notes = []
    if evidence.run.generated:
        notes.append(
            "The model wrote this corpus itself. It shows what the model finds likely, which may "
            "differ from the text that you care about."
        )
    if evidence.run.stopped_at:
        notes.append(
            f"Only the corpus's first {evidence.run.stopped_at:,} documents were sampled from."
        )
    return notes


def _notes_on_edits(evidence: Evidence) -> list[str]:
    """Return a note for each column of the scores in which the user has changed values."""
    return [
        f"The column {name!r} was edited for {is_edited.sum():,} of {len(is_edited):,} neurons."
        for name, is_edited in evidence.edited.items()
    ]
