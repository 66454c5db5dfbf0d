"""Write down what a profile records about its run."""

from ..._utils import plain
from ..._version import __version__
from ...extraction import Plan, Runner, Source
from ...models import Origin, is_name, model_name, published_as, weights_signature
from ...results import Manifest
from .._identity import MODEL_FACT, Identity
from .._layout import Layout

# Of an extractor's parameters, the model has its own entry, and the rest play no part in a profile.
_UNRECORDED_PARAMETERS = ("model", "rows", "cache_dir", "verbose")


def new_manifest(source: Source, plan: Plan, layout: Layout, identity: Identity) -> Manifest:
    """Return the entries of a manifest that say which model read which corpus, and how."""
    runner = source.choice.runner
    options = runner.options
    origin = published_as(options.model, options.revision)
    generation = source.generation
    return {
        "skdpmi_version": __version__,
        "model": origin.name if origin else type(runner.model).__name__,
        "revision": options.revision,
        "commit": origin.commit if origin else None,
        "model_digest": identity.facts[MODEL_FACT],
        "weights": weights_signature(runner.model),
        "tokenizer": _tokenizer_name(runner, origin),
        "kind": runner.kind,
        "corpus": source.corpus.name,
        "generated": generation._asdict() if generation else None,
        "stopped_at": source.corpus.stopped_at,
        "observed": identity.observed,
        "site": plain(source.choice.site_names()),
        "encoded": bool(identity.encoders),
        "encoders": identity.encoders,
        "training": {name: plain(value) for name, value in options.training._asdict().items()},
        "preprocessing": runner.preprocessing_digest(),
        "sites": [site._asdict() for site in layout.sites],
        "n_observations": len(plan),
        "n_inputs": len({piece.input for piece in plan.pieces}),
        "extractor": {
            name: plain(value)
            for name, value in source.parameters.items()
            if name not in _UNRECORDED_PARAMETERS
        },
    }


def _tokenizer_name(runner: Runner, origin: Origin | None) -> str | None:
    """Return the name under which the tokenizer loads, or None if it has none or the model's.

    ``origin`` says where the model's weights are published, and is None if they are not.
    """
    given = runner.options.tokenizer
    if is_name(given):
        return str(given)
    if given is None and origin is None and runner.kind == "text":
        # The configuration's name does not give these weights, but it did give the tokenizer.
        return model_name(runner.options.model) or None
    return None
