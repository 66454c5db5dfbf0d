"""The parts of an extraction that texts, images and arrays share. None changes once it is made.

- A ``Runner`` is the loaded and probed model. It runs one batch.
- A ``Choice`` says which of that model's sites and neurons are read.
- A ``Plan`` says which positions of which inputs are observed, as a list of ``Piece``.
- A ``Reader`` runs pieces, and returns the activations of a choice.
- ``Places`` tells where the observations of a plan lie in their inputs.
- ``Answers`` gives the model's own output, and names it.
"""

from ._answers import Answers, Ids, with_grad_mode
from ._cache import load_arrays, save_arrays
from ._choice import Choice
from ._options import Preprocess, ReadOptions, Training
from ._places import Excerpts, Places, distinct_pieces, documents_of, keys_of
from ._plan import MAX_OBSERVATIONS, Located, Piece, Plan, check_size
from ._reader import Reader, pool_positions
from ._runner import Peeked, Runner, Tap

__all__ = [
    "MAX_OBSERVATIONS",
    "Answers",
    "Choice",
    "Excerpts",
    "Ids",
    "Located",
    "Peeked",
    "Piece",
    "Places",
    "Plan",
    "Preprocess",
    "ReadOptions",
    "Reader",
    "Runner",
    "Tap",
    "Training",
    "check_size",
    "distinct_pieces",
    "documents_of",
    "keys_of",
    "load_arrays",
    "pool_positions",
    "save_arrays",
    "with_grad_mode",
]
