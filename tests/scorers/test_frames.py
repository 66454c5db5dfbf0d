"""What an extractor's frame brings reaches the scorer, or else the frame is refused."""

import io
import pickle

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from skdpmi import ConceptScorer, NeuronSelector, TextActivationExtractor, profile


@pytest.fixture(scope="module")
def extractor(wordy_gpt2, tokenizer):
    def make(**options):
        return TextActivationExtractor(wordy_gpt2, tokenizer=tokenizer, **options)

    return make


@pytest.fixture(scope="module")
def frame(extractor, texts):
    return extractor(neurons_per_layer=12).transform(texts)


@pytest.fixture(scope="module")
def expected(wordy_gpt2, tokenizer, texts):
    options = {"tokenizer": tokenizer, "neurons_per_layer": 12, "measurements": "concepts"}
    return profile(wordy_gpt2, texts, **options).scores


def described(frame, **options):
    return ConceptScorer().fit(frame, **options).describe(frame)


def assert_agrees(found, expected):
    expected = expected.loc[found.index]
    assert found["verdict"].tolist() == expected["verdict"].tolist()
    for name in ("polysemanticity", "confidence"):
        assert found[name].to_numpy() == pytest.approx(expected[name], abs=5e-3, nan_ok=True)


def test_the_defaults_give_a_profiles_verdicts(frame, expected):
    assert expected["verdict"].nunique() > 1
    assert_agrees(described(frame), expected)


def test_a_fold_without_a_layers_rows_still_describes_it_by_its_input(frame, expected):
    scorer = ConceptScorer().fit(frame.iloc[:12])
    assert_agrees(scorer.describe(frame.iloc[12:]), expected)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_a_selector_in_a_pipeline_sees_what_a_profile_does(extractor, texts, expected, output):
    first = extractor(neurons_per_layer=12, rows="inputs").set_output(transform=output)
    selector = make_pipeline(first, NeuronSelector(ConceptScorer())).fit(texts)[-1]
    assert selector.scores_ == pytest.approx(expected["polysemanticity"], abs=5e-3, nan_ok=True)


def test_only_the_whole_frame_pickles_with_its_layers_inputs(frame, expected):
    assert_agrees(described(pickle.loads(pickle.dumps(frame))), expected)
    for part in (frame.iloc[:1], frame.mean(axis=1)):
        bare = part.copy()
        bare.attrs = {}
        assert len(pickle.dumps(part)) < len(pickle.dumps(bare)) + 10_000


LOSSES = {
    "parquet": lambda frame: pd.read_parquet(io.BytesIO(frame.iloc[:, :300].to_parquet())),
    "csv": lambda frame: pd.read_csv(io.StringIO(frame.T.to_csv()), index_col=0).T,
    "pickled part": lambda frame: pickle.loads(pickle.dumps(frame.iloc[:5])),
    "renamed neurons": lambda frame: frame.reset_index(drop=True),
    "renamed inputs": lambda frame: frame.T.reset_index(drop=True).T,
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_a_frame_that_has_lost_its_inputs_is_refused_with_the_remedy(frame, lose):
    with pytest.raises(ValueError, match=r"lost the inputs.*context="):
        ConceptScorer().fit(lose(frame))


@pytest.mark.parametrize("pooling", [None, "mean"])
def test_joined_frames_are_refused(extractor, texts, pooling):
    frames = [extractor(layers=[layer], pooling=pooling).transform(texts) for layer in (0, 1)]
    with pytest.raises(ValueError, match="lost the inputs"):
        ConceptScorer().fit(pd.concat(frames))


def test_the_remedy_gives_the_same_verdicts(extractor, frame, texts, expected):
    stored = pickle.loads(pickle.dumps(frame.iloc[:12]))
    context = extractor(site="mlp_in", layers=[0]).transform(texts)
    assert_agrees(described(stored, context=context), expected)
