"""Files as users save them."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

from skdpmi.extraction import read_texts
from skdpmi.extraction._saved import read_activations

TEXTS = ["Hello, world; again", "naïve 文字"]
A = np.array([[0.5, -1.25, 2], [1.5, 0.25, -3], [2.5, 8, 1], [0.75, 1, 4]])
FRAME = pd.DataFrame(A, columns=["a", "b", "c"])


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffHello, world; again\r\nnaïve 文字\r\n"),
        ("a.jsonl", '{"Text": "Hello, world; again"}\n\n{"Text": "naïve 文字", "id": 2}'),
        ("a.csv", 'id,text\n1,"Hello, world; again"\n\n,\n2,naïve 文字'),
        ("a.CSV", 'My corpus;\n\nID; TEXT \n1;"Hello, world; again"\n2;naïve 文字'),
        ("a.tsv", "text\tid\nHello, world; again\t1\nnaïve 文字\t2"),
        ("a.parquet", pd.DataFrame({"text": TEXTS}).to_parquet()),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_texts(name, content, tmp_path):
    assert list(read_texts(written(tmp_path, name, content))) == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "naïve".encode("latin-1"), "not UTF-8"),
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


SAVED = {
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
    "tabs.tsv": FRAME.to_csv(sep="\t"),
    "index.parquet": FRAME.set_axis([7, 2, 9, 0]).to_parquet(),
    "reset index.parquet": FRAME.reset_index().to_parquet(),
    "plain.npy": npy(A),
    "batched.npy": npy(A.reshape(2, 2, 3).astype(np.float16)),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_activations(name, tmp_path):
    values, labels, how = read_activations(written(tmp_path, name, SAVED[name]))
    assert np.array_equal(values, A.T)
    assert list(map(str, labels)) in (list("abc"), list("012"))
    assert "3 neurons on 4 inputs, one row per input" in how


def test_an_array_is_mapped_not_loaded(tmp_path):
    assert isinstance(read_activations(written(tmp_path, "a.npy", npy(A)))[0], np.memmap)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_safetensors(dtype, tmp_path):
    save_file(
        {"ids": torch.arange(5), "mlp": torch.tensor(A).to(dtype)},
        path := tmp_path / "a.safetensors",
    )
    assert np.array_equal(read_activations(path, key="mlp")[0], A.T)
    with pytest.raises(ValueError, match="Choose one with --key"):
        read_activations(path)


def test_rows_that_are_neurons(tmp_path):
    path = written(tmp_path, "a.csv", FRAME.T.rename_axis("neuron").to_csv())
    with pytest.raises(ValueError, match="Pass --rows neurons"):
        read_activations(path)
    values, labels, _ = read_activations(path, rows="neurons")
    assert (values.tolist(), list(labels)) == (A.T.tolist(), list("abc"))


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
    ],
    ids=lambda value: value if len(value) < 15 else "",
)
def test_bad_saved_activations(name, content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_activations(written(tmp_path, name, content))
