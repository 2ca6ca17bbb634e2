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

_WEIGHTS_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER_FILES = ("tokenizer.json",)
_MAX_TOKENS = 192
_MAX_CHARS = 2000
_CHINESE_SAMPLE = "订单退款"
_LOG_ERRORS_ONLY = 3


class Embedder:
    """Turns a text into a vector of length one. Texts that mean much the same get vectors that lie close."""

    def __init__(self, model: str, base: str) -> None:
        """Load `model`, which is a folder, relative to `base`, or else a name on the Hugging Face hub."""
        weights_file = _find_file(model, base, _WEIGHTS_FILES)
        tokenizer_file = _find_file(model, base, _TOKENIZER_FILES)

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The other cores are for calls.
        options.log_severity_level = _LOG_ERRORS_ONLY
        self._session = onnxruntime.InferenceSession(weights_file, options, providers=["CPUExecutionProvider"])
        self._input_names = [node.name for node in self._session.get_inputs()]
        output_names = [node.name for node in self._session.get_outputs()]
        self._output_name = output_names[0]
        if "sentence_embedding" in output_names:
            self._output_name = "sentence_embedding"

        self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file).compile()
        round_trip = self._tokenizer.decode(self._token_ids(_CHINESE_SAMPLE))
        self.reads_chinese = _CHINESE_SAMPLE in round_trip.replace(" ", "")
        """Whether the model's vocabulary has Chinese in it."""

        with open(weights_file, "rb") as file:
            self.identity = hashlib.file_digest(file, "sha256").digest()
            """A hash of the weights, which tells this model's vectors from another's."""

    def embed(self, text: str) -> Vector:
        """Return a text's vector.

        It takes one text at a time: in a quantized model, a text's vector would depend on the others in its batch.
        """
        ids = np.array([self._token_ids(text[:_MAX_CHARS])], dtype=np.int64)
        available = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs = {name: available[name] for name in self._input_names}
        [batch] = self._session.run([self._output_name], inputs)
        output = batch[0]
        if output.ndim == 2:  # The model gives a vector for each token.
            output = output.mean(axis=0)
        return normalize(output)

    def _token_ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, padding=None, truncation=tokenizers.Truncation(_MAX_TOKENS)).ids


def normalize(vector: Vector) -> Vector:
    """Scale a vector to length one. A vector of zeros stays as it is."""
    length = np.linalg.norm(vector) or 1
    return (vector / length).astype(np.float32)


def _find_file(model: str, base: str, names: tuple[str, ...]) -> str:
    """Return the path of the first of these files that the model has, in its folder or on the hub."""
    folder = absolute_path(model, base)
    if os.path.isdir(folder):
        path = _find_in_folder(folder, names)
    elif os.path.isabs(model) or model.startswith((".", "~")):
        raise FileNotFoundError(f"there is no folder {folder}")
    else:
        # Once it is downloaded, a launch needs no network.
        path = _find_on_hub(model, names, cached_only=True)
        if path is None:
            path = _find_on_hub(model, names, cached_only=False)
    if path is None:
        raise FileNotFoundError(f"it has no {' or '.join(names)}")
    return path


def _find_in_folder(folder: str, names: tuple[str, ...]) -> str | None:
    for name in names:
        path = os.path.join(folder, name)
        if os.path.isfile(path):
            return path
    return None


def _find_on_hub(model: str, names: tuple[str, ...], *, cached_only: bool) -> str | None:
    for name in names:
        try:
            return huggingface_hub.hf_hub_download(model, name, local_files_only=cached_only)
        except huggingface_hub.errors.LocalEntryNotFoundError:
            if not cached_only:
                raise ConnectionError("it is no folder here, and the hub did not give it") from None
        except huggingface_hub.errors.EntryNotFoundError:
            continue  # The hub answered that the model has no file of this name.
    return None
