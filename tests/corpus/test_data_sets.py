"""A data set is read as its user sees it."""

import io

import datasets
import numpy as np
import pytest
import torch
from tiny_models import assert_close, tiny, word_tokenizer

from skdpmi import ActivationExtractor, ImageActivationExtractor, TextActivationExtractor, profile
from skdpmi.corpus import _sources, open_dataset

IDENTITY = torch.nn.Sequential(torch.nn.Identity())


def read(inputs):
    return ActivationExtractor(IDENTITY, site="0", rows="inputs").transform(inputs)


def test_a_transform_applies_and_may_read_other_columns():
    stored = datasets.Dataset.from_dict({"raw": [[1.0, 2.0], [3.0, 4.0]], "gain": [1.0, 10.0]})

    def scale(rows):
        return {"pixel_values": torch.tensor(rows["raw"]) * torch.tensor(rows["gain"])[:, None]}

    assert_close(read(stored.with_transform(scale)), [[1, 2], [30, 40]])


def test_a_streams_column_is_bounded(monkeypatch):
    monkeypatch.setattr(_sources, "MAX_STREAMED", 5)
    stream = datasets.Dataset.from_dict({"values": np.eye(9).tolist()}).to_iterable_dataset()
    with pytest.warns(UserWarning, match="first 5 documents"):
        assert len(read(stream["values"])) == 5


def test_a_corrupt_image_in_a_stream_is_left_out(resnet_folder, images):
    file = io.BytesIO()
    images[0].save(file, "PNG")
    rows = {"image": [{"bytes": content, "path": None} for content in (b"no", file.getvalue())]}
    stream = datasets.Dataset.from_dict(
        rows, datasets.Features(image=datasets.Image())
    ).to_iterable_dataset()
    extractor = ImageActivationExtractor(resnet_folder)
    with pytest.warns(UserWarning, match="left out"):
        assert set(extractor.origins(stream)["source"]) == {1}
    with (
        pytest.warns(UserWarning, match="left out"),
        pytest.raises(ValueError, match="that can be read"),
    ):
        extractor.origins(stream.take(1))


def test_a_saved_split_is_not_taken_for_another(tmp_path):
    datasets.Dataset.from_dict({"text": ["a"]}, split="train").save_to_disk(tmp_path)
    assert open_dataset(tmp_path, "train", None).name.endswith("(train)")
    with pytest.raises(ValueError, match=r"single split \(train\)"):
        open_dataset(tmp_path, "test", None)


def test_a_long_text_is_sampled_throughout_and_hardly_tokenised(monkeypatch):
    words = np.char.add("w", np.random.default_rng(0).integers(59, size=(3, 40_000)).astype(str))
    texts, tokenizer, lengths = list(map(" ".join, words)), word_tokenizer(), []
    options, model = {"tokenizer": tokenizer, "max_observations": 3000}, tiny("llama")
    extractor = TextActivationExtractor(model, sampling="diverse", site="mlp_post", **options)
    origins = extractor.origins(texts)
    assert (words[origins["source"], origins["position"]] == origins["token"]).all()
    assert origins["source"].value_counts().min() > 700
    assert np.ptp(origins["position"]) > 20_000

    call = type(tokenizer).__call__
    monkeypatch.setattr(
        type(tokenizer),
        "__call__",
        lambda self, text, **more: lengths.append(len(text)) or call(self, text, **more),
    )
    examples = profile(model, texts, site="mlp_post", measurements=[], **options).examples("0:0")
    assert sum(lengths) < 0.1 * sum(map(len, texts))
    assert_close(examples["activation"].max(), extractor.transform(texts).iloc[0].max())
    assert set(examples["position"]) == {-1}
