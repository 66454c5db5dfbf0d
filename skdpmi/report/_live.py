"""Run a profile's model on a visitor's own text or image. It is loaded when first needed."""

import base64
import importlib.util
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from .._utils import check_integer, require
from ..effects import Group, Known, Name, Question, observe, predicted, scaled, steered
from ..extraction import places_of
from ..models import model_digest
from ..results import Profile, evidence_of
from ..scorers import NeuronSplitter

MAX_CHARACTERS, MAX_IMAGE_BYTES, MAX_PIXELS = 4000, 10_000_000, 50_000_000
N_PER_POSITION, N_ANSWERS, N_REASONS = 8, 8, 8
# A neuron is listed where it reaches this share of its strongest activation in the profile.
FIRING = 0.25
OTHER_MODEL = (
    "This model differs from the one that was profiled, in its weights, its dtype or its library's "
    "version. If it is the weights, the concepts do not apply to it."
)


class Live:
    """``options`` go to the extractor. Permissions come from them, and never from the profile."""

    def __init__(self, profile: Profile, model: str | None, options: dict[str, object]) -> None:
        self.profile, self.evidence = profile, evidence_of(profile)
        run, recorded = self.evidence.run, profile.manifest["extractor"]
        self.model, self.options = model or run.model, dict(options)
        if model is None:
            self.options.setdefault("revision", run.commit or run.revision)
        if run.kind == "text":
            # An earlier release recorded a tokenizer that was given as an object by its class.
            name = recorded.get("tokenizer") or ""
            is_class = name.isidentifier() and "Tokenizer" in name and not Path(name).exists()
            self.options.setdefault(
                "tokenizer", profile.manifest.get("tokenizer", None if is_class else name or None)
            )
        self._digest: str | None = None
        self._lock = threading.Lock()  # hooks belong to the model, so requests take turns

    def obstacle(self) -> str:
        """Why no input can be read, as far as that is known before the model is loaded."""
        run = self.evidence.run
        if self.evidence.concepts is None:
            return "This profile holds no concepts. Profile the model again."
        if run.kind == "array" or run.encoded or run.pooling is not None:
            return "That needs a profile of a model's own neurons, on tokens or image positions."
        if self.profile.manifest["extractor"].get("preprocess"):
            return "This profile's images were prepared by Python code, which it does not hold."
        if importlib.util.find_spec("torch") is None:
            return 'That needs torch. In your copy of skdpmi, run: pip install ".[models]"'
        return ""

    def item(self, text: str | None, image: str | None) -> object:
        """What a request holds, checked. ``image`` is a file's content in base 64."""
        if self.evidence.run.kind == "text":
            if not (text and text.strip()):
                raise ValueError("Type some text first.")
            if len(text) > MAX_CHARACTERS:
                raise ValueError(
                    f"A text may have {MAX_CHARACTERS:,} characters; got {len(text):,}."
                )
            return text
        content, pillow = base64.b64decode(image or ""), require("PIL.Image")
        if len(content) > MAX_IMAGE_BYTES:
            raise ValueError(f"An image may have {MAX_IMAGE_BYTES // 10**6} MB.")
        try:
            picture = pillow.open(
                io.BytesIO(content), formats=["JPEG", "PNG", "WEBP", "GIF", "BMP"]
            )
            if picture.width * picture.height > MAX_PIXELS:
                raise ValueError(f"An image may have {MAX_PIXELS // 10**6} million pixels.")
            picture.load()
        except (OSError, pillow.DecompressionBombError) as error:
            raise ValueError(
                "That is no JPEG, PNG, WebP, GIF or BMP image that can be read."
            ) from error
        return picture

    def read(self, item: object, neuron: str | None) -> dict[str, object]:
        """One neuron at every position or, without one, the neurons that fire most at each."""
        concepts = self._splitter if neuron is None else self.profile
        neurons = None if neuron is None else [neuron]
        with self._lock:
            reader, plan, found = observe(self.model, concepts, neurons, item, **self.options)
            if self._digest is None:
                self._digest = model_digest(reader.runner.model)
            answer: dict[str, object] = {}
            if self._digest != self.profile.manifest.get("model_digest", self._digest):
                answer["warning"] = OTHER_MODEL
            if reader.runner.kind == "text":
                answer["tokens"] = [
                    text for piece in plan.pieces for text in piece.data.stretches()
                ]
            else:
                excerpts = places_of(reader, plan).excerpts(plan.locate_all())
                answer["image"] = base64.b64encode(excerpts.blobs[0]).decode()
                answer["boxes"] = excerpts.marks.tolist()

        rows = self.evidence.neurons.index.get_indexer(found.labels)
        points = self.evidence.mixtures.sketch.points[:, [0, -1]][rows]
        # A negative value counts only where it belongs to a concept.
        is_negative = (found.values < 0) & (found.concepts >= 0)
        peaks = np.where(
            is_negative, np.minimum(points[:, 0], -1e-30), points[:, 1].clip(min=1e-30)
        )
        strengths = np.where(is_negative | (points[:, 1] > 0), found.values / peaks, 0).clip(min=0)
        answer["firings"] = [
            [
                {
                    "row": int(rows[column]),
                    "value": float(found.values[position, column]),
                    "strength": float(own[column]),
                    "concept": int(found.concepts[position, column]),
                }
                for column in np.argsort(-own)[:N_PER_POSITION]
                if neuron is not None or own[column] >= FIRING
            ]
            for position, own in enumerate(strengths)
        ]
        return answer

    def predict(
        self,
        item: object,
        position: int,
        removed: list[str],
        switched_on: list[str],
        strength: float,
    ) -> dict[str, object]:
        with self._lock:
            question = self._question(item, position)
            is_switched = bool(removed or switched_on)
            switches = (
                self._switches(question, removed, switched_on, strength) if is_switched else None
            )
            answers, continuations = predicted(question, switches, N_ANSWERS)
        return {
            "answers": answers.to_dict("records"),
            "isSwitched": is_switched,
            "continuations": continuations,
        }

    def explain(self, item: object, position: int, target: int | None) -> dict[str, object]:
        with self._lock:
            table = self._question(item, position).attributions(self._groups, target, self.profile)

        def leading(parts: pd.DataFrame) -> list[dict[str, object]]:
            return [
                {
                    "row": self.evidence.row(own.neuron),
                    "concept": Name.parse(own.part).concept,
                    "effect": own.effect,
                    "token": getattr(own, "token", None),
                }
                for own in parts.head(N_REASONS).itertuples()
            ]

        raised, lowered = leading(table[table["effect"] > 0]), leading(table[table["effect"] < 0])
        return {"answer": table.attrs["target"], "raised": raised, "lowered": lowered}

    def _question(self, item: object, position: int) -> Question:
        question = Question.of(self.model, self._groups, item, **self.options)
        check_integer("position", position, -1, question.plan.pieces[0].length - 1)
        return replace(question, position=position)

    @contextmanager
    def _switches(
        self, question: Question, removed: list[str], switched_on: list[str], strength: float
    ) -> Iterator[None]:
        model = question.reader.runner.model
        with (
            scaled(model, removed, concepts=self.profile),
            steered(model, switched_on, strength, concepts=self.profile),
        ):
            yield

    @cached_property
    def _splitter(self) -> NeuronSplitter:
        return self.profile.splitter()

    @cached_property
    def _groups(self) -> list[Group]:
        known = Known.of(self._splitter, None)
        return list(known.groups(known.all_neurons()))
