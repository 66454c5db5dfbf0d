"""What a profile records about its run."""

from ..._utils import plain
from ..._version import __version__
from ...extraction import Plan, Source
from ...models import hub_commit, is_name, model_name
from ...results import Manifest
from .._identity import MODEL_FACT, Identity
from .._layout import Layout


def new_manifest(source: Source, plan: Plan, layout: Layout, identity: Identity) -> Manifest:
    runner = source.choice.runner
    options = runner.options
    name = model_name(options.model)
    unused = ("model", "rows", "cache_dir", "verbose")
    return {
        "skdpmi_version": __version__,
        "model": name or type(options.model).__name__,
        "revision": options.revision,
        "commit": hub_commit(name, options.revision) if is_name(options.model) else None,
        "model_digest": identity.facts[MODEL_FACT],
        "tokenizer": str(options.tokenizer) if is_name(options.tokenizer) else None,
        "kind": runner.kind,
        "corpus": source.corpus.name,
        "generated": source.generation and source.generation._asdict(),
        "stopped_at": source.corpus.stopped_at,
        "observed": identity.observed,
        "site": plain(source.choice.site_names()),
        "encoded": bool(identity.encoders),
        "encoders": identity.encoders,
        "training": {name: plain(own) for name, own in options.training._asdict().items()},
        "preprocessing": runner.preprocessing_digest(),
        "sites": [site._asdict() for site in layout.sites],
        "n_observations": len(plan),
        "n_inputs": len({piece.input for piece in plan.pieces}),
        "extractor": {k: plain(value) for k, value in source.parameters.items() if k not in unused},
    }
