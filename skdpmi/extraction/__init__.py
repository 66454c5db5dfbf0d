"""From a model and its inputs to activations.

The extractors and ``read_texts`` are public. The other names serve skdpmi's own packages.
"""

from ._base import Inputs
from ._checkpoints import has_file
from ._corpus import builtin_texts, list_images, read_texts
from ._digest import observations_digest
from ._fingerprint import fingerprint, model_digest
from ._hooks import evaluating
from ._image import ImageActivationExtractor
from ._listing import list_sites
from ._loading import first_weight, hub_commit, is_name, lens_name, model_name
from ._module import ActivationExtractor
from ._plan import Piece, Plan, Tap
from ._reader import Reader
from ._saved import read_activations
from ._source import BUILTIN_CORPUS, Source, open_source
from ._text import TextActivationExtractor

__all__ = [
    "BUILTIN_CORPUS",
    "ActivationExtractor",
    "ImageActivationExtractor",
    "Inputs",
    "Piece",
    "Plan",
    "Reader",
    "Source",
    "Tap",
    "TextActivationExtractor",
    "builtin_texts",
    "evaluating",
    "fingerprint",
    "first_weight",
    "has_file",
    "hub_commit",
    "is_name",
    "lens_name",
    "list_images",
    "list_sites",
    "model_digest",
    "model_name",
    "observations_digest",
    "open_source",
    "read_activations",
    "read_texts",
]
