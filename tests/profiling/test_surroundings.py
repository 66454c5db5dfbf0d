"""Nothing that a checkpoint, a template, a file system or the day sets changes or ends a run."""

import copy
import os
import sys
from datetime import datetime
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import transformers

from skdpmi import TextActivationExtractor, load_profile, profile
from skdpmi.corpus import Chat
from skdpmi.extraction._text._templates import rendered

QUICK = {"layers": [0], "measurements": "mixtures"}


def test_the_day_does_not_change_a_chat(make_gpt2, tokenizer):
    dated = copy.deepcopy(tokenizer)
    dated.chat_template = "{{ strftime_now('%d %B') }}: {{ messages[0].content }}"
    extractor = TextActivationExtractor(make_gpt2(), tokenizer=dated, layers=[1])
    frames = []
    for month in (3, 12):
        with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
            clock.now.return_value = datetime.fromisoformat(f"2026-{month:02}-05")
            frames.append(extractor.transform([[{"role": "user", "content": "the same words"}]]))
    pd.testing.assert_frame_equal(*frames)
    chat = Chat([{"role": "user", "content": "hello"}])
    assert rendered(dated, chat, index=0).text == "01 January: hello"


def test_a_checkpoints_settings_do_not_change_what_the_model_writes(make_gpt2, tokenizer):
    plain, particular = make_gpt2(), make_gpt2()
    settings = {"no_repeat_ngram_size": 1, "return_dict_in_generate": True, "max_time": 1e-6}
    particular.generation_config.update(**settings)
    observed = [
        profile(model, tokenizer=tokenizer, max_observations=300, **QUICK).manifest["observed"]
        for model in (plain, particular)
    ]
    assert observed[0] == observed[1]
    assert particular.generation_config.no_repeat_ngram_size == 1


class MistralCommonBackend:
    """Like that class, it has no offsets, and a method where others have their added tokens."""

    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        if name.startswith("_") or name in ("is_fast", "backend_tokenizer"):
            raise AttributeError(name)
        return getattr(self.inner, name)

    def __len__(self):
        return len(self.inner)

    def __call__(self, text, return_offsets_mapping=False, **options):
        assert not return_offsets_mapping
        return transformers.BatchEncoding(dict(self.inner(text, **options)))

    def added_tokens_decoder(self):
        raise NotImplementedError


def test_mistrals_own_tokenizer_gives_what_a_fast_one_does(make_gpt2, tokenizer, texts):
    fast, own_kind = (
        profile(make_gpt2(), texts[:10], tokenizer=given, **QUICK)
        for given in (tokenizer, MistralCommonBackend(tokenizer))
    )
    pd.testing.assert_frame_equal(fast.scores, own_kind.scores)


def test_names_that_are_not_utf8_are_kept_with_escapes(resnet_folder, images, tmp_path):
    folder = tmp_path / os.fsdecode(b"\xe9t\xe9")
    folder.mkdir()
    for number, image in enumerate(images):
        image.save(folder / os.fsdecode(b"caf\xe9%d.png" % number))
    profile(resnet_folder, folder, layers=[0], out=tmp_path / "out")
    loaded = load_profile(tmp_path / "out")
    assert loaded.manifest["corpus"] == "\\xe9t\\xe9"
    assert loaded.examples("0:0")["file"].str.startswith("caf\\xe9").all()


def test_a_profile_writes_nothing_outside_its_folder(tokenizer, tmp_path):
    """The layer's inputs alone take 40 MB, until the embedding is fitted."""
    config = transformers.GPT2Config(n_embd=512, n_inner=32, n_layer=1, n_head=2, vocab_size=400)
    model = transformers.GPT2Model(config)
    ids = np.random.default_rng(0).integers(1, 400, (160, 128)).tolist()
    profile(model, ids[:4], tokenizer=tokenizer)  # this compiles the kernels, which are cached
    written, is_watching = [], True

    def note(event, arguments):
        if is_watching and event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            written.append(arguments[0])

    sys.addaudithook(note)  # which cannot be taken away again
    try:
        profile(model, ids, tokenizer=tokenizer, out=tmp_path)
    finally:
        is_watching = False
    assert written
    assert [name for name in written if not Path(name).is_relative_to(tmp_path)] == []
