"""Opens the encoder that a user names."""

import re
from pathlib import Path

from rumorwatch.errors import RumorwatchError
from rumorwatch.models.encoders.encoder import STATIC, Encoder

# sentence-transformers/all-MiniLM-L6-v2, already exported, so that it needs no torch.
MINILM = "Xenova/all-MiniLM-L6-v2"
SHORT_NAMES = {
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "bert": "google-bert/bert-base-uncased",
    "gpt2": "openai-community/gpt2",
    "gpt-2": "openai-community/gpt2",
}
_ON_THE_HUB = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIX = re.compile(r"(?i)\.(txt|vec|bin|gz|bz2|xz|zip|w2v|csv|tsv)$")


def open_encoder(name: str) -> Encoder:
    """Opens an encoder by a short name, a file of word vectors, a transformer's folder, or its OWNER/NAME."""
    from rumorwatch.training.encoders import transformers, word_files

    path = Path(name).expanduser()
    if name.lower() == STATIC:
        return Encoder.static()
    if name.lower() == "minilm":
        return transformers.from_exported(MINILM)
    if name.lower() in SHORT_NAMES:
        return transformers.from_hub(SHORT_NAMES[name.lower()])
    if path.is_file():
        return word_files.from_file(path)
    if name and path.is_dir():
        return transformers.from_folder(path, path.resolve().name)
    if _ON_THE_HUB.fullmatch(name) and not _FILE_SUFFIX.search(name) and not path.parent.is_dir():
        return transformers.from_hub(name)
    raise RumorwatchError(
        f"the encoder {name!r} is no file or folder, nor {STATIC}, minilm, multilingual, bert, gpt2 "
        "or OWNER/NAME of a model on Hugging Face"
    )
