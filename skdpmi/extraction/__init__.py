"""From a model and its inputs to activations.

The extractors and ``read_texts`` are public. The other names serve skdpmi's own packages.
"""

from ._base import Inputs
from ._checkpoints import has_file
from ._corpus import builtin_texts, read_texts
from ._digest import observations_digest
from ._fingerprint import fingerprint, model_digest
from ._hooks import evaluating
from ._image import ImageActivationExtractor
from ._image_files import list_images
from ._listing import list_sites, locate_neuron
from ._loading import first_weight, hub_commit, is_name, lens_name, model_name
from ._module import ActivationExtractor
from ._options import Tokenizer
from ._plan import Piece, Plan, Tap
from ._reader import Reader
from ._readout import NoReadoutError, Readout, check_has_logits, logits_of, token_texts
from ._records import record_of, site_of, watching
from ._saved import read_activations
from ._source import BUILTIN_CORPUS, Source, open_source
from ._tables import open_dataset
from ._text import TextActivationExtractor

__all__ = [
    "BUILTIN_CORPUS",
    "ActivationExtractor",
    "ImageActivationExtractor",
    "Inputs",
    "NoReadoutError",
    "Piece",
    "Plan",
    "Reader",
    "Readout",
    "Source",
    "Tap",
    "TextActivationExtractor",
    "Tokenizer",
    "builtin_texts",
    "check_has_logits",
    "evaluating",
    "fingerprint",
    "first_weight",
    "has_file",
    "hub_commit",
    "is_name",
    "lens_name",
    "list_images",
    "list_sites",
    "locate_neuron",
    "logits_of",
    "model_digest",
    "model_name",
    "observations_digest",
    "open_dataset",
    "open_source",
    "read_activations",
    "read_texts",
    "record_of",
    "site_of",
    "token_texts",
    "watching",
]
