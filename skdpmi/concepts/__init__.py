"""Embed observations, compare them, and find the concepts among a neuron's strongest.

Internal: plain arrays, no estimators.
"""

from ._concept_table import ConceptTable
from ._context import Contexts, ContextSpace
from ._copies import repeats
from ._describe import background_of, descriptions_of
from ._embed import Embedding, views_of
from ._ends import END_NAMES, Ends, direction_columns
from ._fitted import Fitted, fitted_for
from ._groups import average_linkage, groups_at
from ._judge import CONFIDENT, RARE, SEVERAL, VERDICTS, Judge, Judged, pairs_among
from ._observed import PASSAGE_LENGTH, Observed, Passages, Surroundings, among
from ._pairs import likeness_features, partner_features, regression
from ._split import Split
from ._strong import USUAL_INPUTS, Candidates, Selection, StrongInputs
from ._top import Ranked, Top
from ._whitener import MAX_UNITS, Whitener, fold, unit_rows
