"""A sentence-embedding model in ONNX form. Importing this needs the `semantic` extra."""

import hashlib
import os

import huggingface_hub
import huggingface_hub.errors
import numpy as np
import onnxruntime
import tokenizers
from numpy.typing import NDArray

from skillrack.paths import absolute_path

Vector = NDArray[np.float32]

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENS = 192
_CHARS = 2000
_CHINESE = "订单退款"


class Embedder:
    def __init__(self, model: str, base: str) -> None:
        """`model` is a folder, from `base`, or else a name on the Hugging Face hub."""
        weights, vocabulary = _locate(model, base, _WEIGHTS), _locate(model, base, ("tokenizer.json",))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The other cores are for calls.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self._tokenizer = tokenizers.Tokenizer.from_file(vocabulary).compile()
        self.reads_chinese = _CHINESE in self._tokenizer.decode(self._ids(_CHINESE)).replace(" ", "")
        with open(weights, "rb") as file:
            self.identity = hashlib.file_digest(file, "sha256").digest()

    def embed(self, text: str) -> Vector:
        """One text at a time: in a quantized model, a text's vector would depend on the others in its batch."""
        ids = np.array([self._ids(text[:_CHARS])], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run([self._output], {name: given[name] for name in self._inputs})[0][0]
        return unit(output.mean(axis=0) if output.ndim == 2 else output)

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, padding=None, truncation=tokenizers.Truncation(_TOKENS)).ids


def unit(vector: Vector) -> Vector:
    return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)


def _locate(model: str, base: str, names: tuple[str, ...]) -> str:
    folder = absolute_path(model, base)
    if os.path.isdir(folder):
        for name in names:
            if os.path.isfile(path := os.path.join(folder, name)):
                return path
    elif os.path.isabs(model) or model.startswith((".", "~")):
        raise FileNotFoundError(f"there is no folder {folder}")
    else:
        for is_offline in (True, False):  # Once it is downloaded, a launch needs no network.
            for name in names:
                try:
                    return huggingface_hub.hf_hub_download(model, name, local_files_only=is_offline)
                except huggingface_hub.errors.EntryNotFoundError as error:
                    if not is_offline and isinstance(error, huggingface_hub.errors.LocalEntryNotFoundError):
                        raise ConnectionError("it is no folder here, and the hub did not give it") from None
    raise FileNotFoundError(f"it has no {' or '.join(names)}")
