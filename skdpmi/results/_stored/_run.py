"""What a profile records about its run."""

from dataclasses import dataclass
from typing import Self

from ..._utils import Json
from ._contents import Manifest
from ._encoders import Signature

# Why there are no promoted tokens, where the run did not try to find any.
PROMOTIONS_NOT_MEASURED = (
    "They are stored for a language model's own neurons, unless its measurements leave them out."
)


@dataclass(frozen=True)
class Run:
    """Holds the facts of a manifest that the effects, the report and comparisons need."""

    skdpmi_version: str
    model: str
    revision: str | None  # as it was asked for
    commit: str | None  # on the hub
    model_digest: str | None  # of the weights and settings; None if it is not known
    weights: dict[str, Json] | None  # what identifies the model's weights; likewise
    tokenizer: str | None  # its name, if one was given by name
    kind: str  # of the inputs: text, image or array
    corpus: str | None
    generated: dict[str, int] | None  # how the model itself sampled the corpus, if it did
    stopped_at: int | None  # the number of documents read, if the corpus has more
    observed: str  # a digest of the observations
    site: str | list[str]
    call: int | None
    pooling: str | None
    encoded: bool  # whether the neurons are the latents of an encoder
    encoders: dict[str, Signature]  # by the site's path; empty if none is known
    preprocessing: str | None  # a digest of what it does to fixed noise; None if it is not known
    n_observations: int
    n_inputs: int
    scorer: dict[str, Json]  # the parameters of the mixtures' fit
    no_promotions: str  # why some neurons have no promoted tokens
    notes: list[str]  # what the manifest itself tells a reader

    @classmethod
    def read(cls, manifest: Manifest) -> Self:
        """Return the facts that a manifest records."""
        return cls(
            skdpmi_version=manifest["skdpmi_version"],
            model=manifest["model"],
            revision=manifest["revision"],
            commit=manifest["commit"],
            model_digest=manifest["model_digest"],
            weights=manifest["weights"],
            tokenizer=manifest["tokenizer"],
            kind=manifest["kind"],
            corpus=manifest["corpus"],
            generated=manifest["generated"],
            stopped_at=manifest["stopped_at"],
            observed=manifest["observed"],
            site=manifest["site"],
            call=manifest["extractor"]["call"],
            pooling=manifest["extractor"]["pooling"],
            encoded=manifest["encoded"],
            encoders=manifest["encoders"],
            preprocessing=manifest["preprocessing"],
            n_observations=manifest["n_observations"],
            n_inputs=manifest["n_inputs"],
            scorer=manifest["scorer"],
            # A run writes these two only if it has something to say.
            no_promotions=manifest.get("no_promoted_tokens", PROMOTIONS_NOT_MEASURED),
            notes=manifest.get("notes", []),
        )

    @property
    def has_tokens(self) -> bool:
        """Return whether each observation is one token of a text."""
        return self.kind == "text" and self.pooling is None
