"""What a profile records about its run."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from ..._utils import Json
from ._encoders import Signature

Manifest: TypeAlias = dict[str, Any]
"""As read from JSON. ``doc/format.md`` lists its keys."""
ONLY_LANGUAGE_MODELS = (
    "They are stored for a language model's own neurons, from format 2 on, unless its "
    "measurements leave them out."
)


@dataclass(frozen=True)
class Run:
    """The facts of a manifest that the report and comparisons need."""

    skdpmi_version: str
    model: str
    revision: str | None
    commit: str | None
    kind: str
    corpus: str | None
    generated: dict[str, int] | None  # how the model itself sampled the corpus, if it did
    stopped_at: int | None  # the number of documents read, if the corpus has more
    observed: str
    site: str | list[str]
    call: int | None
    pooling: str | None
    encoded: bool
    encoders: dict[str, Signature]  # by site; format 1 may lack them
    preprocessing: str | None  # likewise
    n_observations: int
    n_inputs: int
    scorer: dict[str, Json]
    no_promotions: str  # why some neurons have no promoted tokens

    @classmethod
    def read(cls, manifest: Manifest) -> Self:
        return cls(
            skdpmi_version=manifest["skdpmi_version"],
            model=manifest["model"],
            revision=manifest["revision"],
            commit=manifest["commit"],
            kind=manifest["kind"],
            corpus=manifest["corpus"],
            generated=manifest.get("generated"),
            stopped_at=manifest.get("stopped_at"),
            observed=manifest["observed"],
            site=manifest["site"],
            call=manifest["extractor"]["call"],
            pooling=manifest["extractor"]["pooling"],
            encoded=manifest["encoded"],
            encoders=manifest.get("encoders", {}),
            preprocessing=manifest.get("preprocessing"),
            n_observations=manifest["n_observations"],
            n_inputs=manifest["n_inputs"],
            scorer=manifest["scorer"],
            no_promotions=manifest.get("no_promoted_tokens", ONLY_LANGUAGE_MODELS),
        )
