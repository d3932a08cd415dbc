"""Opens a transformer from Hugging Face or a folder, and exports it so that it runs without torch."""

import hashlib
import logging
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from rumorwatch.errors import RumorwatchError, first_line
from rumorwatch.models.encoders.encoder import Encoder
from rumorwatch.models.encoders.tables import TOKENIZER
from rumorwatch.models.encoders.tokenizer import with_settings
from rumorwatch.models.encoders.transformer import GRAPH
from rumorwatch.models.extra import require_train_extra
from rumorwatch.sources.storage.cache import CacheEntry
from rumorwatch.sources.storage.entries import FileFingerprints
from rumorwatch.training.encoders.hub import fetch

log = logging.getLogger("rumorwatch")

MAX_TOKENS = 128
# An ONNX graph in one file holds at most 2 GiB.
MAX_PARAMETERS = 450_000_000
_EXPORTED = "onnx/model.onnx"
_FILES = ["config.json", "model*.safetensors*", "tokenizer*", "special_tokens_map.json", "vocab.*", "merges.txt"]


def from_hub(name: str) -> Encoder:
    require_train_extra(f"exporting the encoder {name}")
    return fetch(name, _FILES, lambda folder: from_folder(folder, name))


def from_exported(name: str) -> Encoder:
    """Opens a model that Hugging Face already has in ONNX, which needs no torch."""

    def open_folder(folder: Path) -> Encoder:
        try:
            tokenizer = _limited((folder / TOKENIZER).read_bytes(), MAX_TOKENS)
            return Encoder.of(name, "transformer", {TOKENIZER: tokenizer, GRAPH: (folder / _EXPORTED).read_bytes()})
        except Exception as error:  # `tokenizers` and ONNX Runtime have no narrower class in common
            raise RumorwatchError(f"the encoder {name} cannot be used: {first_line(error)}") from None

    return fetch(name, [TOKENIZER, _EXPORTED], open_folder)


def from_folder(folder: Path, name: str) -> Encoder:
    """Exports the transformer in a folder, or takes an earlier export from the cache."""
    if not ((folder / "config.json").is_file() and any(folder.glob("model*.safetensors"))):
        raise RumorwatchError(
            f"the encoder {name} is not a transformer with a config.json and weights in model.safetensors; "
            "pickled weights are not loaded"
        )
    require_train_extra(f"exporting the encoder {name}")
    identity = hashlib.sha256()
    for path in sorted({path for pattern in _FILES for path in folder.glob(pattern) if path.is_file()}):
        with path.open("rb") as file:
            identity.update(hashlib.file_digest(file, "sha256").digest())
    entry = CacheEntry((identity.hexdigest(), version("torch"), version("transformers")))
    with entry.load() or entry.store(lambda stored: _export(folder, name, stored), FileFingerprints()) as stored:
        files = {file: stored.read(file) for file in (TOKENIZER, GRAPH)}
    return Encoder.of(name, "transformer", files, identity.hexdigest())


def _export(folder: Path, name: str, stored: zipfile.ZipFile) -> None:
    import torch
    import transformers

    from rumorwatch.models.semantic.export import export

    class LastLayer(torch.nn.Module):
        def __init__(self, network: Any) -> None:
            super().__init__()
            self.network = network

        def forward(self, tokens: torch.Tensor) -> Any:
            return self.network(input_ids=tokens, use_cache=False).last_hidden_state

    log.info("exporting the encoder %s", name)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely).backend_tokenizer
        network, loading = transformers.AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            dtype=torch.float32,
            attn_implementation="eager",
            output_loading_info=True,
            **safely,
        )
        if lacking := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise ValueError(f"its weights lack {lacking[0]}")
        if tokenizer.get_vocab_size() < network.config.vocab_size / 2:
            raise ValueError("its tokenizer's files are missing")
        if network.num_parameters() > MAX_PARAMETERS:
            raise ValueError(f"it has more than the limit of {MAX_PARAMETERS:,} parameters")
        example = torch.ones((2, 5), dtype=torch.int64), {0: "posts", 1: "tokens"}
        stored.writestr(GRAPH, export(LastLayer(network), {"tokens": example}, ["last_layer"]))
    except Exception as error:  # each architecture has failures of its own
        raise RumorwatchError(f"the encoder {name} cannot be used: {first_line(error)}") from None
    positions = getattr(network.config, "max_position_embeddings", 2 * MAX_TOKENS)
    stored.writestr(TOKENIZER, _limited(tokenizer.to_str().encode(), min(MAX_TOKENS, positions - 2)))


def _limited(definition: bytes, tokens: int) -> bytes:
    """Makes a tokenizer truncate to this many tokens.

    The JSON has no white space, since an encoder's identity may be a digest of these bytes.
    """
    truncation = {"direction": "Right", "max_length": tokens, "strategy": "LongestFirst", "stride": 0}
    return msgspec.json.format(with_settings(definition, truncation=truncation, padding=None), indent=-1)
