"""The task of the scenario `inference`: a text's embedding, by a transformer under ONNX Runtime."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

MODEL = Path(__file__).parent / "model"
MOST_TOKENS = 256
TOLERANCE = 1e-3
"""Of the distance between two unit vectors. Other CPUs round differently, and other texts are about 1 apart."""


@cache
def load(folder: Path) -> tuple[Any, Any]:
    """The tokenizer, and a session of one thread, since a worker stands for one core."""
    import onnxruntime
    from tokenizers import Tokenizer

    graphs = sorted(folder.rglob("*.onnx"))
    if len(graphs) != 1 or not (folder / "tokenizer.json").exists():
        raise FileNotFoundError("the model needs tokenizer.json and one .onnx file; see workload.function.model_files")
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
    tokenizer.padding = None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return tokenizer.compile(), onnxruntime.InferenceSession(graphs[0], options, providers=["CPUExecutionProvider"])


def embed(text: bytes, *, folder: Path = MODEL) -> bytes:
    """The mean of the tokens' vectors, at length 1, as float32. A classifier's scores are scaled likewise."""
    tokenizer, session = load(folder)
    encoding = tokenizer.encode(text.decode())
    known = {"input_ids": encoding.ids, "attention_mask": encoding.attention_mask, "token_type_ids": encoding.type_ids}
    feed = {each.name: np.array([known[each.name][:MOST_TOKENS]], np.int64) for each in session.get_inputs()}
    output = session.run(None, feed)[0]
    vector = output.reshape(-1, output.shape[-1]).mean(axis=0)
    return bytes((vector / np.linalg.norm(vector)).astype("<f4").tobytes())


def is_close(claimed: bytes, recomputed: bytes) -> bool:
    if len(claimed) != len(recomputed):
        return False
    return bool(np.linalg.norm(np.frombuffer(claimed, "<f4") - np.frombuffer(recomputed, "<f4")) <= TOLERANCE)
