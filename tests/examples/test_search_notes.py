"""examples/search_notes.py and its published model, which is downloaded."""

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import errors, hf_hub_download

import clarray as xp
from examples import search_notes


@pytest.fixture(scope="module")
def path():
    try:
        return hf_hub_download(search_notes.REPOSITORY, "onnx/model.onnx")
    except errors.LocalEntryNotFoundError:
        pytest.skip("the model hub cannot be reached")


def test_padded_batches_give_onnx_runtimes_embeddings(path):
    tokens = [[101, *range(2000, 2000 + count), 102] for count in (9, 3, 6)]
    found, session = (
        search_notes.embed(xp.onnx.load(path), tokens),
        onnxruntime.InferenceSession(path),
    )
    for vector, row in zip(found.get(), tokens, strict=True):
        ids = np.array([row], np.int64)
        feeds = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        total = session.run(None, feeds)[0][0].sum(axis=0, dtype=float)
        np.testing.assert_allclose(vector, total / np.linalg.norm(total), atol=1e-6)


def test_a_passage_is_found_by_its_meaning(path, tmp_path, capsys):
    text = "Knead the dough.\n\nThe puppy barked at the postman.\n\nTaxes are due in May.\n"
    (tmp_path / "notes.txt").write_text(text)
    assert search_notes.main([str(tmp_path), "a noisy dog", "--top", "1"]) == 0
    assert capsys.readouterr().out.endswith("notes.txt:3\n      The puppy barked at the postman.\n")
