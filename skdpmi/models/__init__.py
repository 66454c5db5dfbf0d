"""Load a model, identify it, probe it, find its sites, hook them, and read its logits. Internal.

It knows no corpus.
"""

from ._checkpoints import has_file, pretrained
from ._evaluation import evaluating
from ._hooks import capture, routings
from ._identity._digests import fingerprint, model_digest
from ._identity._origin import Origin, published_as
from ._identity._signature import WeightsSignature, same_weights, weights_signature
from ._language import UNLIMITED, n_embeddings, probe_tokens, run_padded, run_tokens, stated_context
from ._loading import class_names, first_weight, load_model, missing_weights
from ._names import TORCHVISION, hub_commit, is_name, lens_name, model_name
from ._options import DeviceMap, MaxMemory, ModelOptions
from ._probe._anatomy import Anatomy, Probe
from ._probe._nodes import Seen
from ._probe._places import arrangement, lattice
from ._probe._towers import anatomy_of, arguments_of, findings, takes, towers
from ._readout import NoReadoutError, Readout, check_classifies, check_predicts_tokens, logits_of
from ._records import site_of, watching
from ._sites import (
    ALIASES,
    Site,
    after_nonlinearity,
    choose_call,
    default_site,
    is_a_gate,
    mlp_input,
    resolve_sites,
    takes_both_signs,
)
from ._tokenizers import Tokenizer, load_tokenizer, token_texts
