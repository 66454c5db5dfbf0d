"""Files as users save them."""

import bz2
import gzip
import io
import json
import lzma

import numpy as np
import pandas as pd
import pyarrow
import pytest
import torch
from safetensors.torch import save_file

from skdpmi.extraction import read_activations, read_texts
from skdpmi.extraction._saved import _arrays

TEXTS = ["Hello, world; again", "naïve 文字"]
A = np.array([[0.5, -1.25, 2], [1.5, 0.25, -3], [2.5, 8, 1], [0.75, 1, 4]])
LINES = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()
FRAME = pd.DataFrame(A, columns=["a", "b", "c"])


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffHello, world; again\r\nnaïve 文字\r\n"),
        ("a.jsonl", '{"Text": "Hello, world; again"}\n\n{"Text": "naïve 文字", "id": 2}'),
        ("a.csv", 'id,text\n1,"Hello, world; again"\n\n,\n2,naïve 文字'),
        ("a.CSV", 'My corpus;\n\nID; TEXT \n1;"Hello, world; again"\n2;naïve 文字'),
        ("a.tsv", "text\tid\nHello, world; again\t1\nnaïve 文字\t2"),
        ("one column.tsv", "Text\nHello, world; again\nnaïve 文字"),
        ("a.csv", "a,b|text\n1,2|Hello, world; again\n3|naïve 文字"),
        ("a.txt.bz2", bz2.compress("\n".join(TEXTS).encode())),
        ("a.jsonl.gz", gzip.compress(LINES[:9]) + gzip.compress(LINES[9:])),
        ("a.json.zst", pyarrow.compress(LINES, "zstd", asbytes=True)),
        ("a.txt.xz", lzma.compress("\n".join(TEXTS).encode())),
        ("shard-007", LINES),
        ("a.json", json.dumps([{"text": text} for text in TEXTS], indent=2)),
        ("a.parquet", pd.DataFrame({"text": TEXTS}).to_parquet()),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_texts(name, content, tmp_path):
    assert list(read_texts(written(tmp_path, name, content))) == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "fine\nnaïve".encode("latin-1"), r"not UTF-8.*na\\xefve"),
        ("a.jsonl.gz", gzip.compress(LINES)[:-12], "truncated"),
        ("a.jsonl.zst", pyarrow.compress(LINES, "zstd", asbytes=True)[:-5], "truncated"),
        ("a.jsonl.gz", gzip.compress(LINES + b'{"text": {}}'), r"Line 3 of .*gz holds a dict"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b', "Line 2 .* cut short"),
        ("a.jsonl", '{"body": "a"}', "no columns 'text' among \\['body'\\]"),
        ("a.jsonl", '{"text": 3}', "not text"),
        ("a.csv", 'id,text\n1,"cut', "cut short"),
        ("a.csv", "id,text\n1,a,b", "3 fields"),
        ("a.csv", "id,body\n1,a", "--column"),
        ("a.parquet", FRAME.to_parquet()[:-20], "truncated"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_bad_texts(name, content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        list(read_texts(written(tmp_path, name, content)))


@pytest.mark.parametrize(
    "texts", [['"Go', "on", 'home"'], ['"Go," I said.', 'A 5" nail'], ['"Whole"  ']]
)
def test_a_tsv_may_quote_nothing_or_quote_properly(texts, tmp_path):
    bare = "text\tid\n" + "".join(f"{text}\t1\n" for text in texts)
    assert list(read_texts(written(tmp_path, "a.tsv", bare))) == texts
    texts = [*texts, "two\nlines"]
    quoted = pd.DataFrame({"id": 1, "text": texts}).to_csv(sep="\t", index=False)
    assert list(read_texts(written(tmp_path, "b.tsv", quoted))) == texts


SAVED = {
    "compressed.csv.gz": gzip.compress(FRAME.to_csv().encode()),
    "vectors.parquet": pd.DataFrame({"token": list("wxyz"), "vector": list(A)}).to_parquet(),
    "by text.parquet": pd.DataFrame({"vectors": [A[:3].tolist(), A[3:].tolist()]}).to_parquet(),
    "vectors.csv": pd.DataFrame({"vector": A.tolist()}).to_csv(),
    "padded.npy": npy(np.insert(A, [1, 1], 0, axis=0).reshape(2, 3, 3)),
    "padded left.npy": npy(np.insert(A, [0, 2], np.nan, axis=0).reshape(2, 3, 3)),
    "plain.csv": FRAME.to_csv(index=False),
    "index.csv": FRAME.to_csv(),
    "shuffled index.csv": FRAME.set_axis([7, 2, 9, 0]).to_csv(),
    "index saved twice.csv": pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "named index.csv": FRAME.rename_axis("id").to_csv(),
    "numbered columns.csv": pd.DataFrame(A).to_csv(),
    "no header.csv": FRAME.to_csv(index=False, header=False),
    "tokens.csv": FRAME.assign(token=list("wxyz")).to_csv(index=False),
    "european.csv": "\ufeff"
    + FRAME.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "title.csv": "Layer 6,,\n,,\n" + FRAME.to_csv(index=False).replace("\n", "\n\n") + ",,\n",
    "savetxt.csv": FRAME.to_csv(index=False, header=False, sep=" ", float_format="%.6e"),
    "R.csv": FRAME.set_axis(list("wxyz")).to_csv(index_label=False),
    "title with commas.csv": "GPT-2, layer 6\n"
    + FRAME.to_csv(sep=";", decimal=",", header=False, index=False),
    "separators as tokens.csv": FRAME.assign(token=[";", "\n", "|", "\t"]).to_csv(index=False),
    "printed vectors.csv": pd.DataFrame({"vector": list(A)}).to_csv(index=False),
    "tabs.tsv": FRAME.to_csv(sep="\t"),
    "index.parquet": FRAME.set_axis([7, 2, 9, 0]).to_parquet(),
    "reset index.parquet": FRAME.reset_index().to_parquet(),
    "plain.npy": npy(A),
    "batched.npy": npy(A.reshape(2, 2, 3).astype(np.float16)),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_activations(name, tmp_path):
    saved = read_activations(written(tmp_path, name, SAVED[name]))
    assert np.array_equal(saved.values, A.T)
    assert list(map(str, saved.neurons)) in (list("abc"), list("012"))
    assert "3 neurons on 4 inputs, one row per input" in saved.description


def test_an_array_is_mapped_not_loaded(tmp_path):
    assert isinstance(read_activations(written(tmp_path, "a.npy", npy(A))).values, np.memmap)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_safetensors(dtype, tmp_path):
    path = tmp_path / "a.safetensors"
    save_file({"ids": torch.arange(5), "mlp": torch.tensor(A).to(dtype)}, path)
    assert np.array_equal(read_activations(path, key="mlp").values, A.T)
    with pytest.raises(ValueError, match="Choose one with --key"):
        read_activations(path)


def test_a_saved_attention_mask_is_honoured(tmp_path):
    mask = torch.tensor([[1, 1], [1, 0]])
    save_file(
        {"attention_mask": mask, "h": torch.tensor(A).reshape(2, 2, 3)}, tmp_path / "a.safetensors"
    )
    assert np.array_equal(read_activations(tmp_path / "a.safetensors").values, A[:3].T)


def test_zeros_within_a_text_are_not_padding(tmp_path):
    path = written(tmp_path, "a.npy", npy(np.insert(A, [1, 4], 0, axis=0).reshape(2, 3, 3)))
    with pytest.warns(UserWarning, match="2 positions are zero"):
        assert read_activations(path).values.shape == (3, 6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_large_array_is_transposed_on_disk(dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(_arrays, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(_arrays, "BAND_ROWS", 8)
    tensor = torch.randn(9, 20, 7).to(dtype)
    tensor[::2, 15:] = 0
    path = tmp_path / "a.safetensors"
    save_file({"h": tensor}, path)
    values = read_activations(path, scratch=tmp_path).values
    assert np.array_equal(values, tensor[tensor.any(2)].float().T)
    assert (isinstance(values, np.memmap), values[0].flags.c_contiguous) == (True, True)
    assert list(tmp_path.iterdir()) == [path]


def test_vectors_beside_numbers_need_a_key(tmp_path):
    path = written(tmp_path, "a.parquet", FRAME.assign(h=list(2 * A)).to_parquet())
    with pytest.raises(ValueError, match=r"vectors in \['h'\].*--key"):
        read_activations(path)
    assert np.array_equal(read_activations(path, key="h").values, 2 * A.T)


def test_rows_that_are_neurons(tmp_path):
    path = written(tmp_path, "a.csv", FRAME.T.rename_axis("neuron").to_csv())
    with pytest.raises(ValueError, match="Pass --rows neurons"):
        read_activations(path)
    saved = read_activations(path, rows="neurons")
    assert (saved.values.tolist(), list(saved.neurons)) == (A.T.tolist(), list("abc"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", npy(A)[:-8], "truncated"),
        ("a.npy", npy(np.array([[{}, {}]])), "holds objects"),
        ("a.npy", npy(A[0]), "expected a matrix"),
        ("a.safetensors", b"\x40\0\0\0\0\0\0\0{", "truncated"),
        ("a.parquet", FRAME.to_parquet()[:-20], "truncated"),
        ("a.pt", b"", "Pickles are never read"),
        ("a.csv", "", "empty"),
        ("a.csv", SAVED["plain.csv"][:-6], "truncated"),
        ("a.csv", SAVED["plain.csv"] + "1,2,3,4\n", "different lengths"),
        ("a.csv", SAVED["plain.csv"].replace("8.0", "oops"), "Column 'b' .* 'oops' in data row 3"),
        ("a.csv", "17,4,90\n" + SAVED["no header.csv"], "--header or --no-header"),
        ("a.csv", "a\n0,5\n1,25\n2,5\n", "one with a decimal comma"),
        ("a.csv", "a;b\n1,234;3\n7;3\n2,000;3\n", "separator of thousands"),
        ("a.csv", "a;b\n1 234;3\n7;3\n2 000;3\n", "separator of thousands"),
        ("a.csv", "a,b\n1.5,−2.5\n2.5,−3.5\n", "Column 'b' .* '−2.5' in data row 1"),
        ("a.csv", "input,a\n0:1,1.5\n0:2,2.5\nTotal,4.0\n", "one has 'Total'"),
        ("a.csv", "0\n1.5\n2.5\n", "--header or --no-header"),
        ("a.csv", "80,512\n3,-4\n9,2\n", "--header or --no-header"),
        ("a.csv", 'id,h\nx,"[1.5 2.5 ... 4.5]"\n', "row 1 .* no whole vector"),
    ],
    ids=lambda value: value if len(value) < 15 else "",
)
def test_bad_saved_activations(name, content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_activations(written(tmp_path, name, content))


@pytest.mark.parametrize("cells", [("1,234.5", "7.5", "2,000.0"), ("1.234,5", "7,5", "2.000,0")])
def test_separators_of_thousands_are_read_where_they_are_certain(cells, tmp_path):
    table = "a;b\n" + "".join(f"{cell};3\n" for cell in cells)
    saved = read_activations(written(tmp_path, "a.csv", table))
    assert saved.values[0].tolist() == [1234.5, 7.5, 2000]


# In each of these files, the first of A's four rows is one document, and the others are another.
PADDED = np.insert(A, [1, 1], 0, axis=0).reshape(2, 3, 3)
LABELLED = FRAME.set_axis(pd.Index(["4:1", "7:1", "7:2", "7:3"], name="input"))
STORIES = FRAME.assign(Story=[5, 2, 2, 2])
BY_TOKEN = pd.DataFrame({"h": [A[:1].tolist(), A[1:].tolist()]})
BY_PASSAGE = pd.DataFrame({"h": [A[:1].tolist(), A[1:3].tolist(), A[3:].tolist()], "n": [9, 1, 1]})
WITH_DOCUMENTS = {
    "padded.npy": (npy(PADDED), {}),
    "neurons first.npy": (npy(PADDED.transpose(2, 0, 1).copy()), {"rows": "neurons"}),
    "tokens.parquet": (BY_TOKEN.to_parquet(), {}),
    "passages.parquet": (BY_PASSAGE.to_parquet(), {"documents": "n"}),
    "labels.csv": (LABELLED.to_csv(), {}),
    "labels saved twice.csv": (LABELLED.reset_index().to_csv(), {}),
    "labels.parquet": (LABELLED.to_parquet(), {}),
    "labels by neuron.csv": (LABELLED.T.rename_axis("neuron").to_csv(), {"rows": "neurons"}),
    "labels by neuron.parquet": (LABELLED.T.to_parquet(), {"rows": "neurons"}),
    "column.csv": (STORIES.to_csv(), {"documents": "story"}),
    "index.parquet": (STORIES.set_index("Story").to_parquet(), {"documents": "story"}),
}


@pytest.mark.parametrize("name", WITH_DOCUMENTS)
def test_each_observation_keeps_its_document(name, tmp_path):
    content, options = WITH_DOCUMENTS[name]
    saved = read_activations(written(tmp_path, name, content), **options)
    assert np.array_equal(saved.values, A.T)
    assert pd.factorize(saved.documents)[0].tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("name", ["plain.npy", "tokens.csv", "vectors.parquet"])
def test_no_documents_are_made_up(name, tmp_path):
    assert read_activations(written(tmp_path, name, SAVED[name])).documents is None


@pytest.mark.parametrize(
    ("name", "content", "rows", "message"),
    [
        ("a.npy", npy(A), None, "has no columns"),
        ("a.csv", FRAME.to_csv(), None, "no columns 'story' for --documents"),
        ("a.csv", FRAME.assign(story=["a", None, "b", "b"]).to_csv(), None, "row 2 .* no 'story'"),
        ("a.csv", STORIES.to_csv(), "neurons", "cannot be neurons"),
    ],
    ids=["array", "absent", "empty cell", "neurons"],
)
def test_a_bad_column_of_documents(name, content, rows, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_activations(written(tmp_path, name, content), rows=rows, documents="story")
