"""A real transformer encoder, against ONNX Runtime. It downloads 90 MB."""

import numpy as np
import pytest

from lanewise.onnx import load


@pytest.mark.slow
def test_minilm_agrees_with_onnx_runtime():
    onnxruntime = pytest.importorskip("onnxruntime")
    path = pytest.importorskip("huggingface_hub").hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    runtime, session = load(path), onnxruntime.InferenceSession(path)
    random = np.random.default_rng(0)
    for batch, length in [(1, 9), (4, 61)]:
        inputs = {
            "input_ids": random.integers(0, 30522, (batch, length)),
            "attention_mask": (np.arange(length) < random.integers(3, length + 1, (batch, 1))).astype(np.int64),
            "token_type_ids": np.zeros((batch, length), np.int64),
        }
        (wanted,) = session.run(None, inputs)
        np.testing.assert_allclose(runtime.run(inputs)["last_hidden_state"], wanted, atol=5e-5, strict=True)
        assert "serves all sizes" in runtime.explain(inputs).note
