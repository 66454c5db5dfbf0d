import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from topics import Topics

from skdpmi import ConceptScorer, NeuronSplitter, TextActivationExtractor

TOPICS = [1], [2, 3], [4, 5, 6], []


def frame(world):
    columns = [f"in:{i}" for i in range(200)] + [f"mlp:{i}" for i in range(4)]
    return pd.DataFrame(np.vstack([world.units, world.neurons(*TOPICS)]).T, columns=columns)


@pytest.fixture(scope="module")
def splitter():
    world = Topics(0)
    return NeuronSplitter(context="in:*", neurons="mlp:*").fit(
        frame(world), documents=world.documents
    )


def test_parts_follow_the_topics_in_new_inputs(splitter):
    world = Topics(1)
    parts = pd.DataFrame(splitter.transform(frame(world)), columns=splitter.get_feature_names_out())
    assert parts.columns[:5].tolist() == [
        "mlp:0/0",
        "mlp:0/rest",
        "mlp:1/0",
        "mlp:1/1",
        "mlp:1/rest",
    ]
    assert splitter.parents_.tolist() == [200] * 2 + [201] * 3 + [202] * 4 + [203]
    concepts = splitter.parts_.query("concept >= 0").index
    found = [set(world.topics[parts[name] > 0]) for name in concepts]
    assert sorted(map(list, found)) == [[topic] for topic in range(1, 7)]
    assert (parts.filter(like="rest") > 0).sum(axis=None) < 0.02 * (parts > 0).sum(axis=None)


def test_parts_add_up_exactly_and_strangers_go_to_the_rest(splitter):
    world = Topics(2)
    X = frame(world).astype(np.float32)
    X.iloc[:, 200:] = world.rng.normal(size=(len(X), 4)).astype(np.float32)
    parts = splitter.transform(X)
    assert parts.dtype == np.float32
    assert np.array_equal(splitter.inverse_transform(parts), X.iloc[:, 200:])
    is_stranger = ~np.isin(world.topics, TOPICS[1]) & (X["mlp:1"] > 0)
    assert (parts[is_stranger, 4] != 0).mean() > 0.95
    assert (parts[:, splitter.parts_["concept"] >= 0] >= 0).all()


def test_sparse_and_framed_output_agree(splitter):
    X = frame(Topics(1))
    expected = splitter.transform(X)
    other = NeuronSplitter(context=slice(200), neurons=np.arange(204) >= 200, sparse_output=True)
    other.fit(sparse.csr_array(frame(Topics(0))), documents=Topics(0).documents)
    parts = other.transform(sparse.csc_array(X))
    assert parts.nnz == np.count_nonzero(expected)
    assert np.array_equal(parts.toarray(), expected)
    assert np.array_equal(other.inverse_transform(parts).toarray(), X.iloc[:, 200:])
    framed = NeuronSplitter(context="in:*", neurons=["mlp:2", -3]).set_output(transform="pandas")
    assert framed.fit_transform(X).columns[[0, -1]].tolist() == ["mlp:2/0", "mlp:1/rest"]


def test_each_end_has_its_own_concepts():
    world = Topics(0)
    X = np.vstack([world.units, 2 * world.neurons([1]) - world.neurons([2])]).T
    splitter = NeuronSplitter(context=slice(200), neurons=200, scorer=ConceptScorer(ends="both"))
    parts = splitter.fit_transform(X)
    assert splitter.parts_["end"].tolist()[:2] == ["positive", "negative"]
    assert set(world.topics[parts[:, 1] != 0]) == {2}


def test_a_saved_splitter_is_the_same_and_holds_no_pickle(splitter, tmp_path):
    path, X = tmp_path / "parts.npz", frame(Topics(1))
    splitter.save(path)
    loaded = NeuronSplitter.load(path)
    assert np.array_equal(loaded.transform(X), splitter.transform(X))
    pd.testing.assert_frame_equal(loaded.parts_, splitter.parts_)
    with pytest.raises(FileExistsError):
        splitter.save(path)

    arrays = dict(np.load(path, allow_pickle=False))
    header = arrays["header"].tobytes().replace(b'"format_version": 2', b'"format_version": 9')
    np.savez(
        later := tmp_path / "later.npz", **arrays | {"header": np.frombuffer(header, np.uint8)}
    )
    with pytest.raises(ValueError, match="version 9"):
        NeuronSplitter.load(later)
    np.save(array := io.BytesIO(), np.arange(3))
    for content in (path.read_bytes()[:-500], b"", b"text", array.getvalue()):
        later.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or is not"):
            NeuronSplitter.load(later)


@pytest.mark.parametrize(
    ("choice", "message"),
    [("out:*", "matches no column"), ([204], "204 columns"), ([], "no column"), ([True], "mask")],
)
def test_a_wrong_choice_of_columns_is_named(choice, message):
    with pytest.raises(ValueError, match=message):
        NeuronSplitter(neurons=choice).fit(frame(Topics(0))[:50])


def test_between_an_extractor_and_a_classifier(gpt2_folder, texts):
    extractor = TextActivationExtractor(
        gpt2_folder, site=["mlp_in", "mlp_post"], layers=[1], rows="inputs", pooling="mean"
    )
    splitter = NeuronSplitter(context="*.c_fc:*", neurons="*.c_proj:*")
    labels = [len(text) > 250 for text in texts]
    pipeline = make_pipeline(extractor, splitter, LogisticRegression()).fit(texts, labels)
    assert pipeline.predict(texts[:5]).shape == (5,)
    assert pipeline[:-1].get_feature_names_out()[-1] == "transformer.h.1.mlp.c_proj:63/rest"
