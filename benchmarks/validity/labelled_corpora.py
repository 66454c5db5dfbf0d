"""Corpora that people have labelled, each split into two sides that share no document."""

import gzip
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from transformers import AutoTokenizer

from benchmarks.common import noise_images
from benchmarks.stand_in_texts import python_reference


class Text(NamedTuple):
    text: str
    labels: np.ndarray  # of each character: its word's supersense, or else its part of speech
    genre: str

    def token_labels(self, tokenizer):
        """A token belongs to the word that holds its last character."""
        encoded = tokenizer(self.text, return_offsets_mapping=True, verbose=False)
        return self.labels[[max(end - 1, 0) for _, end in encoded["offset_mapping"]]]


class Picture(NamedTuple):
    source: Path | Image.Image
    family: str


def read_semcor(path):
    """One JSON object a line: ``id``, ``text``, and ``words`` as [start, end, part, supersense]."""
    texts = []
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            labels = np.full(len(record["text"]), "", object)
            for start, end, part_of_speech, supersense, *_ in record["words"]:
                labels[start:end] = supersense or part_of_speech
            # The Brown Corpus names a document after its genre: br-k02 is fiction.
            texts.append(Text(record["text"], labels, genre=record["id"][3]))
    return texts


def read_families(images, path):
    table = pd.read_csv(path)
    return [Picture(images / file, family) for file, family in zip(table["file"], table["family"])]


def stand_in_texts():
    """For --quick. Their labels are only letters, and mean nothing."""
    texts = [text for text in python_reference() if len(text) > 300][:100]
    return [Text(text, np.array(list(text), object), str(i % 3)) for i, text in enumerate(texts)]


def stand_in_pictures():
    return [Picture(image, str(number % 5)) for number, image in enumerate(noise_images(24))]


def label_tokens(origins, texts, model):
    """Add each observed token's label and its document's genre to an extractor's origins."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    by_text = [text.token_labels(tokenizer) for text in texts]
    places = list(zip(origins["source"], origins["position"]))
    return origins.assign(
        label=[by_text[source][position] for source, position in places],
        genre=[texts[source].genre for source, _ in places],
    )
